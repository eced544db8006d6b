"""The keys of stored records. Each event is addressed to one of them."""

COUNTER = "counter"
SCHEDULER = "scheduler"
ALERTS = "alerts"
CHANGED_FILES = "footprints"
OVERDUE = "overdue"


def requirement(id: str) -> str:
    return f"requirement/{id}"


def link(service: str, id: str) -> str:
    """The record that says which requirement a card or a post belongs to."""
    return f"link/{service}:{id}"


def person(key: str) -> str:
    return f"person/{key}"


def tally(day: str) -> str:
    return f"tally/{day}"


def thread(id: str) -> str:
    """The log of what was said on a requirement's card."""
    return f"thread/{id}"


def journal(id: str) -> str:
    return f"journal/{id}"
