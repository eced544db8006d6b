"""What the conversation's result does. It can change what is asked, but it never confirms anything."""

from msgspec.structs import replace

from bot.model.asks import Ask
from bot.model.cards import Message, Person
from bot.model.outcomes import TurnEnded
from bot.model.requirement import Summary
from bot.model.results import TalkResult
from bot.model.work import PendingReply, Step
from bot.rules import authority
from bot.rules.requirement import stages
from bot.rules.requirement.agents import retries, slots
from bot.rules.requirement.approvals import asks, consent
from bot.rules.requirement.context import Context
from bot.rules.requirement.delivery import checkouts
from bot.rules.requirement.relations import linked_cards
from bot.rules.requirement.work import instructions, pauses, pipeline
from bot.text.replies import ends_in_question
from bot.text.results import InvalidResult, read_start, read_talk_result


def read(ctx: Context, ended: TurnEnded) -> TalkResult:
    if ended.fault:
        raise InvalidResult(ended.fault)
    result, repos = read_talk_result(ended.result), slots.repos_for(ctx, "talk")
    if unknown := set(result.repos or ()) - set(repos):
        raise InvalidResult(f"`repos` names {', '.join(sorted(unknown))}; this card reaches {', '.join(repos)}")
    if result.start_at:
        read_start(result.start_at, ctx.settings.zone)
    drafted = [each.target for each in ctx.r.checkouts if each.draft_state == "opened"]
    if result.target and drafted and result.target not in drafted and not ctx.r.finished:
        raise InvalidResult("`target` cannot change once the draft is open; explain that, or use `new_card`")
    return result


def take(ctx: Context, result: TalkResult) -> None:
    r = ctx.r
    heard, r.conversation.in_turn = r.conversation.in_turn, []
    r.conversation.step = Step("clarify", last=r.conversation.step.last)
    speakers = [each for each in heard if each.wakes]
    decider = next((each.author for each in reversed(speakers) if each.decides), None)
    if not decider:
        result = TalkResult(reply=result.reply, silent=result.silent, action=result.action, new_card=result.new_card)
    result.business_questions = result.business_questions or []
    lead = ctx.words("reply", text=result.reply) if result.reply else None
    if r.finished:
        _answer_afterwards(ctx, result, lead, speakers)
        return
    may_act = all(authority.commands(ctx.settings, r, each.author) for each in speakers)
    if result.new_card and not (may_act and result.action == "pause"):
        linked_cards.open_card(ctx, result.new_card, speakers[-1].author)
    summary = _next_summary(ctx, result)
    if _needs_confirming(ctx, summary):
        _put_to_requester(ctx, summary, result, lead)
        if decider and result.instruction:
            instructions.add(ctx, result.instruction, decider)
    else:
        _carry_on(ctx, summary, result, lead, decider, speakers)
    if result.action and may_act:
        _act(ctx, result, speakers[-1])
    elif result.action:
        ctx.say("command.not_yours", command=result.action, who=authority.deciders(ctx.settings, r))


def _next_summary(ctx: Context, result: TalkResult) -> Summary:
    old = ctx.r.summary
    start_at = read_start(result.start_at, ctx.settings.zone) if result.start_at else old.start_at
    return Summary(
        version=old.version,
        text=result.summary.strip() if result.summary and result.summary.split() != old.text.split() else old.text,
        profile=result.profile or old.profile,
        ui_change=old.ui_change if result.ui_change is None else result.ui_change,
        repos=list(dict.fromkeys(result.repos or old.repos or slots.repos_for(ctx, "talk"))),
        target=result.target or old.target,
        start_at=None if result.start_at and start_at and start_at <= ctx.now else start_at,
    )


def _needs_confirming(ctx: Context, new: Summary) -> bool:
    old = ctx.r.summary
    if ctx.r.phase in ("clarify", "answered"):
        return bool(new.text) and new != old
    targets = {old.target, *(each.target for each in ctx.r.checkouts)}
    return new.text != old.text or set(new.repos) != set(old.repos) or new.target not in targets


def _put_to_requester(ctx: Context, summary: Summary, result: TalkResult, lead: Message | None) -> None:
    r, old = ctx.r, ctx.r.summary
    was_confirmed = r.phase not in ("clarify", "answered")
    if was_confirmed:
        pipeline.drop_step(ctx)
        checkouts.tell_drafts(ctx, "draft.out_of_date")
    is_first_ask = not asks.of_kind(r, "requirement")
    asks.withdraw(ctx, lambda ask: ask.kind != "reopen", uncover=False)
    r.summary, r.conversation.open_question = replace(summary, version=old.version + 1), False
    stages.advance(ctx, "new_summary")
    ctx.journal("summary", summary=r.summary)
    lines, old_lines = summary.text.splitlines(), old.text.splitlines()
    body = ctx.words(
        "ask.body.requirement",
        title=r.title,
        summary=r.summary,
        changes=result.changes or "",
        added=[line for line in lines if line.strip() and line not in old_lines] if old.text else [],
        removed=[line for line in old_lines if line.strip() and line not in lines],
        halted=was_confirmed,
        urgent=r.urgent,
        targets=[target for repo in summary.repos if (target := r.relations.default_targets.get(repo))],
        confidential=r.confidential,
    )
    ask = asks.new(ctx, "requirement", body, version=r.summary.version, questions=result.business_questions)
    ask.open_question = ends_in_question(result.reply or "")
    ask.deadline = consent.auto_confirm_at(ctx, ask)
    asks.open(ctx, ask, lead, counts=is_first_ask)


