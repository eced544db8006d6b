"""Which posts the bot's section of a description holds. It is the whole thread, in a field of limited size."""

from adapters.tracker import page
from adapters.tracker.memory import Entry, Memory, Shown
from bot.ports.cards import Outgoing

_MOST_ENTRIES = 12
_MOST_CHARACTERS = 12_000
_MARKERS_KEPT = 50


def add(memory: Memory, post: Outgoing) -> None:
    if post.marker in memory.markers:
        return
    memory.markers = [*memory.markers, post.marker][-_MARKERS_KEPT:]
    entry, hints = Entry(page.defused(post.markdown)), post.hints
    if post.purpose == "ask":
        memory.ask = Shown(hints["serial"], hints["kind"], hints["questions"])
        entry.ask, entry.whole = memory.ask.kind, hints.get("whole", True)
    if entry.whole:
        # A new summary also voids the plan and the delivery that were made from the old one.
        memory.entries = [old for old in memory.entries if not old.ask or entry.ask not in (old.ask, "requirement")]
    memory.entries.append(entry)


def text(memory: Memory) -> str:
    """The oldest posts make room. What nobody could read yet stays, and so does each ask that was put in full, since a
    later post may ask for a yes to it in one line."""
    entries = memory.entries
    last_ask = next((entry for entry in reversed(entries) if entry.ask), None)
    for old in [entry for entry in entries if entry.written and not entry.whole and entry is not last_ask]:
        if len(entries) > _MOST_ENTRIES or sum(len(entry.text) for entry in entries) > _MOST_CHARACTERS:
            entries.remove(old)
    return "\n\n".join(entry.text for entry in entries)
