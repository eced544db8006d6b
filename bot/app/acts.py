"""The events by which the command line and the console act: the same ones that a chat reply makes."""

import getpass
import secrets

from bot.app.errors import Mistake
from bot.model import limits
from bot.model.card_events import Clicked, Opened, Said
from bot.model.cards import LOCAL, Action, CardRef, Person
from bot.model.requirement import Requirement
from bot.model.settings import Settings


def operator() -> Person:
    try:
        name = getpass.getuser()
    except (KeyError, OSError):
        name = "operator"
    return Person(LOCAL, "operator", name, "operator")


def new_card(settings: Settings, author: Person, text: str, repo: str, now: float) -> Opened:
    """With no repository named, the conversation reads them all and chooses."""
    _require_text(text, limits.CARD_CHARACTERS)
    if repo and repo not in (names := [each.name for each in settings.repos]):
        raise Mistake(f"there is no repository {repo}; the settings have {', '.join(names) or 'none'}")
    return Opened(card=CardRef(LOCAL, repo, secrets.token_hex(8)), author=author, text=text, at=now)


def reply(requirement: Requirement, author: Person, text: str, saw: int, now: float) -> Said:
    """`saw` is the serial of the ask that was shown to the author."""
    _require_text(text, limits.REPLY_CHARACTERS)
    card = requirement.card
    return Said(
        card=card, id=secrets.token_hex(8), author=author, text=text, at=now, saw=saw, echo=card.service != LOCAL
    )


def click(requirement: Requirement, author: Person, action: Action, serial: int, now: float) -> Clicked:
    return Clicked(card=requirement.card, id=secrets.token_hex(8), author=author, action=action, serial=serial, at=now)


def _require_text(text: str, limit: int) -> None:
    if not text.strip():
        raise Mistake("the text is empty; say what you want")
    if len(text) > limit:
        raise Mistake(f"the text has {len(text):,} characters, and the most is {limit:,}; shorten or split it")
    if text != text.encode(errors="replace").decode():
        raise Mistake("the text is not UTF-8; set the terminal's encoding to UTF-8")
