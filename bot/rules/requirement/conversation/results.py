"""What the conversation's result does. It can change what is asked, but it never confirms anything."""

from bot.model import limits
from bot.model.agents import Question
from bot.model.asks import Ask
from bot.model.cards import Message
from bot.model.outcomes import TurnEnded
from bot.model.overview import Overview
from bot.model.requirement import Summary
from bot.model.results import TalkResult
from bot.model.work import PendingReply, Step, Takeover
from bot.rules.requirement import stages
from bot.rules.requirement.agents import retries, slots
from bot.rules.requirement.approvals import asks, consent
from bot.rules.requirement.context import Context
from bot.rules.requirement.conversation import summaries
from bot.rules.requirement.delivery import takeover
from bot.rules.requirement.relations import linked_cards
from bot.rules.requirement.thread import commands
from bot.rules.requirement.work import instructions, pauses, urgency
from bot.text.commands import Command
from bot.text.replies import ends_in_question
from bot.text.results import InvalidResult, clip, read_start, read_talk_result


def read(ctx: Context, ended: TurnEnded) -> TalkResult:
    r = ctx.r
    if ended.fault:
        raise InvalidResult(ended.fault)
    result, repos = read_talk_result(ended.result), slots.repos_for(ctx, "talk")
    if unknown := set(result.repos or ()) - set(repos):
        raise InvalidResult(f"`repos` names {', '.join(sorted(unknown))}; this card reaches {', '.join(repos)}")
    if result.start_at:
        read_start(result.start_at, ctx.settings.zone)
    if r.finished:
        return result
    drafted = [each.target for each in r.checkouts if each.draft_state == "opened"]
    if result.target and drafted and result.target not in drafted:
        raise InvalidResult("`target` cannot change once the draft is open; explain that, or use `new_card`")
    if result.parts and not (result.summary or r.summary.text):
        raise InvalidResult("`parts` come with a `summary` of the whole")
    if result.parts and (r.relations.parent or any(each.changed for each in r.checkouts)):
        raise InvalidResult("work that has begun, or is a part already, cannot be split; use `new_card` for the rest")
    if result.same_as and not ended.same_as and not r.was_confirmed:
        raise InvalidResult("`same_as` must be the id of one of the other cards that the prompt lists")
    return result


def take(ctx: Context, result: TalkResult, ended: TurnEnded) -> None:
    r, conversation = ctx.r, ctx.r.conversation
    speakers = [reply for reply in conversation.in_turn if reply.wakes] or conversation.in_turn
    conversation.step, conversation.in_turn, conversation.left_out = Step("clarify", last=conversation.step.last), [], 0
    decided = [reply for reply in speakers if reply.decides]
    if not decided:
        result = TalkResult(reply=result.reply, silent=result.silent, action=result.action, new_card=result.new_card)
    lead = ctx.words("reply", text=result.reply) if result.reply else None
    if ended.pictures:
        ctx.post(ctx.words("own_pictures"), "answer", pictures=ended.pictures)
    if r.finished:
        _answer_afterwards(ctx, result, lead, speakers)
        return
    action = Command(result.action) if result.action else None
    may_act = bool(action and all(commands.may_give(ctx, action, reply.author) for reply in speakers))
    if result.new_card and not (may_act and result.action == "pause"):
        linked_cards.open_card(ctx, result.new_card, speakers[-1].author)
    summaries.rename(ctx, result)
    summary = summaries.next_version(ctx, result)
    if result.same_as and ended.same_as and not r.was_confirmed:
        _end_as_repeat(ctx, ended.same_as, lead)
    elif summaries.needs_confirming(ctx, summary):
        summaries.put_to_requester(ctx, summary, result, lead, decided)
        if result.instruction:
            instructions.add(ctx, result.instruction, decided[-1].author)
    else:
        summaries.keep_settings(ctx, summary)
        _carry_on(ctx, result, lead, decided)
    if may_act:
        _act(ctx, result, speakers[-1])
    elif result.action:
        ctx.say("command.not_yours", command=result.action, who=commands.who_may_give(ctx, result.action))


def _carry_on(ctx: Context, result: TalkResult, lead: Message | None, decided: list[PendingReply]) -> None:
    """Applies a result that leaves the summary unchanged."""
    r = ctx.r
    asks_more = bool(result.business_questions) or ends_in_question(result.reply or "")
    ask = r.ask if r.ask and r.ask.rule.discussed else None
    written = "\n\n".join(reply.text for reply in decided)
    is_answer = (result.instruction or not ends_in_question(written)) and not (
        asks_more or result.action or result.silent
    )
    if decided and ask and ask.lane == "work" and is_answer:
        texts = dict.fromkeys(filter(None, [*ask.replies.values(), written, result.instruction]))
        instructions.renew(ctx, clip("\n\n".join(texts), limits.REPLY_CHARACTERS), decided[-1].author)
        ctx.post(ctx.words("answer", lead=lead, instructed="renewed", questions=[]), "answer")
        return
    if ask:
        asks.note_replies(ask, decided)
    instruction = result.instruction or (None if ask else _answer_to_questions(ctx, result, decided))
    instructed = instructions.add(ctx, instruction, decided[-1].author) if instruction else ""
    if f"instructed.{instructed}" in instructions.ONLY_NOTED and not ask:
        ctx.note(f"instructed.{instructed}")
        instructed = ""
    words = ctx.words("answer", lead=lead, instructed=instructed, questions=[]) if lead or instructed else None
    if ask and ask is r.ask and not ((instructed or result.action == "takeover") and r.phase == "acceptance"):
        _ask_again(ctx, ask, result, words, bool(decided))
    elif not r.summary.text and asks_more:
        if r.phase == "answered":
            stages.advance(ctx, "asked")
        asks.open(
            ctx, asks.new(ctx, "business", None, questions=result.business_questions or [], open_question=True), lead
        )
    else:
        if ask and ask is r.ask:
            asks.pass_questions_on(ctx, ask)
            ask.questions = []
        _reply(ctx, result, words)
    if not r.summary.text and not r.ask and r.phase == "clarify":
        _end_as_answered(ctx)


