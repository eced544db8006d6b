"""Opening, repeating and closing asks. `bot.model.asks.ASKS` says what each kind is."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from bot.model import addresses
from bot.model.agents import Question
from bot.model.aggregates import LongWait, WaitsLong
from bot.model.asks import ASKS, Ask, AskKind, AskPost, Confirmation
from bot.model.cards import Action, Button, Message, Person
from bot.model.durations import DAY
from bot.model.effects import Edit, ReadCard
from bot.model.links import LinkTo
from bot.model.notice import NoticeType
from bot.model.outcomes import Posted
from bot.model.requirement import Requirement
from bot.model.schedule import Lane
from bot.model.work import PendingReply
from bot.rules import authority
from bot.rules.requirement.context import Context
from bot.text.results import clip

_REMIND_AFTER = DAY
_OVERDUE_AFTER = 3 * DAY
_REPLIES_KEPT = 10


def new(ctx: Context, kind: AskKind, body: Message | None, to: list[Person] | None = None, **more: Any) -> Ask:
    """Addressed to whoever answers its kind, unless `to` names others."""
    audience = authority.audience(ctx.settings, ctx.r, ASKS[kind].answered_by) if to is None else to
    more.setdefault("stop", ASKS[kind].stop)
    return Ask(kind, body and ctx.change.freeze(body), audience, ctx.now, **more)


def buttons(ask: Ask) -> list[Button]:
    """Questions that have no recommended answer can only be answered in words."""

    def label(action: Action) -> str:
        return "button.recommended" if ask.questions and action == "confirm" else f"button.{ask.kind}.{action}"

    needs_words = not ask.has_recommendations and (ask.questions or ask.rule.yes == "recommendation")
    actions = [action for action in ask.rule.buttons if not (needs_words and action == "confirm")]
    return [Button(action, ask.serial, label(action)) for action in actions]


def open(
    ctx: Context, ask: Ask, lead: Message | None = None, *, detail: str = "", counts: bool = True, quietly: bool = False
) -> None:
    """Posts the ask and notifies its audience. `counts` is false for a new version of an ask, which is not another
    stop in the statistics. `quietly` opens it with no post, where people were told before."""
    withdraw(ctx, lambda other: other.double_checks, uncover=False)
    ctx.r.approvals.asks.append(ask)
    ask.serial = next_serial(ctx)
    if quietly:
        return
    if ask.stop and counts:
        ctx.stopped(ask.stop, detail)
    show(ctx, ask, lead, whole=True)
    if ask.rule.notice:
        _notify(ctx, ask, ask.rule.notice)


def show(ctx: Context, ask: Ask, lead: Message | None = None, *, whole: bool = False) -> None:
    """Post the ask, or only its last line."""
    whole = whole or ask.unshown
    head, words = _write(ctx, ask, lead, whole)
    post = AskPost(ctx.ticket(), words, whole, head=head)
    if whole:
        ask.line, ask.lead = ctx.r.thread.lines, lead and ctx.change.freeze(lead)
        post.pictures, ask.pictures = ask.pictures, []
    ask.posts.append(post)
    ctx.keep_card_active()
    more = {"buttons": buttons(ask), "hints": _hints(ask, post), "pictures": post.pictures}
    ctx.post(post.message, "ask", ticket=post.ticket, **more)


def rewrite(ctx: Context, ask: Ask, body: Message) -> None:
    """Edits the ask's post. Its serial stays, so its buttons go on working."""
    ask.body = ctx.change.freeze(body)
    for post in [post for post in ask.posts if post.whole][-1:]:
        post.head, post.message = _write(ctx, ask, ask.lead, whole=True)
        _edit(ctx, post, buttons(ask), _hints(ask, post))


def record_answer(ctx: Context, ask: Ask, record: Message) -> None:
    """Put who answered, when and how in place of the ask's last line. The edit is made as the ask is closed."""
    post = ask.posts[-1] if ask.posts else None
    if not post or (post.landed and not post.id):
        ctx.post(record, "answer")
        return
    words = ctx.log(record)
    # Why an earlier yes did not count would contradict the record below it.
    if not post.message.key.startswith("consent."):
        words = ctx.words("ask.settled", head=post.head or post.message, record=words)
    post.message, post.settled = ctx.change.freeze(words), True


def revise(ctx: Context, ask: Ask, questions: list[Question], open_question: bool, lead: Message | None) -> None:
    ask.questions, ask.open_question, ask.deadline = questions, open_question, None
    renew(ctx, ask, lead)


def note_replies(ask: Ask, replies: list[PendingReply]) -> None:
    if ask.questions or ask.kind == "parts":
        ask.replies = latest_replies(ask.replies, replies)


