"""Silence as a yes, for a small requirement with nothing open. Like any yes, it counts only once the card is read."""

from bot.model.asks import Ask, Consent
from bot.model.cards import Person
from bot.rules import authority
from bot.rules.requirement.context import Context


def deadline_for(ctx: Context, ask: Ask) -> float | None:
    """For a new summary. Words that its turn had not heard yet are a reply to it."""
    r = ctx.r
    is_plain = r.summary.profile == "quick" and not r.summary.ui_change and not ask.questions and not ask.open_question
    is_unopposed = not r.confirmations and not any(heard.decides for heard in r.inbox)
    return ctx.now + ctx.settings.auto_confirm if ctx.settings.auto_confirm and is_plain and is_unopposed else None


def hear(ctx: Context, person: Person) -> None:
    """Whatever someone who decides writes may be an objection, so this version then needs a person's yes."""
    if authority.decides(ctx.settings, ctx.r, person):
        _call_off(ctx)


def advance(ctx: Context) -> None:
    r, ask = ctx.r, ctx.r.ask
    if r.pause or not ctx.settings.auto_confirm:
        _call_off(ctx)
    elif ask and ask.deadline and ask.deadline <= ctx.now and ask.posts and ask.posts[0].landed:
        ask.deadline = None
        r.consents.append(Consent(ctx.ticket(), r.requester, "auto", saw=ask.serial))


def _call_off(ctx: Context) -> None:
    ctx.r.consents = [consent for consent in ctx.r.consents if consent.how != "auto"]
    for ask in ctx.r.asks:
        ask.deadline = None