def _answer_to_questions(ctx: Context, result: TalkResult, decided: list[PendingReply]) -> str:
    """Once questions asked during the work are closed, the requester's answers become an instruction."""
    questions = ctx.r.conversation.questions
    if not (questions and decided and ctx.r.was_confirmed):
        return ""
    if result.business_questions != []:
        instructions.note_remarks(ctx, decided)
        return ""
    return clip("\n".join([*(each.text for each in questions), *(f"→ {reply.text}" for reply in decided)]))


def _end_as_answered(ctx: Context) -> None:
    """The card only asked something. Work that was paused for it is told, so that it resumes."""
    stages.advance(ctx, "only_asked")
    linked_cards.report_to_origin(ctx)


def _open_questions(result: TalkResult, before: list[Question]) -> list[Question]:
    """A result with only a `reply` closes none of the questions."""
    if result.business_questions is None:
        return [] if result.summary else before
    return result.business_questions


def _reply(ctx: Context, result: TalkResult, lead: Message | None) -> None:
    """Posts the agent's reply when no ask is under discussion."""
    conversation = ctx.r.conversation
    questions = _open_questions(result, conversation.questions)
    asks_anew = ends_in_question(result.reply or "") or questions not in ([], conversation.questions)
    conversation.questions, conversation.open_question = questions, asks_anew or bool(questions)
    if asks_anew:
        conversation.question_serial = asks.next_serial(ctx)
    if lead or result.business_questions:
        ctx.post(ctx.words("answer", lead=lead, instructed="", questions=questions), "answer")


def _ask_again(ctx: Context, ask: Ask, result: TalkResult, lead: Message | None, by_decider: bool) -> None:
    """The same ask stands, unless the turn asked or changed something: then no earlier yes may count."""
    r = ctx.r
    open_question = ends_in_question(result.reply or "") or (ask.open_question and not by_decider)
    # A worker that is blocked stays so until it has an answer.
    questions = (result.business_questions or ask.questions) if ask.lane else _open_questions(result, ask.questions)
    if not lead and result.silent and questions == ask.questions and not result.action:
        return
    if ask.kind == "business" and ask.lane is None and not questions and not open_question:
        asks.close(ctx, ask)
        if lead:
            ctx.post(lead, "answer")
    elif open_question or ask.open_question or questions != ask.questions or result.instruction or result.action:
        asks.revise(ctx, ask, questions, open_question, lead)
    elif not r.approvals.consents and not r.conversation.is_busy:
        asks.show(ctx, ask, lead)
    elif lead:
        ctx.post(lead, "answer")


def _end_as_repeat(ctx: Context, original: Overview, lead: Message | None) -> None:
    r = ctx.r
    asks.withdraw(ctx, lambda ask: ask.rule.discussed)
    consent.drop_all(ctx)
    r.summary = Summary(r.summary.version)
    linked_cards.note_same_as(ctx, original.id)
    ctx.post(ctx.words("same_as", lead=lead, other=original.id, title=original.title, url=original.url), "answer")
    if r.phase == "clarify":
        _end_as_answered(ctx)


def _answer_afterwards(ctx: Context, result: TalkResult, lead: Message | None, speakers: list[PendingReply]) -> None:
    _reply(ctx, result, lead)
    changed = result.summary if result.summary and result.summary.split() != ctx.r.summary.text.split() else None
    if wanted := result.new_card or result.instruction or changed:
        words = [] if result.new_card else [each.text for each in speakers]
        linked_cards.open_card(ctx, "\n\n".join([*words, wanted]), speakers[-1].author)


def _act(ctx: Context, result: TalkResult, said: PendingReply) -> None:
    by, pause = said.author, ctx.r.work.pause
    match result.action:
        case "pause":
            pauses.pause(ctx, by, result.new_card or "", said.text)
        case "handback" | "resume" if pause and pause.takeover:
            takeover.hand_back(ctx, by)
        case "handback" | "resume" if pause:
            pauses.resume(ctx)
        case "retry" | "resume":
            retries.retry(ctx, by)
        case "cancel":
            asks.open(ctx, asks.new(ctx, "cancel", None, to=[by]))
        case "urgent":
            urgency.mark(ctx, by)
        case "takeover":
            takeover.begin(ctx, Takeover(by))
