"""From a card to its requirement: whose it is, who may speak, and which messages open a new one."""

from msgspec.structs import replace

from bot.model import addresses, limits
from bot.model.card_events import Clicked, Discussion, Opened, Reacted, Said, Unsaid, Written
from bot.model.cards import CardRef, Person, message
from bot.model.effects import ReadDiscussion
from bot.model.events import Event
from bot.model.links import (
    Account,
    Allow,
    Begin,
    CheckMembership,
    Counter,
    HandOver,
    Link,
    LinkTo,
    MentionedInThread,
    Reaction,
)
from bot.model.outcomes import DiscussionRead
from bot.model.settings import Settings
from bot.rules import authority, global_commands
from bot.rules.change import Change
from bot.text.cards import mentions_bot, untagged
from bot.text.commands import nearest_command, read_command
from bot.text.replies import read_reply

_JOIN_SECONDS = 60
_MOST_HELD = 10
Authored = Opened | Said | Reacted | Clicked | HandOver | MentionedInThread
_MOST_MESSAGES, _MOST_FILES = 200, 20


def apply_to_link(link: Link, event: Event, change: Change) -> None:
    match event:
        case LinkTo(joined=CardRef()) | Opened() if link.to:
            pass  # its thread is a card already
        case LinkTo():
            again, link.again = link.again, None
            link.to, link.joined, link.refused = event.to, event.joined, None
            if link.to:
                for said in filter(None, [again, *link.opening]):
                    forward(said, link.to, change)
                link.opening = []
        case Opened():
            _check_opener(link, event, change)
        case Said() if link.joined:
            # The ask is not in this thread, so a yes here has not seen it.
            moved = replace(event, card=link.joined, saw=0)
            change.send(moved.address, moved)
        case Unsaid() if link.joined:
            change.send(addresses.link(link.joined.service, link.joined.id), replace(event, card=link.joined))
        case Reacted() if link.to:
            if _note_reaction(link, event, change.now) or event.removed:
                forward(event, link.to, change)
        case Said(at=float(at)) if at <= link.opened_at:
            pass  # it came with the card
        case Said(author=Person() as author, unread=[_, *_]) if link.to and link.opened_by not in ("", author.key):
            # Colleagues go on talking in their own thread, and need not be told what the bot cannot read of that.
            is_for_bot = mentions_bot(event.text)
            forward(event if is_for_bot else replace(event, unread=[], has_extras=True), link.to, change)
        case Said() | Clicked() if link.to:
            forward(event, link.to, change)
        case DiscussionRead():
            _open_in_thread(link, event, change)
        case MentionedInThread():
            _read_thread(link, event, change)
        case _ if link.to:
            change.send(link.to, event)
        case Said(author=Person() as author) if event.card.recipient:
            change.send(addresses.person(author.key), event)
        case Unsaid():
            _forget_deleted(link, event, change)
        case Said() if link.opening:
            link.opening.append(event)
        case Said() if link.refused:
            _reply_to_refused(link, link.refused, event, change)
        case Said():
            _reply_without_a_card(link, event, change)
        case _:
            change.unknown_card = True


def forward(event: Authored, to: str, change: Change) -> None:
    """Pass an event on, by way of its author's own record where only that knows whether they were let in."""
    author = event.author
    if author and author.standing == "colleague":
        if not authority.is_member(change.settings, author):
            change.send(addresses.person(author.key), CheckMembership(event=event, to=to))
            return
        event = replace(event, author=replace(author, standing="member"))
    _deliver(event, to, change)


def apply_to_account(account: Account, event: Event, change: Change) -> None:
    match event:
        case Allow():
            account.allowed, account.told = event.allowed, False
        case Unsaid():
            account.held = [each for each in account.held if each.card.id != event.id]
        case Said(author=Person() as author):
            if person := _admit(account, author, event.card, change, tell=True):
                global_commands.handle_direct_message(event, person, change)
        case CheckMembership(event=Opened() as opened):
            if person := _admit(account, opened.sponsor or opened.author, opened.card, change, tell=opened.tagged):
                _open_or_join(account, opened, person, change)
        case CheckMembership(event=inner) if inner.author:
            written = inner.said if isinstance(inner, MentionedInThread) else inner
            card = written.card if isinstance(written, Said | Clicked) else None
            is_aside = isinstance(inner, Said) and read_reply(inner.text, change.settings.words).kind == "aside"
            person = _admit(account, inner.author, card, change, tell=not is_aside)
            _deliver(replace(inner, author=person or inner.author), event.to, change)


def apply_to_counter(counter: Counter, event: Event, change: Change) -> None:
    if isinstance(event, Begin):
        card = event.opened.card
        counter.last += 1
        id = f"R{counter.last}"
        change.send(addresses.link(card.service, card.id), LinkTo(to=addresses.requirement(id)))
        change.send(addresses.requirement(id), replace(event, id=id))


