"""Rules of the records that gather something from many requirements."""

from fnmatch import fnmatchcase
from itertools import accumulate
from posixpath import normpath

from bot.model import addresses
from bot.model.aggregates import (
    COSTLIEST,
    LISTED_IDS,
    ChangedFiles,
    Counted,
    DayActivity,
    FilesChanged,
    Overdue,
    Overlaps,
    Tally,
    WaitsLong,
)
from bot.model.cards import message
from bot.model.durations import DAY, HOUR
from bot.model.events import Event
from bot.model.notice import Notice
from bot.model.schedule import TitleChanged
from bot.model.spending import Amount
from bot.rules import authority, notices
from bot.rules.change import Change

_BATCH_SECONDS = HOUR
"""Waits that grow long within this time share one message."""


def apply_to_tally(tally: Tally, event: Event, change: Change) -> None:
    if isinstance(event, Counted):
        for name, amount in event.figures.items():
            tally.figures[name] = tally.figures.get(name, 0) + amount
        if event.activity:
            _add_activity(tally.activity, event.activity)


def costliest(amounts: dict[str, Amount]) -> dict[str, Amount]:
    ranked = sorted(amounts.items(), key=lambda each: (each[1].priced_usd, each[1].tokens), reverse=True)
    return dict(ranked[:COSTLIEST])


def _add_activity(day: DayActivity, more: DayActivity) -> None:
    day.spent += more.spent
    day.costliest = costliest(day.costliest | more.costliest)
    day.delivered, day.merged = day.delivered + more.delivered, day.merged + more.merged
    day.delivered_ids = [*day.delivered_ids, *more.delivered_ids][:LISTED_IDS]
    day.merged_ids = [*day.merged_ids, *more.merged_ids][:LISTED_IDS]


def apply_to_changed_files(changed: ChangedFiles, event: Event, change: Change) -> None:
    if not isinstance(event, FilesChanged):
        return
    id = event.requirement
    changed.files.pop(id, None)
    if not event.files:
        changed.told = [pair for pair in changed.told if id not in pair]
        return
    for other, theirs in changed.files.items():
        shared = sorted({file for repo, files in event.files.items() for file in _overlap(files, theirs.get(repo, []))})
        if shared and (pair := (min(id, other), max(id, other))) not in changed.told:
            changed.told.append(pair)
            change.send(addresses.requirement(id), Overlaps(other=other, files=shared))
            change.send(addresses.requirement(other), Overlaps(other=id, files=shared))
    changed.files[id] = event.files


def apply_to_overdue(overdue: Overdue, event: Event, change: Change) -> None:
    if isinstance(event, WaitsLong):
        if event.wait:
            overdue.waits[event.requirement] = event.wait
            overdue.tell_at = overdue.tell_at or max(change.now + _BATCH_SECONDS, overdue.told_at + DAY)
        else:
            overdue.waits.pop(event.requirement, None)
    if isinstance(event, TitleChanged) and (wait := overdue.waits.get(event.requirement)):
        wait.title = event.title
    if overdue.tell_at and overdue.tell_at <= change.now:
        overdue.tell_at = None
        if waits := sorted(overdue.waits.values(), key=lambda wait: wait.since):
            overdue.told_at = change.now
            words = message("notice.overdue", waits=waits, now=change.now)
            approvers = authority.approvers(change.settings)
            notices.deliver(change, Notice("reminder", change.now, words, recipients=approvers))


def _overlap(mine: list[str], theirs: list[str]) -> set[str]:
    """An entry may be a folder or a pattern."""
    ones, others = set(map(normpath, mine)), set(map(normpath, theirs))
    return _covered(ones, others) | _covered(others, ones)


def _covered(paths: set[str], entries: set[str]) -> set[str]:
    patterns = [entry for entry in entries if "*" in entry]
    return {
        path
        for path in paths
        if not entries.isdisjoint(accumulate(path.split("/"), "{}/{}".format))
        or any(fnmatchcase(path, pattern) for pattern in patterns)
    }
