"""One batch as the arguments of the commit script."""

import math
from itertools import groupby

import msgspec

from bot.ports.store import Batch

WAKES_KEPT = 100
_ROWS_A_PUSH = 1000
"""Lua can pass only so many arguments."""
_FIRST_VALUE = 4
"""In the script's ARGV, after the prefix, the opening and the plan."""


def arguments(batch: Batch) -> list[str | bytes]:
    values: list[str | bytes] = []

    def index(value: str | bytes) -> int:
        values.append(value)
        return _FIRST_VALUE + len(values) - 1

    records = [
        {
            "key": record.key,
            "version": str(record.version),
            "due": None if record.due is None else _score(record.due),
            "tags": index(msgspec.json.encode({tag: _score(rank) for tag, rank in record.tags.items()})),
            "body": index(record.body),
            "brief": index(record.brief),
            "search": index(record.search),
            "number": str(record.number),
        }
        for record in batch.records
    ]
    rows = []
    for (log, _), group in groupby(enumerate(batch.rows), lambda each: (each[1][0], each[0] // _ROWS_A_PUSH)):
        indexes = [index(body) for _, (_, body) in group]
        rows.append((log, indexes[0], indexes[-1]))
    plan = {
        "fences": {name: str(number) for name, number in batch.fences.items()},
        "read": {key: str(version) for key, version in batch.read.items()},
        "records": records,
        "seen": batch.seen,
        "rows": rows,
        "rewritten": [(log, str(line), index(body)) for log, line, body in batch.rewritten],
        "jobs": [(runner, index(body)) for runner, body in batch.jobs],
        "done": batch.done,
        "taken": batch.taken,
        "now": _score(batch.now),
        "wakes_kept": WAKES_KEPT,
    }
    return [msgspec.json.encode(plan), *values]


def milliseconds(seconds: float) -> int:
    return max(1, math.ceil(seconds * 1000))


def _score(number: float) -> str:
    if math.isnan(number):
        # Redis would refuse it half way through the script.
        raise ValueError("a rank or a deadline is not a number")
    return repr(float(number))
