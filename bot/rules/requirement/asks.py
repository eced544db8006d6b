"""Opening, repeating and closing the questions that the bot puts to people."""

from collections.abc import Callable

from bot.model import addresses
from bot.model.asks import Ask, AskKind, AskPost
from bot.model.cards import Action, Button, Message, Person
from bot.model.durations import DAY
from bot.model.effects import Edit, ReadCard
from bot.model.ledgers import LongWait, WaitsLong
from bot.model.links import LinkTo
from bot.model.notice import NoticeType
from bot.model.outcomes import Posted
from bot.model.requirement import Requirement
from bot.model.schedule import Lane
from bot.rules.requirement.context import Context

_REMIND_AFTER = DAY
_OVERDUE_AFTER = 3 * DAY
_ACTIONS: dict[AskKind, tuple[Action, ...]] = {
    "acceptance": ("accept",),
    "merge": (),
    "stop": ("retry",),
    "permission": ("confirm", "deny"),
    "cancel": ("confirm", "deny"),
    "rewrite": ("confirm", "deny"),
}
_NOTICES: dict[AskKind, NoticeType] = {"acceptance": "draft_ready", "stop": "stopped"}
ABOUT_THE_WORK: tuple[AskKind, ...] = ("requirement", "plan", "acceptance", "business")
"""Asks at which people talk with the conversation, whose turn may still change what they mean."""
AFTER_DELIVERY: tuple[AskKind, ...] = ("acceptance", "merge")
PASSING: tuple[AskKind, ...] = ("cancel", "rewrite")
"""Asks that only check a command. Any other reply withdraws them."""


def actions(ask: Ask) -> tuple[Action, ...]:
    return _ACTIONS.get(ask.kind, ("confirm",))


def buttons(ask: Ask) -> list[Button]:
    def label(action: Action) -> str:
        return "button.recommended" if ask.questions and action == "confirm" else f"button.{ask.kind}.{action}"

    return [Button(action, ask.serial, label(action)) for action in actions(ask)]


def open(
    ctx: Context, ask: Ask, lead: Message | None = None, *, detail: str = "", counts: bool = True, quietly: bool = False
) -> None:
    """A new version of what was being asked does not count as another stop. `quietly` brings back one that people
    have already been told of."""
    withdraw(ctx, lambda other: other.kind in PASSING, uncover=False)
    ctx.r.asks.append(ask)
    _renumber(ctx, ask)
    if quietly:
        return
    if ask.stop and counts:
        ctx.stopped(ask.stop, detail)
    show(ctx, ask, lead, whole=True)
    if ask.kind not in PASSING:
        _notify(ctx, ask, _NOTICES.get(ask.kind, "waiting"))


def show(ctx: Context, ask: Ask, lead: Message | None = None, *, whole: bool = False) -> None:
    """Post the ask, or only its last line."""
    whole = whole or ask.unshown
    words = ctx.words("ask.post", lead=lead, body=ask.body if whole else None, ask=view(ask), whole=whole)
    ask.posts.append(AskPost(ctx.ticket(), words, whole))
    ctx.r.active_at = ctx.now
    hints = {"serial": ask.serial, "kind": ask.kind, "questions": len(ask.questions), "whole": whole}
    ctx.post(words, "ask", ticket=ask.posts[-1].ticket, buttons=buttons(ask), hints=hints)


def renew(ctx: Context, ask: Ask, lead: Message | None = None, *, whole: bool = False) -> None:
    """Ask again, so that no earlier yes counts."""
    _retire(ctx, ask)
    _renumber(ctx, ask)
    show(ctx, ask, lead, whole=whole)


def view(ask: Ask) -> dict[str, object]:
    """What templates know of an ask."""
    return {
        "kind": ask.kind,
        "stop": ask.stop,
        "version": ask.version,
        "who": ask.audience,
        "questions": ask.questions,
        "recommends": ask.has_recommendations,
        "open_question": ask.open_question,
        "deadline": ask.deadline,
        "about": ask.about,
    }


def withdraw(ctx: Context, which: Callable[[Ask], bool], *, uncover: bool = True) -> None:
    r, top = ctx.r, ctx.r.ask
    for ask in [ask for ask in r.asks if which(ask)]:
        r.asks = [other for other in r.asks if other is not ask]
        _retire(ctx, ask)
        if ask.overdue:
            ctx.change.send(addresses.OVERDUE, WaitsLong(requirement=r.id, wait=None))
    if uncover and r.ask and r.ask is not top:
        # A yes that was meant for the ask above must not fall through to this one.
        renew(ctx, r.ask)


