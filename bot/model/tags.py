"""The store's lists. Requirements are ranked by number, and on lists of waits by when the wait began."""

from bot.model.cards import CardRef

ALL = "all"
WAITING = "waiting"
DRAFTS = "drafts"
TALLIES = "tallies"


def phase(name: str) -> str:
    return f"phase {name}"


def place(card: CardRef) -> str:
    return f"place {card.service}:{card.place}"


def open_in(service: str) -> str:
    return f"open {service}"


def waiting_for(identity: str) -> str:
    return f"waiting {identity}"
