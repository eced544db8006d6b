"""What a yes or a no that counts sets in motion."""

from bot.model.asks import Ask, Confirmation, Consent
from bot.model.cards import Person
from bot.rules.life import addenda, asks, closeout, ending, following, pauses, pipeline, turns
from bot.rules.life.case import Case


def confirm(case: Case, ask: Ask, consent: Consent) -> None:
    r, by = case.r, consent.author
    at = consent.at or case.now
    confirmation = Confirmation(ask.kind, ask.version, by, at, consent.how, consent.words, consent.anonymous)
    confirmation.answers = ask.questions if ask.has_recommendations and ask.kind != "acceptance" else []
    r.confirmations.append(confirmation)
    r.open_question = False
    if ask.kind == "acceptance":
        asks.close(case, ask)
        following.accept(case, ask, confirmation)
    elif ask.kind == "cancel":
        ending.finish(case, "cancelled", "end.cancelled", by=by)
    else:
        case.post(case.words("confirmed", confirmation=confirmation, next=_next(case, ask)), "answer")
        _act(case, ask, confirmation)
    case.journal("confirmation", confirmation=confirmation)


def refuse(case: Case, ask: Ask, by: Person, words: str = "") -> None:
    case.journal("refusal", kind=ask.kind, by=by)
    case.say("refused", kind=ask.kind, by=by)
    if ask.kind == "permission":
        turns.answer(case, ask, allow=False, text=words)
    else:
        asks.close(case, ask)


def _act(case: Case, ask: Ask, confirmation: Confirmation) -> None:
    r, by = case.r, confirmation.by
    match ask.kind:
        case "permission" | "question":
            turns.answer(case, ask, allow=True, text=confirmation.words or "Use your own best judgement.")
        case "business":
            text = "\n".join(f"{each.text} → {each.recommended}" for each in ask.questions)
            addenda.renew(case, text, by, ask.questions)
        case "reopen":
            pauses.resume(case)
        case _:
            asks.close(case, ask)
            r.answers += confirmation.answers
    match ask.kind:
        case "requirement":
            pipeline.start_work(case)
        case "plan":
            pipeline.build(case)
        case "rewrite":
            closeout.confirmed(case, ask, by)
        case "release" if checkout := r.checkout(ask.about["repo"]):
            checkout.released = ask.about["commit"]


def _next(case: Case, ask: Ask) -> str:
    """When the person will hear from the bot again."""
    summary = case.r.summary
    if ask.kind not in ("requirement", "plan"):
        return ""
    if case.r.pause:
        return "paused"
    return "plan" if ask.kind == "requirement" and summary.profile == "standard" and summary.ui_change else "draft"
