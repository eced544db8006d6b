"""Whether a yes counts. A false confirmation is the worst fault, so each doubt costs the person one more tap."""

from typing import Literal

from bot.model.asks import Ask, Consent
from bot.model.cards import Person
from bot.model.effects import ReadCard
from bot.model.outcomes import CardRead
from bot.rules import authority
from bot.rules.requirement.context import Context
from bot.text.replies import consent_emoji, names_acceptance

Refusal = Literal["stale", "elsewhere", "unshown", "covered", "crosstalk", "not_yours", "say_accepted", "being_changed"]
Verdict = Literal["nothing", "wait", "read", "feedback", "confirm"] | Refusal


def judge(ctx: Context, consent: Consent, ask: Ask | None) -> Verdict:
    r = ctx.r
    if r.closed:
        return "nothing"
    if not ask or ask.rule.yes == "none":
        decides = authority.decides(ctx.settings, r, consent.author)
        is_held = r.work.pause or (r.summary.start_at or 0) > ctx.now
        # "Go on" or "start now" asks for something then, although no question is open.
        if consent.how == "typed" and decides and (r.conversation.open_question or (is_held and consent.goes_ahead)):
            return "feedback"
        if (shelved := r.approvals.shelved) and shelved.rule.yes == "acceptance" and consent.acceptance:
            return "being_changed"
        return "covered" if any(each.rule.discussed for each in r.approvals.asks) else "nothing"
    if not authority.answers(ctx.settings, r, consent.author, ask):
        return "nothing" if ask.rule.yes == "acceptance" and not consent.acceptance else "not_yours"
    if (seen := _could_have_seen(consent, ask, r.serial)) is not True:
        return "wait" if seen is None else _why_unseen(consent, ask)
    if verdict := _by_meaning(consent, ask):
        return verdict
    is_for_old_commit = consent.at is not None and consent.at < ask.commit_changed_at
    if ask.kind == "acceptance" and (is_for_old_commit or r.delivery.has_untold_push):
        return "stale"
    if ask.rule.discussed and r.conversation.is_busy:
        return "wait"
    if consent.card != "read":
        return "wait" if consent.card == "reading" else "read"
    return "crosstalk" if _may_be_for_someone_else(ctx, consent, ask) else "confirm"


def add(ctx: Context, consent: Consent) -> None:
    ctx.r.approvals.consents.append(consent)


def forget(ctx: Context, id: str) -> None:
    """Its author edited, deleted or took back the yes before it was settled."""
    ctx.r.approvals.consents = [consent for consent in ctx.r.approvals.consents if consent.id != id]


def drop_all(ctx: Context) -> None:
    approvals, cause = ctx.r.approvals, ctx.cause
    while approvals.consents:
        take_first(ctx, "nothing")
    ctx.cause = cause


def take_first(ctx: Context, verdict: Verdict) -> None:
    consent = ctx.r.approvals.consents.pop(0)
    ctx.cause = consent.id
    ctx.journal("consent", verdict=verdict, by=consent.author, words=consent.words[:200], how=consent.how)


def read_card(ctx: Context, consent: Consent) -> None:
    approvals = ctx.r.approvals
    consent.card, consent.ticket = "reading", ctx.ticket()
    # Silence is broken by a thumb down too.
    posts = [post.id for ask in approvals.asks for post in ask.posts if post.id and consent.how == "auto"]
    posts += [consent.post] if consent.post else []
    reply = consent.id if is_on_the_card(consent) else ""
    # From before the ask too: what was written while its turn ran may never have been delivered.
    since = approvals.read_until
    ctx.change.do(ReadCard(card=ctx.r.card, ticket=consent.ticket, since=since, posts=posts, reply=reply))


