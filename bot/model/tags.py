"""The store's lists. Requirements are ranked by number, and on lists of waits by when the wait began."""

ALL = "all"
WAITING = "waiting"
DRAFTS = "drafts"
TALLIES = "tallies"


def phase(name: str) -> str:
    return f"phase {name}"


def of_person(identity: str, tag: str) -> str:
    """The part of ALL, WAITING or a phase's list that one person is involved in."""
    return f"{tag} of {identity}"


def open_in(service: str) -> str:
    return f"open {service}"


def waiting_for(identity: str) -> str:
    return f"waiting {identity}"
