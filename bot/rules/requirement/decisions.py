"""What a yes or a no that counts sets in motion."""

from bot.model.asks import Ask, Confirmation, Consent
from bot.model.cards import Person
from bot.rules.requirement import addenda, asks, closeout, ending, following, pauses, pipeline, turns
from bot.rules.requirement.context import Context


def confirm(ctx: Context, ask: Ask, consent: Consent) -> None:
    r, by = ctx.r, consent.author
    at = consent.at or ctx.now
    confirmation = Confirmation(ask.kind, ask.version, by, at, consent.how, consent.words, consent.anonymous)
    confirmation.answers = ask.questions if ask.has_recommendations and ask.kind != "acceptance" else []
    r.confirmations.append(confirmation)
    r.open_question = False
    if ask.kind == "acceptance":
        asks.close(ctx, ask)
        following.accept(ctx, ask, confirmation)
    elif ask.kind == "cancel":
        ending.finish(ctx, "cancelled", "end.cancelled", by=by)
    else:
        ctx.post(ctx.words("confirmed", confirmation=confirmation, next=_next(ctx, ask)), "answer")
        _act(ctx, ask, confirmation)
    ctx.journal("confirmation", confirmation=confirmation)


def refuse(ctx: Context, ask: Ask, by: Person, words: str = "") -> None:
    ctx.journal("refusal", kind=ask.kind, by=by)
    ctx.say("refused", kind=ask.kind, by=by)
    if ask.kind == "permission":
        turns.answer(ctx, ask, allow=False, text=words)
    else:
        asks.close(ctx, ask)


def _act(ctx: Context, ask: Ask, confirmation: Confirmation) -> None:
    r, by = ctx.r, confirmation.by
    match ask.kind:
        case "permission" | "question":
            turns.answer(ctx, ask, allow=True, text=confirmation.words or "Use your own best judgement.")
        case "business":
            text = "\n".join(f"{each.text} → {each.recommended}" for each in ask.questions)
            addenda.renew(ctx, text, by, ask.questions)
        case "reopen":
            pauses.resume(ctx)
        case _:
            asks.close(ctx, ask)
            r.answers += confirmation.answers
    match ask.kind:
        case "requirement":
            pipeline.start_work(ctx)
        case "plan":
            pipeline.build(ctx)
        case "rewrite":
            closeout.confirmed(ctx, ask, by)
        case "release" if checkout := r.checkout(ask.about["repo"]):
            checkout.released = ask.about["commit"]


def _next(ctx: Context, ask: Ask) -> str:
    """When the person will hear from the bot again."""
    summary = ctx.r.summary
    if ask.kind not in ("requirement", "plan"):
        return ""
    if ctx.r.pause:
        return "paused"
    return "plan" if ask.kind == "requirement" and summary.profile == "standard" and summary.ui_change else "draft"