def latest_replies(kept: dict[str, str], new: list[PendingReply]) -> dict[str, str]:
    replies = kept | {reply.id: clip(reply.text) for reply in new if reply.text}
    return dict(list(replies.items())[-_REPLIES_KEPT:])


def pass_questions_on(ctx: Context, ask: Ask) -> None:
    """When a plan or a delivery is redone, its open questions are kept and come with the next one."""
    if ask.questions and ask.kind in ("plan", "acceptance"):
        ctx.r.conversation.keep_open(ask.questions)
        ctx.r.work.add_remarks(ask.replies)


def next_serial(ctx: Context) -> int:
    """Taken from the clock, so that a store restored from a backup never reuses the number of an old button."""
    approvals = ctx.r.approvals
    approvals.serial = max(approvals.serial + 1, int(ctx.now * 1000))
    return approvals.serial


def renew(ctx: Context, ask: Ask, lead: Message | None = None, *, whole: bool = False) -> None:
    """Ask again, so that no earlier yes counts."""
    _remove_buttons(ctx, ask)
    ask.serial, ask.commit_changed_at = next_serial(ctx), 0
    show(ctx, ask, lead, whole=whole)


def view(r: Requirement, ask: Ask) -> dict[str, object]:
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
        "about": ask.about or {"followed": r.delivery.is_followed, "drafts": r.delivery.open_draft_urls},
    }


def withdraw(ctx: Context, which: Callable[[Ask], bool], *, uncover: bool = True) -> None:
    r, approvals, top = ctx.r, ctx.r.approvals, ctx.r.ask
    for ask in [ask for ask in approvals.asks if which(ask)]:
        approvals.asks = [other for other in approvals.asks if other is not ask]
        _remove_buttons(ctx, ask)
        pass_questions_on(ctx, ask)
        if ask.age == "overdue":
            ctx.change.send(addresses.OVERDUE, WaitsLong(requirement=r.id, wait=None))
    if uncover and r.ask and r.ask is not top:
        # A yes that was meant for the ask above must not fall through to this one.
        renew(ctx, r.ask)


def close(ctx: Context, ask: Ask) -> None:
    withdraw(ctx, lambda other: other is ask)


def withdraw_stop(ctx: Context, lane: Lane) -> None:
    withdraw(ctx, lambda ask: ask.kind == "stop" and ask.lane == lane)


def shelve(ctx: Context) -> None:
    """Set the ask for acceptance or for the merge aside, while the delivered work is looked at again."""
    approvals = ctx.r.approvals
    approvals.shelved = next((ask for ask in approvals.asks if ask.follows_delivery), approvals.shelved)
    approvals.asks = [ask for ask in approvals.asks if ask is not approvals.shelved]


def unshelve(ctx: Context) -> bool:
    approvals = ctx.r.approvals
    if shelved := approvals.shelved:
        approvals.asks.insert(0, shelved)
        approvals.shelved = None
    return bool(shelved)


def clear_shelf(ctx: Context) -> None:
    shelved = ctx.r.approvals.shelved
    if unshelve(ctx):
        withdraw(ctx, lambda ask: ask is shelved)


def of_kind(r: Requirement, kind: AskKind) -> Ask | None:
    return next((ask for ask in r.approvals.asks if ask.kind == kind), None)


def of_lane(r: Requirement, lane: Lane) -> Ask | None:
    return next((ask for ask in reversed(r.approvals.asks) if ask.lane == lane), None)


def stops(r: Requirement, lane: Lane) -> bool:
    ask = of_lane(r, lane)
    return bool(ask and not ask.ends_by_itself)


def note_posted(ctx: Context, posted: Posted) -> None:
    approvals = ctx.r.approvals
    if posted.id:
        ctx.change.send(addresses.link(ctx.r.card.service, posted.id), LinkTo(to=ctx.change.address))
    for post in [post for post in approvals.retiring if post.ticket == posted.ticket]:
        approvals.retiring.remove(post)
        post.id = posted.id
        _edit(ctx, post)
    for ask in approvals.open_or_shelved:
        for post in [post for post in ask.posts if post.ticket == posted.ticket]:
            _record_post(ctx, ask, post, posted)


def hand_over(ctx: Context, person: Person, lead: Message) -> None:
    """An ask for the requester goes to the person with the whole requirement. Any other ask goes alone."""
    ask = ctx.r.ask
    if ask and ask.rule.answered_by != "deciders":
        ask.handed_to = person
        _ask_another(ctx, ask, person, lead)
    elif not change_requester(ctx, person, lead):
        ctx.post(lead)


