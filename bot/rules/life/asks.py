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
from bot.rules.life.case import Case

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
    case: Case, ask: Ask, lead: Message | None = None, *, detail: str = "", counts: bool = True, quietly: bool = False
) -> None:
    """A new version of what was being asked does not count as another stop. `quietly` brings back one that people
    have already been told of."""
    withdraw(case, lambda other: other.kind in PASSING, uncover=False)
    case.r.asks.append(ask)
    _renumber(case, ask)
    if quietly:
        return
    if ask.stop and counts:
        case.stopped(ask.stop, detail)
    show(case, ask, lead, whole=True)
    if ask.kind not in PASSING:
        _notify(case, ask, _NOTICES.get(ask.kind, "waiting"))


def show(case: Case, ask: Ask, lead: Message | None = None, *, whole: bool = False) -> None:
    """Post the ask, or only its last line."""
    whole = whole or ask.unshown
    words = case.words("ask.post", lead=lead, body=ask.body if whole else None, ask=view(ask), whole=whole)
    ask.posts.append(AskPost(case.ticket(), words, whole))
    case.r.active_at = case.now
    hints = {"serial": ask.serial, "kind": ask.kind, "questions": len(ask.questions), "whole": whole}
    case.post(words, "ask", ticket=ask.posts[-1].ticket, buttons=buttons(ask), hints=hints)


def renew(case: Case, ask: Ask, lead: Message | None = None, *, whole: bool = False) -> None:
    """Ask again, so that no earlier yes counts."""
    _retire(case, ask)
    _renumber(case, ask)
    show(case, ask, lead, whole=whole)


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


def withdraw(case: Case, which: Callable[[Ask], bool], *, uncover: bool = True) -> None:
    r, top = case.r, case.r.ask
    for ask in [ask for ask in r.asks if which(ask)]:
        r.asks = [other for other in r.asks if other is not ask]
        _retire(case, ask)
        if ask.overdue:
            case.change.send(addresses.OVERDUE, WaitsLong(requirement=r.id, wait=None))
    if uncover and r.ask and r.ask is not top:
        # A yes that was meant for the ask above must not fall through to this one.
        renew(case, r.ask)


def close(case: Case, ask: Ask) -> None:
    withdraw(case, lambda other: other is ask)


def shelve(case: Case, which: Callable[[Ask], bool]) -> None:
    r = case.r
    r.shelved = next(filter(which, r.asks), None)
    r.asks = [ask for ask in r.asks if ask is not r.shelved]


def unshelve(case: Case) -> bool:
    if shelved := case.r.shelved:
        case.r.asks.insert(0, shelved)
        case.r.shelved = None
    return bool(shelved)


def clear_shelf(case: Case) -> None:
    shelved = case.r.shelved
    if unshelve(case):
        withdraw(case, lambda ask: ask is shelved)


def of_lane(r: Requirement, lane: Lane) -> Ask | None:
    return next((ask for ask in reversed(r.asks) if ask.lane == lane), None)


def stops(r: Requirement, lane: Lane) -> bool:
    """A logged-out agent stops nothing: the step goes on unasked when the login is back."""
    ask = of_lane(r, lane)
    return bool(ask and not ask.about.get("heals"))


def for_requester(case: Case, kind: AskKind, body: Message | None) -> Ask:
    return Ask(kind, body, [case.r.requester], case.now)


def landed(case: Case, posted: Posted) -> None:
    r = case.r
    if posted.id:
        case.change.send(addresses.link(r.card.service, posted.id), LinkTo(to=case.change.address))
    for post in [post for post in r.retiring if post.ticket == posted.ticket]:
        r.retiring.remove(post)
        _remove_buttons(case, posted.id, post.message)
    for ask in filter(None, [*r.asks, r.shelved]):
        for post in [post for post in ask.posts if post.ticket == posted.ticket]:
            _land(case, ask, post, posted)


def hand_to(case: Case, ask: Ask, person: Person, lead: Message) -> None:
    ask.audience, ask.reminded, ask.deadline = [person], False, None
    renew(case, ask, lead, whole=True)
    _notify(case, ask, "waiting")


def remind(case: Case) -> None:
    r, ask = case.r, case.r.ask
    if not ask or (due := reminder_due(r)) is None or case.now < due:
        return
    if not ask.reminded:
        ask.reminded = True
        show(case, ask, case.words("ask.reminder", waited=case.now - ask.since))
        _notify(case, ask, "reminder")
    else:
        ask.overdue = True
        wait = LongWait(r.id, case.public_title, r.url, ask.since, ask.audience, ask.kind)
        case.change.send(addresses.OVERDUE, WaitsLong(requirement=r.id, wait=wait))


def reminder_due(r: Requirement) -> float | None:
    ask = r.ask
    if not ask or ask.overdue or ask.kind in PASSING or r.pause:
        return None
    return ask.since + (_OVERDUE_AFTER if ask.reminded else _REMIND_AFTER)


def _notify(case: Case, ask: Ask, type: NoticeType) -> None:
    words = case.words(f"notice.{type}", kind=ask.kind, stop=ask.stop)
    case.notify(type, words, ask.audience, stop_kind=ask.stop, merge_requests=case.r.draft_urls)


def _renumber(case: Case, ask: Ask) -> None:
    case.r.ask_serial += 1
    ask.serial = case.r.ask_serial


def _land(case: Case, ask: Ask, post: AskPost, posted: Posted) -> None:
    post.landed, post.id, post.at = True, posted.id, posted.at
    if post.whole:
        ask.unshown = posted.refused
    if ask.unshown:
        # A last line that followed it asks about something that nobody has seen.
        ask.deadline = None
        _retire(case, ask)
        _renumber(case, ask)
    elif ask.deadline and post is ask.posts[0]:
        # It could not be read before now, so its time has only just begun.
        ask.deadline = case.now + case.settings.auto_confirm
    if posted.late and posted.id:
        # A reaction that came before its post was known reached nobody.
        case.change.do(ReadCard(card=case.r.card, since=posted.at, posts=[posted.id]))


def _retire(case: Case, ask: Ask) -> None:
    for post in ask.posts if actions(ask) else ():
        if post.landed:
            _remove_buttons(case, post.id, post.message)
        else:
            case.r.retiring.append(post)
    ask.posts = []


def _remove_buttons(case: Case, post: str, words: Message) -> None:
    if post:
        case.change.do(Edit(card=case.r.card, post=post, message=words, purpose="ask"))
