"""Silence as a yes, for a small requirement with nothing open. Like any yes, it counts only once the card is read."""

from bot.model.asks import Ask, Consent
from bot.model.cards import Person
from bot.rules import authority
from bot.rules.life.case import Case


def deadline_for(case: Case, ask: Ask) -> float | None:
    """For a new summary. Words that its turn had not heard yet are a reply to it."""
    r = case.r
    is_plain = r.summary.profile == "quick" and not r.summary.ui_change and not ask.questions and not ask.open_question
    is_unopposed = not r.confirmations and not any(heard.decides for heard in r.inbox)
    return case.now + case.settings.auto_confirm if case.settings.auto_confirm and is_plain and is_unopposed else None


def hear(case: Case, person: Person) -> None:
    """Whatever someone who decides writes may be an objection, so this version then needs a person's yes."""
    if authority.decides(case.settings, case.r, person):
        _call_off(case)


def advance(case: Case) -> None:
    r, ask = case.r, case.r.ask
    if r.pause or not case.settings.auto_confirm:
        _call_off(case)
    elif ask and ask.deadline and ask.deadline <= case.now and ask.posts and ask.posts[0].landed:
        ask.deadline = None
        r.consents.append(Consent(case.ticket(), r.requester, "auto", saw=ask.serial))


def _call_off(case: Case) -> None:
    case.r.consents = [consent for consent in case.r.consents if consent.how != "auto"]
    for ask in case.r.asks:
        ask.deadline = None
