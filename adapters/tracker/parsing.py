"""A tracker's JSON, read by the configured expressions. What does not fit raises ValueError: a guess could make the
bot overwrite a description or miss a reply."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any

import jmespath

from adapters.tracker.settings import Fields, TrackerSettings

_MILLISECONDS_FROM = 1e11
"""As seconds this is the year 5138."""


@dataclass(frozen=True, slots=True)
class Comment:
    id: str
    author: str
    text: str
    at: float | None


@dataclass(frozen=True, slots=True)
class TrackerCard:
    id: str
    title: str
    description: str
    author: str
    editor: str
    url: str
    closed: bool
    comments: list[Comment]
    created: float | None


def read_ids(fields: Fields, data: Any) -> list[str]:
    ids = _list(fields, "ids", data)
    if not all(type(id) in (str, int) and id != "" for id in ids):
        raise ValueError(f"fields.ids ({fields.ids}) must give strings or whole numbers")
    return [str(id) for id in ids]


def read_card(settings: TrackerSettings, id: str, data: Any, zone: tzinfo) -> TrackerCard:
    fields = settings.fields
    closed = jmespath.search(fields.closed, data) if fields.closed else None
    if not isinstance(closed, int | None):
        raise ValueError(f"fields.closed ({fields.closed}) must give true or false, as state == 'closed' does")
    comments = [_comment(fields, each, zone) for each in _list(fields, "comments", data)] if settings.comment else []
    if len({comment.id for comment in comments}) < len(comments):
        raise ValueError(f"fields.comment_id ({fields.comment_id}) gives two comments the same id")
    return TrackerCard(
        id=id,
        title=_text(fields, "title", data),
        description=_text(fields, "description", data),
        author=_text(fields, "author", data),
        editor=_optional(fields.editor, data),
        url=_optional(fields.url, data),
        closed=bool(closed),
        comments=comments,
        created=_time(_optional(fields.created, data), zone),
    )


def _comment(fields: Fields, data: Any, zone: tzinfo) -> Comment:
    id, author, text = (_text(fields, name, data) for name in ("comment_id", "comment_author", "comment_text"))
    return Comment(id, author, text.replace("\r\n", "\n"), _time(_optional(fields.comment_time, data), zone))


def _time(text: str, zone: tzinfo) -> float | None:
    if text.replace(".", "", 1).isdecimal():
        return float(text) / (1000 if float(text) > _MILLISECONDS_FROM else 1)
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
    return None


def _optional(expression: str | None, data: Any) -> str:
    value = jmespath.search(expression, data) if expression else None
    return str(value) if type(value) in (str, int, float) else ""


def _text(fields: Fields, name: str, data: Any) -> str:
    if type(value := _find(fields, name, data, "")) not in (str, int):
        raise ValueError(f"fields.{name} ({getattr(fields, name)}) finds no text")
    return str(value)


def _list(fields: Fields, name: str, data: Any) -> list[Any]:
    if not isinstance(value := _find(fields, name, data, []), list):
        raise ValueError(f"fields.{name} ({getattr(fields, name)}) finds no list")
    return value


def _find(fields: Fields, name: str, data: Any, empty: object) -> Any:
    """A null is an empty value and a missing key a mistake, but JMESPath gives None for both."""
    value = jmespath.search(expression := getattr(fields, name), data)
    return jmespath.search(expression, _without_nulls(data, empty)) if value is None else value


def _without_nulls(data: Any, empty: object) -> Any:
    if isinstance(data, dict):
        return {key: _without_nulls(value, empty) for key, value in data.items()}
    if isinstance(data, list):
        return [_without_nulls(value, empty) for value in data]
    return empty if data is None else data
