"""What an adapter tells `reqbot configure` about setting its service up. The command asks the questions."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from bot.ports.plugin import Host
from bot.support.directory import Channel, Colleague


@dataclass(frozen=True, slots=True)
class Listing:
    workspace: str
    """Its name is shown, so that the person can tell that they gave the right secrets."""
    channels: list[Channel] = field(default_factory=list)
    people: list[Colleague] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    """What is left to do in the service."""


@dataclass(frozen=True, slots=True)
class Guide:
    title: str
    steps: Callable[[Host], list[str]]
    """How to get the secrets. The section is in the host's settings by now."""
    listing: Callable[[Host], Awaitable[Listing]]
    """An exception's text is shown, and the person may try again."""
    questions: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """The section's keys to ask for, each with its question and its default."""
    find_people: Callable[[Host, str], Awaitable[list[Colleague]]] | None = None
    """Searches for a typed name, in a service that has too many people to list."""