def change_requester(ctx: Context, person: Person, lead: Message | None = None) -> bool:
    """Returns whether an ask was waiting for the requester. If so, it is posted again for the new one."""
    r = ctx.r
    r.approvals.former_requesters.append(r.requester)
    r.requester = person
    for ask in r.approvals.open_or_shelved:
        if ask.rule.answered_by == "deciders":
            ask.audience = [person]
    if not r.ask or r.ask.rule.answered_by != "deciders":
        return False
    _ask_another(ctx, r.ask, person, lead)
    return True


def _ask_another(ctx: Context, ask: Ask, person: Person, lead: Message | None) -> None:
    ask.audience, ask.deadline = [person], None
    ask.age = "overdue" if ask.age == "overdue" else "fresh"
    renew(ctx, ask, lead, whole=True)
    _notify(ctx, ask, "waiting")


def remind(ctx: Context) -> None:
    r, ask = ctx.r, ctx.r.ask
    if not ask or (due := reminder_due(r)) is None or ctx.now < due:
        return
    if ask.age == "fresh":
        ask.age = "reminded"
        show(ctx, ask, ctx.words("ask.reminder", waited=ctx.now - ask.since))
        _notify(ctx, ask, "reminder")
    else:
        ask.age = "overdue"
        wait = LongWait(r.id, ctx.public_title, r.url, ask.since, ask.audience, ask.kind)
        ctx.change.send(addresses.OVERDUE, WaitsLong(requirement=r.id, wait=wait))


def reminder_due(r: Requirement) -> float | None:
    ask = r.ask
    if not ask or ask.age == "overdue" or ask.double_checks or r.work.pause:
        return None
    return ask.since + (_REMIND_AFTER if ask.age == "fresh" else _OVERDUE_AFTER)


def _notify(ctx: Context, ask: Ask, type: NoticeType) -> None:
    words = ctx.words(f"notice.{type}", kind=ask.kind, stop=ask.stop)
    ctx.notify(type, words, ask.audience, stop_kind=ask.stop, merge_requests=ctx.r.draft_urls)


def _record_post(ctx: Context, ask: Ask, post: AskPost, posted: Posted) -> None:
    post.landed, post.id, post.at = True, posted.id, posted.at
    if post.whole:
        ask.unshown = posted.refused
        ask.pictures = post.pictures if posted.refused else ask.pictures
    if ask.unshown:
        # A last line that followed it asks about something that nobody has seen.
        ask.deadline = None
        _remove_buttons(ctx, ask)
        ask.serial = next_serial(ctx)
    elif ask.deadline and post is ask.posts[0]:
        # It could not be read before now, so its time has only just begun.
        ask.deadline = ctx.now + ctx.settings.auto_confirm
    if posted.late and posted.id:
        # A reaction that came before its post was known reached nobody.
        ctx.change.do(ReadCard(card=ctx.r.card, since=posted.at, posts=[posted.id]))


def _remove_buttons(ctx: Context, ask: Ask) -> None:
    for post in ask.posts if ask.rule.buttons else ():
        if post.landed:
            _edit(ctx, post)
        else:
            ctx.r.approvals.retiring.append(post)
    ask.posts = []


def _write(ctx: Context, ask: Ask, lead: Message | None, whole: bool) -> tuple[Message, Message]:
    """The post without its last line, and all of it."""
    freeze, shown = ctx.change.freeze, view(ctx.r, ask)
    head = freeze(ctx.words("ask.head", lead=lead, body=ask.body if whole else None, ask=shown))
    # A requester's polite yes is no reason to wake on-call a second time.
    pings = not (lead and lead.key == "consent.not_yours" and ask.rule.answered_by != "deciders")
    words = freeze(ctx.words("ask.post", head=head, ask=shown, whole=whole, pings=pings))
    # A repeat is known in the thread by the reason for it, such as a yes that did not count.
    return head, Message(lead.key if lead and not whole else words.key, words.values)


def _hints(ask: Ask, post: AskPost) -> dict[str, Any]:
    return {"serial": ask.serial, "kind": ask.kind, "questions": len(ask.questions), "whole": post.whole}


def _edit(ctx: Context, post: AskPost, kept: list[Button] | None = None, hints: dict[str, Any] | None = None) -> None:
    if post.id:
        edit = Edit(card=ctx.r.card, post=post.id, message=post.message, buttons=kept or [], pictures=post.pictures)
        edit.purpose, edit.hints = ("answer", {"record": True}) if post.settled else ("ask", hints or {})
        ctx.change.do(edit)


def adopt_confirmation(ctx: Context, confirmation: Confirmation) -> None:
    """The yes to the whole, which counts for this part's summary too."""
    ctx.r.approvals.confirmations.append(replace(confirmation, version=ctx.r.summary.version))
