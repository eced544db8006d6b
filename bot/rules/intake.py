"""From a card to its requirement: whose it is, who may speak, and which messages open a new one."""

import hashlib

from msgspec.structs import replace

from bot.model import addresses, limits
from bot.model.card_events import Clicked, Opened, Reacted, Said
from bot.model.cards import CardRef, Person, message
from bot.model.events import Event
from bot.model.links import Account, Allow, Begin, CheckMembership, Counter, HandOver, Link, LinkTo
from bot.rules import authority, global_commands
from bot.rules.change import Change
from bot.text.cards import mentions_bot, untagged
from bot.text.commands import nearest_command, read_command
from bot.text.replies import read_reply

_JOIN_SECONDS = 60
Authored = Opened | Said | Reacted | Clicked | HandOver


def apply_to_link(link: Link, event: Event, change: Change) -> None:
    match event:
        case LinkTo():
            again, link.again = link.again, None
            link.to, link.joined, link.refused = event.to, event.joined, None
            if again and link.to:
                forward(again, link.to, change)
        case Opened() if not link.to:
            if event.tagged and (event.sponsor or event.author).standing == "colleague":
                link.refused = event
            change.send(addresses.person((event.sponsor or event.author).key), CheckMembership(event=event))
        case Opened():
            pass
        case Said() if link.joined:
            # The ask is not in this thread, so a yes here has not seen it.
            moved = replace(event, card=link.joined, saw=0)
            change.send(moved.address, moved)
        case Said() | Reacted() | Clicked() if link.to:
            forward(event, link.to, change)
        case _ if link.to:
            change.send(link.to, event)
        case Said(author=Person() as author) if event.card.recipient:
            change.send(addresses.person(author.key), event)
        case Said() if link.refused:
            _reply_to_refused(link, link.refused, event, change)
        case _:
            change.unknown_card = True
            if isinstance(event, Said) and not link.hinted and _calls_the_bot(event):
                link.hinted = True
                change.post(event.card, message("outside.not_a_card"))


def forward(event: Authored, to: str, change: Change) -> None:
    """Pass an event on, by way of its author's own record where only that knows whether they were let in."""
    author = event.author
    if author and author.standing == "colleague":
        if not authority.is_member(change.settings, author):
            change.send(addresses.person(author.key), CheckMembership(event=event, to=to))
            return
        event = replace(event, author=replace(author, standing="member"))
    change.send(to, event)


def apply_to_account(account: Account, event: Event, change: Change) -> None:
    match event:
        case Allow():
            account.allowed = True
        case Said(author=Person() as author):
            if person := _admit(account, author, event.card, change, tell=True):
                global_commands.handle_direct_message(event, person, change)
        case CheckMembership(event=Opened() as opened):
            if person := _admit(account, opened.sponsor or opened.author, opened.card, change, tell=opened.tagged):
                _open_or_join(account, opened, person, change)
        case CheckMembership(event=inner) if inner.author:
            card = inner.card if isinstance(inner, Said | Clicked) else None
            is_aside = isinstance(inner, Said) and read_reply(inner.text, change.settings.words).kind == "aside"
            person = _admit(account, inner.author, card, change, tell=not is_aside)
            change.send(event.to, replace(inner, author=person or inner.author))


apply_to_visitor = apply_to_account


def apply_to_counter(counter: Counter, event: Event, change: Change) -> None:
    if isinstance(event, Begin):
        card = event.opened.card
        counter.salt = counter.salt or hashlib.sha256(f"{card.key} {change.now}".encode()).hexdigest()[:8]
        counter.last += 1
        id = f"R{counter.last}"
        change.send(addresses.link(card.service, card.id), LinkTo(to=addresses.requirement(id)))
        change.send(addresses.requirement(id), replace(event, id=id, salt=counter.salt))


def _admit(account: Account, person: Person, card: CardRef | None, change: Change, tell: bool) -> Person | None:
    if person.standing != "colleague":
        return person if authority.is_member(change.settings, person) else None
    if account.allowed or authority.is_member(change.settings, person):
        return replace(person, standing="member")
    if tell and card and not account.told:
        account.told = True
        who = authority.doorkeepers(change.settings)
        change.post(card, message("outside.not_a_member", person=person, who=who))
    return None


def _open_or_join(account: Account, opened: Opened, person: Person, change: Change) -> None:
    if opened.card.service in change.settings.chats and global_commands.handle_top_level(opened, person, change):
        change.send(opened.address, LinkTo())
    elif not opened.tagged:
        last = account.last_card
        if last and last.place == opened.card.place and 0 <= opened.at - account.last_card_at <= _JOIN_SECONDS:
            joined = Said(
                card=last,
                id=opened.card.id,
                author=person,
                text=opened.text,
                at=opened.at,
                attachments=opened.attachments,
            )
            change.send(opened.address, LinkTo(joined=last))
            change.send(joined.address, joined)
    elif refusal := _refusal(opened, change):
        change.post(opened.card, message(refusal, person=person, limit=limits.CARD_CHARACTERS))
        change.send(opened.address, LinkTo())
    else:
        account.last_card, account.last_card_at = opened.card, opened.at
        requester = opened.author if authority.is_member(change.settings, opened.author) else person
        change.send(addresses.COUNTER, Begin(opened=opened, requester=requester))


def _refusal(opened: Opened, change: Change) -> str | None:
    if len(opened.text) > limits.CARD_CHARACTERS:
        return "outside.card_too_long"
    if not change.settings.repos_for(opened.card):
        return "outside.no_repository"
    return "outside.mistyped" if nearest_command(untagged(opened.text)) else None


def _reply_to_refused(link: Link, refused: Opened, said: Said, change: Change) -> None:
    """A refused card opens when its author, now let in, writes on it again. They may have asked afresh meanwhile,
    so letting them in does not open it."""
    command = None if said.edit else read_command(said.text)
    author, opener = said.author, refused.sponsor or refused.author
    if author and command and command.name == "allow" and authority.is_approver(change.settings, author):
        global_commands.run(command, said, author, change)
    elif not author or author.key == opener.key:
        link.again = said
        change.send(addresses.person(opener.key), CheckMembership(event=refused))
    else:
        change.unknown_card = True


def _calls_the_bot(said: Said) -> bool:
    is_inside = said.author is not None and said.author.standing in ("member", "colleague")
    return is_inside and not said.edit and mentions_bot(said.text)
