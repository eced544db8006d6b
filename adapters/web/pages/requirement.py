"""`/r/R12`: all that is known of one requirement."""

import asyncio
import re
from dataclasses import dataclass
from functools import lru_cache

from aiohttp import web
from rapidfuzz.distance import Indel

from adapters.web.pages import waiting
from adapters.web.pages.board import COLUMNS
from adapters.web.pages.request import PageRequest
from bot.app import machine, queries
from bot.model.cards import message
from bot.model.effects import TurnRef
from bot.model.requirement import Entry, Requirement
from bot.model.stages import STAGES
from bot.model.walkthroughs import all_pictures
from bot.rules import budgets
from bot.support.secrets import mask
from bot.text.terminal import without_codes

_THREAD_LINES = 60
_OUTPUT_TIMEOUT = 2
_OUTPUT_CHARACTERS = 6000
_MOST_WORDS_COMPARED = 20_000
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f]")
_MARKDOWN_STYLES = re.compile(r"(?<![A-Za-z0-9])\*\*(\S[^*\n]*)\*\*|^#{1,6} ", re.MULTILINE)
_WORDS = re.compile(r"[A-Za-z0-9_]+|.", re.DOTALL)

Piece = tuple[str, str]
"""`equal`, `delete` or `insert`, and the text."""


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


async def show(request: PageRequest, handed_back: str = "") -> web.Response:
    """`handed_back` is a reply that was not taken, since its question had changed."""
    r = await request.requirement()
    skipped = 0 if request.http.query.get("all") else max(0, r.thread.lines - _THREAD_LINES)
    thread, journal = await queries.thread(request.store, r.id, skipped), await queries.journal(request.store, r.id)
    turns = [step.turn.ref for step in (r.work.step, r.conversation.step) if step and step.turn and request.is_staff]
    return request.render(
        "requirement",
        409 if handed_back else 200,
        notice="handed_back" if handed_back else request.http.query.get("done", ""),
        handed_back=handed_back,
        r=r,
        caps=budgets.requirement_caps(request.settings.budget, r.spending),
        all_pictures=all_pictures,
        steps_of=lambda row: message("walkthroughs/steps.md", evidence=[row]),
        wait=waiting.open_ask(request, r, thread),
        stages=_stages(r),
        thread=thread,
        skipped=skipped,
        versions=_versions(journal),
        timeline=[entry for entry in journal if not _repeats_another_entry(entry)],
        outputs=[await _output(request, turn) for turn in turns],
    )


def _stages(r: Requirement) -> list[tuple[str, str]]:
    column = STAGES[r.phase].column
    names = [name for name in COLUMNS if name != "plan" or r.summary.profile == "standard" or name == column]
    if r.phase in ("cancelled", "answered"):
        return []
    at = names.index(column) if column else len(names)
    return [(name, "past" if index < at else "now" if index == at else "next") for index, name in enumerate(names)]


def _repeats_another_entry(entry: Entry) -> bool:
    if entry.kind == "phase":
        return bool(STAGES[entry.detail["phase"]].column)
    return entry.kind == "consent" and entry.detail["verdict"] == "confirm"


def _versions(journal: list[Entry]) -> list[Version]:
    """The newest first."""
    versions: list[Version] = []
    for entry in journal:
        if entry.kind == "summary":
            text = mask(entry.detail["summary"]["text"])
            changes = _difference(versions[0].text, text) if versions else []
            versions.insert(0, Version(entry.detail["summary"]["version"], entry.at, text, changes))
    return versions


@lru_cache(maxsize=128)
def _difference(old: str, new: str) -> list[Piece]:
    """By word, and by character in Chinese. Nothing for texts so long that comparing would hold up the bot."""
    before, after = (_WORDS.findall(_MARKDOWN_STYLES.sub(r"\1", text)) for text in (old, new))
    if len(before) + len(after) > _MOST_WORDS_COMPARED:
        return []
    edits = Indel.opcodes(before, after).as_list()
    return [(tag, "".join(before[a:b] if tag == "delete" else after[c:d])) for tag, a, b, c, d in edits]


async def _output(request: PageRequest, turn: TurnRef) -> Output:
    if turn.machine != machine.identify(request.settings.data_dir):
        return Output(turn, missing="elsewhere")
    try:
        text = await asyncio.wait_for(request.bot.runtime(turn.agent.runtime).output(turn), _OUTPUT_TIMEOUT)
    except Exception:  # the page matters most just when a runtime is in trouble
        return Output(turn, missing="unreadable")
    text = mask(_CONTROLS.sub("", without_codes(text)))[-_OUTPUT_CHARACTERS:].strip("\n")
    return Output(turn, text, "" if text else "silent")
