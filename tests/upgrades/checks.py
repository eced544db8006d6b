"""Whether today's classes take an upgraded entry whole."""

import json

import msgspec

from bot.engine import codec
from bot.model.dump import InboxEvent, LogRow, OutboxJob, StoredNote, StoredRecord
from bot.model.effects import Effect
from bot.model.events import Event
from bot.model.requirement import Line
from bot.rules import dispatch
from bot.support.rendering import FROZEN
from tests.upgrades import schema

NOTES = schema.notes()


def faults(entry):
    """Decoding drops a field that it does not know without a word."""
    match entry:
        case StoredRecord():
            stored, shape = json.loads(entry.body), dispatch.kind_of(entry.key).state
        case OutboxJob():
            stored, shape = json.loads(entry.body)["effect"], Effect
        case InboxEvent():
            stored, shape = json.loads(entry.body)["event"], Event
        case LogRow() if entry.log.startswith("thread/"):
            stored, shape = json.loads(entry.body), Line
        case StoredNote() if notes := [each for each in NOTES if f"{entry.key}/".startswith(f"{each.key()}/")]:
            stored, shape = json.loads(entry.value), notes[0].shape
        case _:
            return []
    return list(_faults(stored, json.loads(codec.encode(codec.decode(msgspec.json.encode(stored), shape))), ""))


def _faults(stored, read, path):
    if isinstance(stored, dict) and stored.keys() == {"key", "values"}:
        if FROZEN not in stored["values"] and path not in (".prompt", ".thread.status.shown"):
            yield f"{path} still needs the template {stored['key']}"
        elif str(stored["values"].get(FROZEN, [""])[0]).startswith('{"'):
            yield f"{path} could not be rendered with the template {stored['key']}"
    elif isinstance(stored, dict):
        for name, value in stored.items():
            yield from _faults(value, read[name], f"{path}.{name}") if name in read else [f"{path}.{name} is lost"]
    elif isinstance(stored, list):
        for value, kept in zip(stored, read, strict=True):
            yield from _faults(value, kept, f"{path}[]")
