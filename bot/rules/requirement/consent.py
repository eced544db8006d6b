"""Whether a yes counts. A false confirmation is the worst fault, so each doubt costs the person one more tap."""

from typing import Literal

from bot.model.asks import Ask, Consent
from bot.model.effects import ReadCard, Receipt
from bot.model.outcomes import CardRead
from bot.model.requirement import PendingReply
from bot.rules import authority
from bot.rules.requirement import asks, auto_confirm, conversation, decisions
from bot.rules.requirement.context import Context
from bot.text.replies import consent_emoji

Refusal = Literal["stale", "elsewhere", "unshown", "covered", "crosstalk", "not_yours", "say_accepted"]
Verdict = Literal["nothing", "wait", "read", "feedback", "confirm"] | Refusal


def settle(ctx: Context) -> None:
    """In order, so that a later yes never overtakes one that waits."""
    r = ctx.r
    auto_confirm.advance(ctx)
    while r.consents:
        consent, ask = r.consents[0], r.ask
        verdict = _judge(ctx, consent, ask)
        if verdict == "wait":
            # The card may change during the wait, and the bot may not be told.
            consent.card_was_read = False
            return
        if verdict == "read":
            _read_card(ctx, consent)
            return
        del r.consents[0]
        ctx.journal("consent", verdict=verdict, by=consent.author, words=consent.words[:200], how=consent.how)
        if verdict == "feedback":
            _pass_on(ctx, consent)
        elif ask and verdict == "confirm":
            # Whatever is asked next, these were not meant for it.
            r.consents = []
            decisions.confirm(ctx, ask, consent)
        elif ask and verdict != "nothing" and consent.how != "auto":
            _explain(ctx, consent, ask, verdict)


def card_was_read(ctx: Context, event: CardRead) -> None:
    agreeing = {(each.post, each.author.key) for each in event.reactions if consent_emoji(each.name)}
    for consent in ctx.r.consents:
        if consent.reading == event.ticket:
            consent.reading, consent.card_was_read = "", True
            if consent.post and (consent.post, consent.author.key) not in agreeing:
                forget(ctx, consent.id)
            landed = [post.at for ask in ctx.r.asks for post in ask.posts[:1] if post.at]
            ctx.r.read_until = min(landed, default=ctx.r.read_until)


def forget(ctx: Context, id: str) -> None:
    """Its author edited, deleted or took back the yes before it was settled."""
    ctx.r.consents = [consent for consent in ctx.r.consents if consent.id != id]


def _judge(ctx: Context, consent: Consent, ask: Ask | None) -> Verdict:
    r = ctx.r
    if r.closed:
        return "nothing"
    if not ask or ask.kind in ("stop", "merge"):
        is_answer = r.open_question and consent.how == "typed" and authority.decides(ctx.settings, r, consent.author)
        if is_answer:
            return "feedback"
        return "covered" if any(each.kind in asks.ABOUT_THE_WORK for each in r.asks) else "nothing"
    if not authority.answers(ctx.settings, r, consent.author, ask):
        return "nothing" if ask.kind == "acceptance" and not consent.acceptance else "not_yours"
    if (seen := _could_have_seen(consent, ask)) is not True:
        return "wait" if seen is None else _why_unseen(consent, ask)
    if verdict := _by_meaning(consent, ask):
        return verdict
    if ask.kind in asks.ABOUT_THE_WORK and conversation.is_busy(r):
        return "wait"
    if not consent.card_was_read:
        return "wait" if consent.reading else "read"
    return "crosstalk" if _may_be_for_someone_else(ctx, consent, ask) else "confirm"


def _could_have_seen(consent: Consent, ask: Ask) -> bool | None:
    """None while the time of the ask's post is not known."""
    if consent.saw is not None:
        return consent.saw == ask.serial
    if not all(post.landed for post in ask.posts):
        return None
    return _last_shown_before(consent, ask) is not None


def _why_unseen(consent: Consent, ask: Ask) -> Refusal:
    if ask.unshown:
        return "unshown"
    return "elsewhere" if consent.how == "typed" and consent.saw == 0 else "stale"


def _last_shown_before(consent: Consent, ask: Ask) -> float | None:
    times = [post.at for post in ask.posts if post.at is not None and consent.at is not None and post.at < consent.at]
    return max(times, default=None)


def _by_meaning(consent: Consent, ask: Ask) -> Verdict | None:
    defers = consent.how == "button" or consent.deference
    if ask.kind == "acceptance":
        if consent.acceptance:
            return None
        return "feedback" if ask.questions or ask.open_question else "say_accepted"
    if consent.acceptance:
        return "stale"
    if ask.kind == "cancel" and (consent.goes_ahead or consent.deference):
        return "feedback"
    if ask.questions:
        takes_them = defers and ask.has_recommendations
        return None if takes_them and (ask.kind != "business" or ask.lane) else "feedback"
    if ask.kind == "business" or (ask.open_question and not defers):
        return "feedback"
    return None


def _may_be_for_someone_else(ctx: Context, consent: Consent, ask: Ask) -> bool:
    if consent.how != "typed" or consent.mentions_bot or consent.acceptance or consent.saw is not None:
        return False
    shown, me = _last_shown_before(consent, ask), ctx.settings.identity(consent.author)
    assert shown is not None and consent.at is not None
    return any(who != me and voice.last > shown and voice.first <= consent.at for who, voice in ctx.r.voices.items())


def _read_card(ctx: Context, consent: Consent) -> None:
    r = ctx.r
    consent.reading = ctx.ticket()
    # Silence is broken by a thumb down too.
    posts = [post.id for ask in r.asks for post in ask.posts if post.id and consent.how == "auto"]
    posts += [consent.post] if consent.post else []
    reply = consent.id if _is_on_the_card(consent) else ""
    # From before the ask too: what was written while its turn ran may never have been delivered.
    ctx.change.do(ReadCard(card=r.card, ticket=consent.reading, since=r.read_until, posts=posts, reply=reply))


def _is_on_the_card(consent: Consent) -> bool:
    return consent.how == "typed" and consent.saw is None


def _pass_on(ctx: Context, consent: Consent) -> None:
    asks.withdraw(ctx, lambda ask: ask.kind in asks.PASSING)
    conversation.hear(ctx, PendingReply(consent.id, consent.author, consent.words, consent.at or ctx.now, decides=True))
    if _is_on_the_card(consent):
        ctx.change.do(Receipt(card=ctx.r.card, post=consent.id))


def _explain(ctx: Context, consent: Consent, ask: Ask, verdict: Verdict) -> None:
    """What a person may well go on writing is answered only once, since each answer pings whoever is asked."""
    if verdict in ("not_yours", "say_accepted"):
        topic = f"{verdict} {ask.serial} {ctx.settings.identity(consent.author)}"
        if topic in ctx.r.told_once:
            return
        ctx.r.told_once.append(topic)
    asks.show(ctx, ask, ctx.words(f"consent.{verdict}", person=consent.author, who=ask.audience))
