"""From format 1 to 2. It works on plain JSON, since the classes that wrote it no longer exist."""

import json
from functools import lru_cache
from importlib.resources import files
from typing import Any

import jinja2
import msgspec

from bot.model.cards import Message
from bot.model.dump import Entry, InboxEvent, LogRow, OutboxJob, StoredNote, StoredRecord
from bot.model.settings import Settings
from bot.support import rendering

Json = dict[str, Any]


class Step:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # Format 1 stored a template's key and its values, so its templates are needed one last time.
        sources = json.loads(files(__package__).joinpath("format1_templates.json").read_bytes())
        self._templates = rendering.new_environment(jinja2.DictLoader(sources["all"] | sources[settings.language]))
        self._rendered = lru_cache(maxsize=256)(self._render)

    def convert(self, entry: Entry) -> list[Entry]:
        match entry:
            case LogRow() if entry.log.startswith("thread/"):
                entry.body = _changed(entry.body, self._line)
            case StoredRecord() if entry.key.startswith("requirement/"):
                entry.body = _changed(entry.body, self._requirement)
            case OutboxJob():
                entry.body = _changed(entry.body, self._job)
            case InboxEvent() | StoredNote():
                pass
        return [entry]

    def _line(self, line: Json) -> None:
        self._freeze(line, "message")

    def _requirement(self, r: Json) -> None:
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
        return rendering.freeze(self._settings, message, self._templates)


def _changed(body: str, change: Any) -> str:
    value = msgspec.json.decode(body)
    change(value)
    return msgspec.json.encode(value).decode()