def close(ctx: Context, ask: Ask) -> None:
    withdraw(ctx, lambda other: other is ask)


def shelve(ctx: Context, which: Callable[[Ask], bool]) -> None:
    r = ctx.r
    r.shelved = next(filter(which, r.asks), None)
    r.asks = [ask for ask in r.asks if ask is not r.shelved]


def unshelve(ctx: Context) -> bool:
    if shelved := ctx.r.shelved:
        ctx.r.asks.insert(0, shelved)
        ctx.r.shelved = None
    return bool(shelved)


def clear_shelf(ctx: Context) -> None:
    shelved = ctx.r.shelved
    if unshelve(ctx):
        withdraw(ctx, lambda ask: ask is shelved)


def of_lane(r: Requirement, lane: Lane) -> Ask | None:
    return next((ask for ask in reversed(r.asks) if ask.lane == lane), None)


def stops(r: Requirement, lane: Lane) -> bool:
    """A logged-out agent stops nothing: the step goes on unasked when the login is back."""
    ask = of_lane(r, lane)
    return bool(ask and not ask.about.get("heals"))


def for_requester(ctx: Context, kind: AskKind, body: Message | None) -> Ask:
    return Ask(kind, body, [ctx.r.requester], ctx.now)


def landed(ctx: Context, posted: Posted) -> None:
    r = ctx.r
    if posted.id:
        ctx.change.send(addresses.link(r.card.service, posted.id), LinkTo(to=ctx.change.address))
    for post in [post for post in r.retiring if post.ticket == posted.ticket]:
        r.retiring.remove(post)
        _remove_buttons(ctx, posted.id, post.message)
    for ask in filter(None, [*r.asks, r.shelved]):
        for post in [post for post in ask.posts if post.ticket == posted.ticket]:
            _land(ctx, ask, post, posted)


def hand_to(ctx: Context, ask: Ask, person: Person, lead: Message) -> None:
    ask.audience, ask.reminded, ask.deadline = [person], False, None
    renew(ctx, ask, lead, whole=True)
    _notify(ctx, ask, "waiting")


def remind(ctx: Context) -> None:
    r, ask = ctx.r, ctx.r.ask
    if not ask or (due := reminder_due(r)) is None or ctx.now < due:
        return
    if not ask.reminded:
        ask.reminded = True
        show(ctx, ask, ctx.words("ask.reminder", waited=ctx.now - ask.since))
        _notify(ctx, ask, "reminder")
    else:
        ask.overdue = True
        wait = LongWait(r.id, ctx.public_title, r.url, ask.since, ask.audience, ask.kind)
        ctx.change.send(addresses.OVERDUE, WaitsLong(requirement=r.id, wait=wait))


def reminder_due(r: Requirement) -> float | None:
    ask = r.ask
    if not ask or ask.overdue or ask.kind in PASSING or r.pause:
        return None
    return ask.since + (_OVERDUE_AFTER if ask.reminded else _REMIND_AFTER)


def _notify(ctx: Context, ask: Ask, type: NoticeType) -> None:
    words = ctx.words(f"notice.{type}", kind=ask.kind, stop=ask.stop)
    ctx.notify(type, words, ask.audience, stop_kind=ask.stop, merge_requests=ctx.r.draft_urls)


def _renumber(ctx: Context, ask: Ask) -> None:
    ctx.r.ask_serial += 1
    ask.serial = ctx.r.ask_serial


def _land(ctx: Context, ask: Ask, post: AskPost, posted: Posted) -> None:
    post.landed, post.id, post.at = True, posted.id, posted.at
    if post.whole:
        ask.unshown = posted.refused
    if ask.unshown:
        # A last line that followed it asks about something that nobody has seen.
        ask.deadline = None
        _retire(ctx, ask)
        _renumber(ctx, ask)
    elif ask.deadline and post is ask.posts[0]:
        # It could not be read before now, so its time has only just begun.
        ask.deadline = ctx.now + ctx.settings.auto_confirm
    if posted.late and posted.id:
        # A reaction that came before its post was known reached nobody.
        ctx.change.do(ReadCard(card=ctx.r.card, since=posted.at, posts=[posted.id]))


def _retire(ctx: Context, ask: Ask) -> None:
    for post in ask.posts if actions(ask) else ():
        if post.landed:
            _remove_buttons(ctx, post.id, post.message)
        else:
            ctx.r.retiring.append(post)
    ask.posts = []


def _remove_buttons(ctx: Context, post: str, words: Message) -> None:
    if post:
        ctx.change.do(Edit(card=ctx.r.card, post=post, message=words, purpose="ask"))