def _carry_on(
    ctx: Context,
    summary: Summary,
    result: TalkResult,
    lead: Message | None,
    decider: Person | None,
    said: list[PendingReply],
) -> None:
    r = ctx.r
    asks_more = bool(result.business_questions) or ends_in_question(result.reply or "")
    if not r.summary.text:
        r.summary = summary
    elif summary.start_at != r.summary.start_at and not (r.work.step and r.work.step.turn):
        r.summary.start_at = summary.start_at
        ctx.say("booked", start_at=summary.start_at)
    ask = r.ask if r.ask and r.ask.rule.discussed else None
    written = "\n\n".join(each.text for each in said if each.decides)
    is_answer = (result.instruction or not ends_in_question(written)) and not (
        asks_more or result.action or result.silent
    )
    if decider and ask and ask.lane == "work" and is_answer:
        instructions.renew(ctx, "\n\n".join(dict.fromkeys(filter(None, [written, result.instruction]))), decider)
        ctx.post(ctx.words("answer", lead=lead, instructed="renewed", questions=[]), "answer")
        return
    instructed = instructions.add(ctx, result.instruction, decider) if decider and result.instruction else ""
    words = ctx.words("answer", lead=lead, instructed=instructed, questions=[]) if lead or instructed else None
    if ask and ask is r.ask and not (instructed and r.phase == "acceptance"):
        _ask_again(ctx, ask, result, words, bool(decider))
    elif not r.summary.text and asks_more:
        if r.phase == "answered":
            stages.advance(ctx, "asked")
        asks.open(ctx, asks.new(ctx, "business", None, questions=result.business_questions, open_question=True), lead)
    else:
        r.conversation.open_question = asks_more
        if words or result.business_questions:
            ctx.post(ctx.words("answer", lead=words, instructed="", questions=result.business_questions), "answer")
    if not r.summary.text and not r.ask and r.phase == "clarify":
        stages.advance(ctx, "only_asked")


def _ask_again(ctx: Context, ask: Ask, result: TalkResult, lead: Message | None, by_decider: bool) -> None:
    """The same ask stands, unless the turn asked or changed something: then no earlier yes may count."""
    r = ctx.r
    open_question = ends_in_question(result.reply or "") or (ask.open_question and not by_decider)
    keeps_questions = (
        not by_decider or (result.silent and not lead) or (ask.lane == "work" and not result.business_questions)
    )
    questions = ask.questions if keeps_questions else result.business_questions or []
    if not lead and result.silent and not result.business_questions and not result.action:
        return
    if ask.kind == "business" and ask.lane is None and not questions and not open_question:
        asks.close(ctx, ask)
        if lead:
            ctx.post(lead, "answer")
    elif open_question or ask.open_question or questions != ask.questions or result.instruction or result.action:
        ask.questions, ask.open_question, ask.deadline = questions, open_question, None
        asks.renew(ctx, ask, lead)
    elif not r.approvals.consents and not r.conversation.is_busy:
        asks.show(ctx, ask, lead)
    elif lead:
        ctx.post(lead, "answer")


def _answer_afterwards(ctx: Context, result: TalkResult, lead: Message | None, speakers: list[PendingReply]) -> None:
    r = ctx.r
    if lead or result.business_questions:
        ctx.post(ctx.words("answer", lead=lead, instructed="", questions=result.business_questions), "answer")
    r.conversation.open_question = bool(result.business_questions) or ends_in_question(result.reply or "")
    changed = result.summary if result.summary and result.summary.split() != r.summary.text.split() else None
    if wanted := result.new_card or result.instruction or changed:
        words = [] if result.new_card else [each.text for each in speakers]
        linked_cards.open_card(ctx, "\n\n".join([*words, wanted]), speakers[-1].author)


def _act(ctx: Context, result: TalkResult, said: PendingReply) -> None:
    by = said.author
    match result.action:
        case "pause":
            pauses.pause(ctx, by, result.new_card or "", said.text)
        case "resume" if ctx.r.work.pause:
            pauses.resume(ctx)
        case "retry" | "resume":
            retries.retry(ctx, by)
        case "cancel":
            asks.open(ctx, asks.new(ctx, "cancel", None, to=[by]))
