"""`/r/R12`: all that is known of one requirement."""

import asyncio
import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache

from aiohttp import web

from adapters.web.pages import asking, sight
from adapters.web.pages.board import STAGES
from adapters.web.pages.visit import Visit
from bot.app import machine, queries
from bot.model.effects import TurnRef
from bot.model.requirement import Entry, Requirement
from bot.support.secrets import mask
from bot.text.terminal import without_codes

_LATEST = 60
_OUTPUT_WITHIN = 2
_OUTPUT_CHARACTERS = 6000
_MOST_WORDS_COMPARED = 1500
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f]")
_MARKS = re.compile(r"\*\*|^#{1,6} ", re.MULTILINE)
_WORDS = re.compile(r"[A-Za-z0-9_]+|.", re.DOTALL)

Piece = tuple[str, str]
"""`same`, `removed` or `added`, and the text."""


@dataclass(frozen=True, slots=True)
class Version:
    number: int
    at: float
    text: str
    changes: list[Piece]


@dataclass(frozen=True, slots=True)
class Output:
    turn: TurnRef
    text: str = ""
    missing: str = ""
    """Why there is no text."""


async def show(visit: Visit) -> web.Response:
    r = await sight.requirement(visit)
    skipped = 0 if visit.request.query.get("all") else max(0, r.lines - _LATEST)
    thread, journal = await queries.thread(visit.store, r.id, skipped), await queries.journal(visit.store, r.id)
    turns = [step.turn.ref for step in (r.work, r.talk) if step and step.turn and visit.is_staff]
    return visit.render(
        "requirement",
        r=r,
        wait=asking.wait_of(visit, r, thread),
        stages=_stages(r),
        thread=thread,
        skipped=skipped,
        versions=_versions(journal),
        timeline=[entry for entry in journal if not _is_told_by_another(entry)],
        outputs=[await _output(visit, turn) for turn in turns],
    )


def _stages(r: Requirement) -> list[tuple[str, str]]:
    names = [name for name in STAGES if name != "plan" or r.summary.profile == "standard" or r.phase in STAGES[name]]
    if r.phase in ("cancelled", "answered"):
        return []
    at = next((index for index, name in enumerate(names) if r.phase in STAGES[name]), len(names))
    return [(name, "past" if index < at else "now" if index == at else "next") for index, name in enumerate(names)]


def _is_told_by_another(entry: Entry) -> bool:
    if entry.kind == "phase":
        return any(entry.detail["phase"] in phases for phases in STAGES.values())
    return entry.kind == "consent" and entry.detail["verdict"] == "confirm"


def _versions(journal: list[Entry]) -> list[Version]:
    """The newest first."""
    versions: list[Version] = []
    for entry in journal:
        if entry.kind == "summary":
            text = mask(entry.detail["summary"]["text"])
            changes = _difference(_MARKS.sub("", versions[0].text), _MARKS.sub("", text)) if versions else []
            versions.insert(0, Version(entry.detail["summary"]["version"], entry.at, text, changes))
    return versions


@lru_cache(maxsize=128)
def _difference(old: str, new: str) -> list[Piece]:
    """By line, and by word within lines that changed, unless they are so long that it would hold up the bot."""
    pieces: list[Piece] = []
    for is_same, before, after in _compare(old.splitlines(keepends=True), new.splitlines(keepends=True)):
        words = _WORDS.findall(before), _WORDS.findall(after)
        is_short = not is_same and sum(map(len, words)) <= _MOST_WORDS_COMPARED
        for same, removed, added in _compare(*words) if is_short else [(is_same, before, after)]:
            pieces += [("same", added)] if same else [("removed", removed), ("added", added)]
    return [piece for piece in pieces if piece[1]]


def _compare(old: list[str], new: list[str]) -> list[tuple[bool, str, str]]:
    return [
        (tag == "equal", "".join(old[a:b]), "".join(new[c:d]))
        for tag, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes()
    ]


async def _output(visit: Visit, turn: TurnRef) -> Output:
    if turn.machine != machine.identify(visit.settings.data_dir):
        return Output(turn, missing="elsewhere")
    try:
        text = await asyncio.wait_for(visit.bot.runtime(turn.agent.runtime).output(turn), _OUTPUT_WITHIN)
    except Exception:  # the page matters most just when a runtime is in trouble
        return Output(turn, missing="unreadable")
    text = mask(_CONTROLS.sub("", without_codes(text)))[-_OUTPUT_CHARACTERS:].strip("\n")
    return Output(turn, text, "" if text else "silent")
