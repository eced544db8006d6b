"""From format 1 to 2. It works on plain JSON, since the classes that wrote it no longer exist."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from importlib.resources import files
from typing import Any

import jinja2
import msgspec

from bot.model.cards import Message
from bot.model.dump import Entry, LogRow, OutboxJob, StoredNote, StoredRecord
from bot.model.settings import Settings
from bot.support import rendering

Json = dict[str, Any]

_RECENT = r"(slack/directs|feishu/directs|feishu/threads)"
_NOTE_KEYS = {
    r"(health|problems):(.*)": r"\1/\2",
    r"web (session|link) (.*)": r"web/\1/\2",
    r"tracker:([^:]*):card:(?!.*:text:\d+$)(.*)": r"tracker/card/\1/\2",
    r"notifiers:(sent|pace):(.*)": r"notifiers/\1/\2",
    r"(slack)/(?:channel|thread)/(.*)": r"chat/cursor/\1/\2",
    r"(feishu)/read/(.*)": r"chat/cursor/\1/\2",
    _RECENT: r"chat/recent/\1",
    r"failures (.*)": r"failures/\1",
}


class Step:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # Format 1 stored a template's key and its values, so its templates are needed one last time.
        sources = json.loads(files(__package__).joinpath("format1_templates.json").read_bytes())
        self._templates = rendering.new_environment(jinja2.DictLoader(sources["all"] | sources[settings.language]))
        self._rendered = lru_cache(maxsize=256)(self._render)
        self._records: dict[str, Callable[[Json], None]] = {
            "requirement": self._requirement,
            "alerts": _alerts,
            "scheduler": _scheduler,
        }

    def convert(self, entry: Entry) -> list[Entry]:
        match entry:
            case LogRow() if entry.log.startswith("thread/"):
                entry.body = _changed(entry.body, self._line)
            case StoredRecord() if change := self._records.get(entry.key.partition("/")[0]):
                entry.body = _changed(entry.body, change)
            case OutboxJob():
                # One that was unreadable stays so, and is set aside when its turn comes.
                with suppress(msgspec.DecodeError, LookupError, TypeError):
                    entry.body = _changed(entry.body, self._job)
            case StoredNote():
                return _note(entry)
        return [entry]

    def _line(self, line: Json) -> None:
        self._freeze(line, "message")

    def _requirement(self, r: Json) -> None:
        self._freeze(r["status"], "shown")
        asks = [*r["asks"], *filter(None, [r["shelved"]])]
        for ask in asks:
            self._freeze(ask, "body")
        for post in (*r["retiring"], *(post for ask in asks for post in ask["posts"])):
            self._freeze(post, "message")
        for order in r["orders"]:
            self._freeze(order, "brief")

    def _job(self, job: Json) -> None:
        effect = job["effect"]
        self._freeze(effect, "message", "description")
        self._freeze(effect.get("notice"), "message")
        self._freeze(effect.get("order"), "brief")
        if effect["type"] == "StartTurn":
            # Its prompt was for the old templates. A turn with no role is stopped, and the rules start it anew.
            effect["turn"]["role"] = ""

    def _freeze(self, holder: Json | None, *names: str) -> None:
        for name in names:
            if holder and holder.get(name):
                holder[name] = self._rendered(msgspec.json.encode(holder[name]))

    def _render(self, encoded: bytes) -> Message:
        message = msgspec.json.decode(encoded, type=Message)
        try:
            return rendering.freeze(self._settings, message, self._templates)
        except jinja2.TemplateError:
            # The old release could not show it either. That must neither lose the words nor block the upgrade.
            return Message(message.key, {rendering.FROZEN: [msgspec.json.encode(message.values).decode()]})


def _alerts(state: Json) -> None:
    _rename(state, listeners="destinations")
    for destination in state["destinations"].values():
        _rename(destination, knows="sent", gathering_until="batch_until")
    for alert in state["alerts"].values():
        _rename(alert, sightings="occurrences", stirred="changed_at", turns="changes", looked_at="posts_read_at")


def _scheduler(schedule: Json) -> None:
    _rename(schedule, tickets="entries")
    for entry in schedule["entries"].values():
        _rename(entry, want="request")


def _note(note: StoredNote) -> list[Entry]:
    if note.key.startswith(("web port ", "slack/gap")):
        return []
    if note.key.startswith("web "):
        note.value = _changed(note.value, partial(_rename, seal="token_hash"))
    elif note.key.startswith("slack/channel/"):
        note.value = json.dumps(json.loads(note.value)["since"])
    elif note.key.startswith("feishu/chat/"):
        note.value = json.dumps(note.value)
    elif re.fullmatch(_RECENT, note.key):
        note.value = json.dumps(note.value.split())
    for old, new in _NOTE_KEYS.items():
        if found := re.fullmatch(old, note.key):
            note.key = found.expand(new)
            break
    return [note]


def _rename(value: Json, /, **names: str) -> None:
    for old, new in names.items():
        value[new] = value.pop(old)


def _changed(body: str, change: Callable[[Json], None]) -> str:
    value = msgspec.json.decode(body)
    change(value)
    return msgspec.json.encode(value).decode()