def _check_opener(link: Link, opened: Opened, change: Change) -> None:
    opener = opened.sponsor or opened.author
    if opener.standing == "bot":
        if opened.tagged and opened.card.service in change.settings.chats:
            _explain_once(link, opened.card, opener, change)
        return
    if opened.tagged and opener.standing == "colleague":
        link.refused = opened
    if not opened.tagged and not opened.is_words_only:
        link.held_by = addresses.person(opener.key)
    change.send(addresses.person(opener.key), CheckMembership(event=opened))


def _reply_without_a_card(link: Link, said: Said, change: Change) -> None:
    author, card, settings = said.author, said.card, change.settings
    command = None if said.edit else read_command(said.text)
    is_mention = said.id != card.id and mentions_bot(said.text)
    takes_cards = card.service in settings.chats and settings.repos_for(card)
    if author and command and command.name == "allow" and authority.is_approver(settings, author):
        # This is where a colleague was told whom to ask.
        global_commands.run(command, said, author, change)
    elif author and is_mention and takes_cards and author.standing != "bot":
        mentioned = MentionedInThread(said=said, author=author)
        change.send(addresses.person(author.key), CheckMembership(event=mentioned, to=said.address))
    else:
        change.unknown_card = True
        if author and is_mention and not said.edit:
            _explain_once(link, card, author, change)


def _read_thread(link: Link, event: MentionedInThread, change: Change) -> None:
    opened = _mention_as_card(event.said, event.author)
    if authority.is_member(change.settings, event.author) and not _is_answered(opened, event.author, change):
        link.opening = [replace(event.said, author=event.author)]
        change.do(ReadDiscussion(card=opened.card, mention=event.said.id))


def _open_in_thread(link: Link, event: DiscussionRead, change: Change) -> None:
    if not link.opening or not (author := link.opening[0].author):
        return
    mention = link.opening.pop(0)
    opened = _with_discussion(_mention_as_card(mention, author), mention.id, event.messages, change.settings)
    link.opened_at, link.opened_by = opened.at, author.key
    _say_unread(opened, author, change)
    change.send(addresses.COUNTER, Begin(opened=opened, requester=author))


def _explain_once(link: Link, card: CardRef, caller: Person, change: Change) -> None:
    """Once in a thread, so that two bots never answer each other for ever."""
    if not link.hinted and caller.standing in ("member", "colleague", "bot"):
        link.hinted = True
        change.post(card, message("intake.from_a_bot" if caller.standing == "bot" else "outside.not_a_card"))


def _note_reaction(link: Link, event: Reacted, now: float) -> bool:
    """Returns whether it is new. A reaction that was read from a history may have no time."""
    key = f"{event.author.account} {event.name}"
    known = link.reactions.get(key, Reaction())
    if event.at is None or event.removed:
        is_new = known.is_given == event.removed and (event.at is None or event.at >= known.at)
    else:
        is_new = event.at > known.at
    if is_new:
        link.reactions[key] = Reaction(event.at or now, is_given=not event.removed)
    return is_new


def _forget_deleted(link: Link, deleted: Unsaid, change: Change) -> None:
    """A message that only waits to become a card, or part of one, never does once it is deleted."""
    if link.refused and deleted.id == link.refused.card.id:
        link.refused = None
    if link.again and deleted.id == link.again.id:
        link.again = None
    link.opening = [each for each in link.opening if each.id != deleted.id and link.opening[0].id != deleted.id]
    if link.held_by:
        change.send(link.held_by, deleted)


def _deliver(event: Authored, to: str, change: Change) -> None:
    if isinstance(event, Said) and event.author and not event.edit:
        _say_unread(event, event.author, change)
    change.send(to, event)


def _say_unread(written: Opened | Said, author: Person, change: Change) -> None:
    if written.unread and authority.is_member(change.settings, author):
        change.post(written.card, message("intake.unread", person=author, kinds=sorted(set(written.unread))))


def as_member(settings: Settings, account: Account, person: Person) -> Person | None:
    """None for someone who is no member."""
    if person.standing == "colleague" and (account.allowed or authority.is_member(settings, person)):
        return replace(person, standing="member")
    return person if authority.is_member(settings, person) else None


def _admit(account: Account, person: Person, card: CardRef | None, change: Change, tell: bool) -> Person | None:
    member = as_member(change.settings, account, person)
    if not member and person.standing == "colleague" and tell and card and not account.told:
        account.told = True
        who = authority.who_lets_in(change.settings)
        change.post(card, message("outside.not_a_member", person=person, who=who))
    return member


