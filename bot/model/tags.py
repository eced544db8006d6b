"""The store's lists. Requirements are ranked by number, and on lists of waits by when the wait began."""

ALL = "all"
WAITING = "waiting"
STOPPED = "stopped"
QUEUED = "queued"
PAUSED = "paused"
DRAFTS = "drafts"
TALLIES = "tallies"


def phase(name: str) -> str:
    return f"phase {name}"


def column(name: str) -> str:
    return f"column {name}"


def running_in(service: str, place: str) -> str:
    """The cards in one channel or project that its other cards may know of."""
    return f"running in {service}:{place}"


def settled_in(service: str, place: str) -> str:
    """Likewise, but finished or answered, and ranked by when."""
    return f"settled in {service}:{place}"


def of_person(identity: str, tag: str) -> str:
    """The part of ALL, WAITING, STOPPED, QUEUED, PAUSED, a phase or a column that one person is involved in."""
    return f"{tag} of {identity}"


def open_in(service: str) -> str:
    return f"open {service}"


def waiting_for(identity: str) -> str:
    return f"waiting {identity}"
