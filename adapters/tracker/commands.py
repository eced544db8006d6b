"""Runs one tracker's commands, and reads the JSON that they print by the configured expressions.

JSON that does not fit is an error, since a guess could make the bot overwrite a description or miss a reply.
"""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import jmespath
import msgspec

from adapters.tracker.settings import Fields, TrackerSettings
from bot.model.limits import HTTP_BODY_BYTES
from bot.model.placeholders import fill, names_in
from bot.ports.errors import Gone, Refused
from bot.ports.plugin import Host
from bot.support import programs
from bot.support.secrets import mask

_MILLISECONDS_FROM = 1e11
"""A larger Unix time is in milliseconds: in seconds it would be after the year 5138."""
T = TypeVar("T")
_MOST_PAGES = 50
_ARGUMENT_BYTES = 120_000
"""Linux refuses an argument of 128 KB."""
_SHOWN_CHARACTERS = 300
_NOT_TEXT = ("-", "@")
"""Programs read an argument that begins so as an option or a file's name."""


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


class TrackerError(Exception):
    """A command failed, hung, or printed something that cannot be used."""


def configured(host: Host) -> dict[str, TrackerSettings]:
    return {tracker.name: tracker for tracker in host.settings.sections.get("trackers", [])}


class Commands:
    def __init__(self, host: Host, name: str) -> None:
        self._host, self.name = host, name

    @property
    def settings(self) -> TrackerSettings:
        if not (settings := configured(self._host).get(self.name)):
            raise Refused(f"the tracker {self.name} is no longer in the settings; put it back under [[trackers]]")
        return settings

    async def ids(self) -> list[str]:
        """Pages are read until one brings nothing new, since some trackers answer past the end with the last."""
        found: dict[str, None] = {}
        for page in range(1, _MOST_PAGES + 1 if "page" in names_in(self.settings.list) else 2):
            ids = await self._read_json("list", partial(read_ids, self.settings.fields), page=str(page))
            if found.keys() >= set(ids):
                break
            found |= dict.fromkeys(ids)
        return list(found)

    async def read(self, id: str) -> TrackerCard:
        parse = partial(read_card, self.settings, id, zone=self._host.settings.zone)
        return await self._read_json("read", parse, id=id)

    async def write(self, id: str, text: str) -> None:
        name = "comment" if self.settings.comment else "describe"
        if "text" in names_in(getattr(self.settings, name)) and len(text.encode()) > _ARGUMENT_BYTES:
            raise Refused(f"the text of {id} is too long for an argument; use {{text_file}} in {self.name}'s `{name}`")
        with tempfile.TemporaryDirectory(prefix="reqbot-") as folder:
            file = Path(folder, "text.md")
            file.write_bytes(text.encode())
            await self._run(name, id=id, text=f"\n{text}" if text.startswith(_NOT_TEXT) else text, text_file=str(file))

    async def set_status(self, id: str, status: str) -> None:
        await self._run("status", id=id, status=status)

    async def _read_json(self, name: str, read: Callable[[Any], T], **values: str) -> T:
        finished = await self._run(name, **values)
        try:
            if finished.cut:
                raise ValueError(f"it is above {HTTP_BODY_BYTES // 1024**2} MB")
            return read(msgspec.json.decode(finished.stdout.decode("utf-8-sig")))
        except UnicodeDecodeError:
            cause = "it is not UTF-8"
        except (ValueError, msgspec.DecodeError) as error:
            cause = mask(str(error))[:_SHOWN_CHARACTERS]
        shown = mask(finished.output)[:_SHOWN_CHARACTERS] or "nothing"
        raise TrackerError(f"cannot use the output of {_title(name, values)}: {cause}. It printed: {shown}")

    async def _run(self, name: str, **values: str) -> programs.Finished:
        settings, file = self.settings, self._host.settings.file
        if values.get("id", "").startswith(_NOT_TEXT):
            raise TrackerError(f"the id {values['id']!r} would be read as an option or a file; filter it out")
        arguments, folder = fill(getattr(settings, name), values), file.parent if file else None
        finished = await programs.run(arguments, deadline=settings.timeout, cwd=folder, keep=HTTP_BODY_BYTES)
        if finished.ok:
            return finished
        if name == "read" and settings.not_found and settings.not_found in finished.output:
            raise Gone(f"{self.name} no longer has the card {values['id']}")
        raise TrackerError(f"{_title(name, values)} failed: {mask(finished.output)[-_SHOWN_CHARACTERS:]}")


def _title(name: str, values: dict[str, str]) -> str:
    return f"`{name}` for {values['id']}" if "id" in values else f"`{name}`"