def card_was_read(ctx: Context, event: CardRead) -> None:
    approvals = ctx.r.approvals
    agreeing = {(each.post, each.author.key) for each in event.reactions if consent_emoji(each.name)}
    for consent in approvals.consents:
        if consent.card == "reading" and consent.ticket == event.ticket:
            consent.card = "read"
            if consent.post and (consent.post, consent.author.key) not in agreeing:
                forget(ctx, consent.id)
            landed = [post.at for ask in approvals.asks for post in ask.posts[:1] if post.at]
            approvals.read_until = min(landed, default=approvals.read_until)


def read_card_again(ctx: Context) -> None:
    for consent in ctx.r.approvals.consents:
        consent.card = "unread"


def is_on_the_card(consent: Consent) -> bool:
    return consent.how == "typed" and consent.saw is None


def auto_confirm_at(ctx: Context, ask: Ask) -> float | None:
    """When silence confirms a new summary: only a small one, with nothing open and no reply still unheard."""
    r = ctx.r
    is_small = r.summary.profile == "quick" and not r.summary.ui_change and not r.summary.parts
    is_plain = is_small and not ask.questions and not ask.open_question
    is_unopposed = not r.approvals.confirmations and not any(reply.decides for reply in r.conversation.inbox)
    return ctx.now + ctx.settings.auto_confirm if ctx.settings.auto_confirm and is_plain and is_unopposed else None


def auto_confirm(ctx: Context) -> None:
    r, ask = ctx.r, ctx.r.ask
    if r.work.pause or not ctx.settings.auto_confirm:
        _cancel_auto_confirm(ctx)
    elif ask and ask.deadline and ask.deadline <= ctx.now and ask.posts and ask.posts[0].landed:
        ask.deadline = None
        add(ctx, Consent(ctx.ticket(), r.requester, "auto", saw=ask.serial))


def note_activity(ctx: Context, person: Person) -> None:
    """Whatever someone who decides writes may be an objection, so this version then needs a person's yes."""
    if authority.decides(ctx.settings, ctx.r, person):
        _cancel_auto_confirm(ctx)


def _cancel_auto_confirm(ctx: Context) -> None:
    approvals = ctx.r.approvals
    approvals.consents = [consent for consent in approvals.consents if consent.how != "auto"]
    for ask in approvals.asks:
        ask.deadline = None


def _could_have_seen(consent: Consent, ask: Ask, serial: int) -> bool | None:
    """None while the time of the ask's post is not known."""
    if consent.saw is not None:
        return consent.saw == (ask.serial if consent.how != "typed" else serial)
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
    """None where it is the kind of yes that the ask needs."""
    needed, defers = ask.rule.yes, consent.how == "button" or consent.deference
    if needed == "acceptance":
        if consent.acceptance:
            return None
        return "feedback" if ask.questions or ask.open_question else "say_accepted"
    if consent.acceptance:
        return "stale"
    if needed == "plain" and (consent.goes_ahead or consent.deference):
        return "feedback"
    if needed == "recommendation":
        # With no worker waiting there is no summary yet, and the conversation has to write one.
        return None if defers and ask.has_recommendations and ask.lane else "feedback"
    if ask.kind == "parts" and ask.replies and consent.how == "typed" and not consent.goes_ahead:
        return "feedback"  # it may agree with her own words about dropping them
    if ask.questions:
        return None if defers and ask.has_recommendations else "feedback"
    return "feedback" if ask.open_question and not defers else None


def _may_be_for_someone_else(ctx: Context, consent: Consent, ask: Ask) -> bool:
    if consent.how != "typed" or consent.mentions_bot or consent.saw is not None:
        return False
    if consent.acceptance and names_acceptance(consent.words) and not ctx.r.thread.shared:
        return False
    shown, me = _last_shown_before(consent, ask), ctx.settings.identity(consent.author)
    assert shown is not None and consent.at is not None
    people = ctx.r.thread.participants.items()
    others = [wrote for who, wrote in people if authority.identity_now(ctx.settings, who) != me]
    if ctx.r.thread.shared:
        # People go on talking among themselves there, so her yes may answer any of them since she last wrote.
        shown = min(shown, consent.wrote_before)
    return any(wrote.last > shown and wrote.first <= consent.at for wrote in others)
