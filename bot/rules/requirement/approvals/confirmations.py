"""Settles each yes, and sets in motion what follows from one that counts, or from a no."""

from bot.model.asks import Ask, Confirmation, Consent, GuardedCommit
from bot.model.cards import Person
from bot.model.effects import Receipt
from bot.model.work import PendingReply
from bot.rules.requirement import ending
from bot.rules.requirement.agents import turns
from bot.rules.requirement.approvals import asks, consent
from bot.rules.requirement.context import Context
from bot.rules.requirement.conversation import inbox
from bot.rules.requirement.delivery import checkouts, drafts
from bot.rules.requirement.relations import parts
from bot.rules.requirement.work import closeout, instructions, pauses, pipeline


def settle(ctx: Context) -> None:
    """Judges the waiting consents in order, so that a later yes never overtakes an earlier one."""
    r = ctx.r
    consent.auto_confirm(ctx)
    while r.approvals.consents:
        yes, ask = r.approvals.consents[0], r.ask
        verdict = consent.judge(ctx, yes, ask)
        if verdict == "wait":
            # The card may change during the wait, and the bot may not be told.
            yes.card = "unread" if yes.card == "read" else yes.card
            return
        if verdict == "read":
            consent.read_card(ctx, yes)
            return
        consent.take_first(ctx, verdict)
        if verdict == "feedback":
            _pass_to_conversation(ctx, yes)
        elif ask and verdict == "confirm":
            # Whatever is asked next, these were not meant for it.
            consent.drop_all(ctx)
            _confirm(ctx, ask, yes)
        elif verdict == "being_changed":
            ctx.say("consent.being_changed")
            checkouts.note_change(ctx, "visible")
        elif ask and verdict == "stale" and ask.kind == "acceptance" and r.delivery.has_untold_push:
            drafts.ask_again_after_push(ctx, ctx.words("consent.stale"))
        elif ask and verdict == "stale" and ask.commit_changed_at:
            asks.renew(ctx, ask, ctx.words("consent.stale"))
        elif ask and verdict != "nothing" and yes.how != "auto":
            _explain(ctx, yes, ask, verdict)


def refuse(ctx: Context, ask: Ask, by: Person, words: str = "") -> None:
    ctx.journal("refusal", kind=ask.kind, by=by)
    asks.record_answer(ctx, ask, ctx.words("refused", kind=ask.kind, by=by))
    if ask.rule.on_yes == "answer_agent":
        turns.answer(ctx, ask, allow=False, text=words)
    else:
        asks.close(ctx, ask)
    if ask.rule.on_yes == "go_on":
        parts.cancel_those_that_follow(ctx, by)


def _confirm(ctx: Context, ask: Ask, yes: Consent) -> None:
    confirmation = Confirmation(ask.kind, ask.version, yes.author, yes.at or ctx.now, yes.how, yes.words, yes.anonymous)
    confirmation.answers = ask.questions if ask.has_recommendations and ask.rule.on_yes != "accept" else []
    ctx.r.approvals.confirmations.append(confirmation)
    if ask.rule.on_yes == "accept":
        confirmation.commits = ctx.r.delivery.heads
    asks.record_answer(ctx, ask, ctx.words("confirmed", confirmation=confirmation, paused=bool(ctx.r.work.pause)))
    _act(ctx, ask, confirmation)
    ctx.journal("confirmation", confirmation=confirmation)


def _act(ctx: Context, ask: Ask, confirmation: Confirmation) -> None:
    by = confirmation.by
    if ask.rule.on_yes not in ("answer_agent", "renew", "resume", "cancel"):  # these close it themselves
        asks.close(ctx, ask)
    inbox.close_question(ctx)
    instructions.note_answers(ctx, ask, confirmation.answers)
    match ask.rule.on_yes:
        case "start_work" if ctx.r.summary.parts:
            parts.start(ctx, by)
        case "start_work":
            parts.cancel_all(ctx, by)
            pipeline.start_work(ctx)
        case "build":
            pipeline.build(ctx, "confirmed")
        case "accept":
            drafts.accept(ctx, confirmation)
        case "renew":
            text = "\n".join(f"{each.text} → {each.recommended}" for each in ask.questions)
            instructions.renew(ctx, "\n\n".join([text, *ask.replies.values()]), by, ask.questions)
        case "answer_agent":
            turns.answer(ctx, ask, allow=True, text=confirmation.words or "Use your own best judgement.")
        case "release" if isinstance(ask.about, GuardedCommit):
            checkouts.release(ctx, ask.about)
        case "cancel":
            ending.finish(ctx, "cancelled", "end.cancelled", by=by)
        case "rewrite":
            closeout.confirmed(ctx, ask, by)
        case "resume":
            pauses.resume(ctx)
        case "go_on":
            parts.go_on_anyway(ctx)


def _pass_to_conversation(ctx: Context, yes: Consent) -> None:
    asks.withdraw(ctx, lambda ask: ask.double_checks)
    inbox.add(ctx, PendingReply(yes.id, yes.author, yes.words, yes.at or ctx.now, decides=True))
    if consent.is_on_the_card(yes):
        ctx.change.do(Receipt(card=ctx.r.card, post=yes.id))


def _explain(ctx: Context, yes: Consent, ask: Ask, verdict: consent.Verdict) -> None:
    """What a person may well go on writing is answered only once, since each answer pings whoever is asked."""
    if verdict in ("not_yours", "say_accepted"):
        topic = f"{verdict} {ask.serial} {ctx.settings.identity(yes.author)}"
        if topic in ctx.r.approvals.told_once:
            return
        ctx.r.approvals.told_once.append(topic)
    asks.show(ctx, ask, ctx.words(f"consent.{verdict}", person=yes.author, who=ask.audience))
