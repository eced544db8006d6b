"""A chat service's channels and people: finding them by name, and who counts as a member in a private channel."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from msgspec.structs import replace

from bot.model.cards import Person
from bot.model.settings import Settings
from bot.text.commands import BOT


@dataclass(frozen=True, slots=True)
class Channel:
    id: str
    name: str
    is_private: bool
    has_bot: bool

    def __lt__(self, other: "Channel") -> bool:
        return self.name < other.name


@dataclass(frozen=True, slots=True)
class Colleague:
    id: str
    name: str
    """One word, as in a mention."""
    real_name: str

    def __lt__(self, other: "Colleague") -> bool:
        return (self.name.casefold(), self.id) < (other.name.casefold(), other.id)


def one_word(name: str) -> str:
    """The name without spaces, so that `@name` ends at the next one. It never reads as a mention of the bot."""
    word = re.sub(r"[^\w.-]+", "_", name).strip("_.-")
    return f"_{word}" if f"@{word}".lower().startswith(BOT) else word


def channels_named(typed: str, channels: list[Channel]) -> list[Channel]:
    """The one with that name or id; failing that, all whose name holds it."""
    return [channels[index] for index in _matches(typed, [(each.id, each.name) for each in channels])]


def people_named(typed: str, people: list[Colleague]) -> list[Colleague]:
    """Those with that name, real name or id; failing that, all whose names hold it."""
    return [people[index] for index in _matches(typed, [(each.id, each.name, each.real_name) for each in people])]


def _matches(typed: str, entries: list[tuple[str, ...]]) -> list[int]:
    wanted = typed.strip().lstrip("#@＃＠").casefold()
    folded = list(enumerate([name.casefold() for name in names] for names in entries)) if wanted else []
    exact = [index for index, names in folded if wanted in names]
    return exact or [index for index, names in folded if any(wanted in name for name in names[1:])]


async def as_seen_in(
    settings: Settings, person: Person, place: str, is_private: Callable[[str], Awaitable[bool]]
) -> Person:
    """A colleague who writes in a repository's private channel was let into it, and so counts as a member."""
    may_be_member = person.standing == "colleague" and place in settings.card_places(person.service)
    return replace(person, standing="member") if may_be_member and await is_private(place) else person