def _open_or_join(account: Account, opened: Opened, person: Person, change: Change) -> None:
    account.held = [each for each in account.held if 0 <= opened.at - each.at <= _JOIN_SECONDS]
    if _is_answered(opened, person, change):
        change.send(opened.address, LinkTo())
    elif not opened.tagged:
        _join_or_hold(account, opened, person, change)
    else:
        account.last_card, account.last_card_at = opened.card, opened.at
        opened = _with_held(account, opened, change)
        _say_unread(opened, person, change)
        requester = opened.author if authority.is_member(change.settings, opened.author) else person
        change.send(addresses.COUNTER, Begin(opened=opened, requester=requester))


def _is_answered(opened: Opened, person: Person, change: Change) -> bool:
    """Answers a message that opens no card: a yes, a command, or a card that cannot be taken."""
    may_be_consent_or_command = opened.is_words_only or read_command(opened.text)
    is_chat = opened.card.service in change.settings.chats
    if is_chat and may_be_consent_or_command and global_commands.handle_top_level(opened, person, change):
        return True
    if opened.tagged and (refusal := _refusal(opened, change)):
        change.post(opened.card, message(refusal, person=person, limit=limits.CARD_CHARACTERS))
        return True
    return False


def _join_or_hold(account: Account, opened: Opened, person: Person, change: Change) -> None:
    card, after = account.last_card, opened.at - account.last_card_at
    # Catching up can find a picture after the card that it came before.
    earliest = 0 if opened.is_words_only else -_JOIN_SECONDS
    if card and card.place == opened.card.place and earliest <= after <= _JOIN_SECONDS:
        joined = _as_reply(opened, card, person)
        change.send(opened.address, LinkTo(joined=card))
        change.send(joined.address, joined)
    elif not opened.is_words_only and len(opened.text) <= limits.REPLY_CHARACTERS:
        account.held = [*account.held, opened][-_MOST_HELD:]


def _with_held(account: Account, opened: Opened, change: Change) -> Opened:
    """What its author sent just before a card goes with it, so that the first turn sees that too."""
    held = [each for each in account.held if each.card.place == opened.card.place and each.card != opened.card]
    account.held = []
    for each in held:
        change.send(each.address, LinkTo(joined=opened.card))
    joined = [_as_reply(each, opened.card, each.author) for each in held]
    return replace(opened, joined=joined, unread=[kind for each in (*held, opened) for kind in each.unread])


def _as_reply(opened: Opened, card: CardRef, author: Person) -> Said:
    content = {name: getattr(opened, name) for name in Written.__struct_fields__}
    return Said(card=card, id=opened.card.id, author=author, at=opened.at, **content)


def _refusal(opened: Opened, change: Change) -> str | None:
    if len(opened.text) > limits.CARD_CHARACTERS:
        return "outside.card_too_long"
    if not change.settings.repos_for(opened.card):
        return "outside.no_repository"
    return "outside.mistyped" if nearest_command(untagged(opened.text)) else None


def _reply_to_refused(link: Link, refused: Opened, said: Said, change: Change) -> None:
    """A refused card opens when its author, now let in, writes on it again. They may have asked afresh meanwhile,
    so letting them in does not open it."""
    opener = refused.sponsor or refused.author
    if not said.author or said.author.key == opener.key:
        link.again = said
        change.send(addresses.person(opener.key), CheckMembership(event=refused))
    else:
        _reply_without_a_card(link, said, change)


def _mention_as_card(mention: Said, author: Person) -> Opened:
    content = {name: getattr(mention, name) for name in Written.__struct_fields__}
    return Opened(card=mention.card, author=author, at=mention.at or 0, **content)


def _with_discussion(opened: Opened, mention: str, messages: list[Said] | None, settings: Settings) -> Opened:
    if messages is None:
        return replace(opened, discussion=Discussion(mention, [], 1), unread=[*opened.unread, "message"])
    before = [each for each in messages if each.id != mention and (each.edit or (each.at or 0) <= opened.at)]
    kept = _within_limits([each for each in before if each.author and authority.is_member(settings, each.author)])
    unread = [kind for each in (opened, *kept) for kind in each.unread]
    # They are read as they stand now, so none is an edit of something that the bot has seen.
    earlier = [replace(each, edit="", at=min(each.at or 0, opened.at)) for each in kept]
    return replace(opened, discussion=Discussion(mention, earlier, len(before) - len(kept)), unread=unread)


def _within_limits(messages: list[Said]) -> list[Said]:
    """The first message says what the thread is about, and the latest say where it stands."""
    kept, characters, files = set(), 0, 0
    for each in [*messages[:1], *reversed(messages[1:])][:_MOST_MESSAGES]:
        if characters + len(each.text) <= limits.REPLY_CHARACTERS and files + len(each.attachments) <= _MOST_FILES:
            characters, files = characters + len(each.text), files + len(each.attachments)
            kept.add(each.id)
    return [each for each in messages if each.id in kept]
