"""From format 1 to 2. It works on plain JSON, since the classes that wrote it no longer exist."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib.resources import files
from tempfile import SpooledTemporaryFile
from typing import Any

import jinja2
import msgspec

from bot.model.cards import Message
from bot.model.dump import Entry, LogRow, OutboxJob, SeenKey, StoredNote, StoredRecord
from bot.model.settings import Settings
from bot.support import rendering

Json = dict[str, Any]

_HAS_ASK = re.compile(r'"asks":\[\{|"shelved":\{')
_REACTED = re.compile(r"reacted:(\w+:[^:]+):([^:]+):(.+)")
_PARTS: dict[str, tuple[str, dict[str, str]]] = {
    "thread": ("lines attachments status active_at dormant public_until", {"participants": "voices"}),
    "conversation": ("inbox open_question", {"step": "talk", "in_turn": "hearing"}),
    "approvals": ("asks consents confirmations told_once retiring shelved read_until", {"serial": "ask_serial"}),
    "work": (
        "pause resumed orders closeout answers instructions plan affects_files rounds self_answered built reviewed"
        " unfinished unresolved",
        {"step": "work"},
    ),
    "placement": ("machine machine_name vanished queue_knows", {"slots": "seats"}),
    "delivery": ("checkouts follow_ups follow_up_at", {"git_job": "errand", "count": "deliveries"}),
    "relations": ("origin new_cards hotfix default_targets", {}),
    "history": ("moved_at stalled recoveries stops needless_stops waiting_for waiting_since", {}),
}
"""The parts of a requirement's record: the fields that move there, and those that also get a new name."""
_ABOUT = {
    "question": "agent_waits",
    "permission": "agent_waits",
    "release": "guarded_commit",
    "rewrite": "status_change",
}
_RECENT = r"(slack/directs|feishu/directs|feishu/threads)"
_NOTE_KEYS = {
    r"problems:(.*)": r"problems/\1",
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
        self._spool = SpooledTemporaryFile(1024**2)  # noqa: SIM115
        """Records that need something from the threads or the dedupe keys, which may come after them."""
        self._reactions: dict[str, Json] = defaultdict(dict)
        self._ask_log = SpooledTemporaryFile(1024**2, "w+")  # noqa: SIM115
        """Each thread's lines that hold an ask. Which threads have an open ask is known only at the end."""
        self._with_open_ask: set[str] = set()
        self._ask_lines: dict[str, int] = {}
        self._last_row = "", 0
        self._records: dict[str, Callable[[Json], None]] = {
            "requirement": self._requirement,
            "alerts": _alerts,
            "tally": _tally,
            "counter": lambda counter: counter.pop("salt"),
            "scheduler": _scheduler,
        }

    def convert(self, entry: Entry) -> Entry | None:
        match entry:
            case LogRow() if entry.log.startswith("thread/"):
                self._line(entry)
            case LogRow():
                pass
            case StoredRecord() if entry.key.startswith("link/") or _HAS_ASK.search(entry.body):
                if entry.key.startswith("requirement/"):
                    self._with_open_ask.add(entry.key.removeprefix("requirement/"))
                self._spool.write(msgspec.json.encode(entry) + b"\n")
                return None
            case SeenKey() if found := _REACTED.fullmatch(entry.key):
                self._reactions[f"link/{found[1]}"][f"{found[2]} {found[3]}"] = {"at": entry.at, "is_given": True}
            case StoredRecord() if change := self._records.get(entry.key.partition("/")[0]):
                entry.body = _changed(entry.body, change)
            case OutboxJob():
                # One that was unreadable stays so, and is set aside when its turn comes.
                with suppress(msgspec.DecodeError, LookupError, TypeError):
                    entry.body = _changed(entry.body, self._job)
            case StoredNote():
                return _note(entry)
        return entry

    def deferred(self) -> Iterator[StoredRecord]:
        with self._spool, self._ask_log:
            self._ask_log.seek(0)
            self._ask_lines = {id: int(line) for id, line in map(str.split, self._ask_log) if id in self._with_open_ask}
            self._spool.seek(0)
            yield from map(msgspec.json.Decoder(StoredRecord).decode, self._spool)

    def finish(self, record: StoredRecord) -> Entry:
        if record.key.startswith("requirement/"):
            record.body = _changed(record.body, self._requirement)
        elif reactions := self._reactions.get(record.key):
            record.body = _changed(record.body, lambda link: link.update(reactions=reactions))
        return record

    def _line(self, row: LogRow) -> None:
        log, number = self._last_row
        self._last_row = row.log, (number := number + 1 if log == row.log else 0)
        line = msgspec.json.decode(row.body)
        if message := line.get("message"):
            if message["key"] == "ask.post" and message["values"]["whole"]:
                print(row.log.removeprefix("thread/"), number, file=self._ask_log)
            self._freeze(line, "message")
            row.body = msgspec.json.encode(line).decode()

    def _requirement(self, r: Json) -> None:
        for ask in filter(None, (*r["asks"], r["shelved"])):
            self._ask(ask)
            ask["line"] = self._ask_lines.get(r["id"], r["lines"] - 1)
        for post in r["retiring"]:
            self._freeze(post, "message")
        for checkout in r["checkouts"]:
            checkout["target_is_named"] = bool(r["summary"]["target"])
        for order in r["orders"]:
            self._freeze(order, "brief")
        for step in filter(None, (r["talk"], r["work"])):
            _rename(step, insists="force")
            if turn := step["turn"]:
                _flags_to_state(turn, "state", "starting", in_grace="late", started="running")
        for instruction in r["instructions"]:
            _flags_to_state(instruction, "state", "waiting", delivered="delivered", carried="carried")
        for consent in r["consents"]:
            consent["ticket"] = consent["reading"]
            _flags_to_state(consent, "card", "unread", reading="reading", card_was_read="read")
        if r["waiting_for"]:
            r["due"] = r["waiting_since"]  # the Tick adds its wait to the statistics, which now count open ones too
        r["spending"] = {"total": {"unpriced_turns": 1}}  # it was not recorded, which is not the same as $0
        _taken(r, "salt", "tickets")  # tickets are random now
        r["plan"] = _taken(r, "ui_change", text="plan", version="plan_version", doubts="plan_doubts")
        for part, (names, renamed) in _PARTS.items():
            r[part] = _taken(r, *names.split(), **renamed)
        _derive_progress(r)

    def _ask(self, ask: Json) -> None:
        # The body and the lead could use the values of the post that they were a part of.
        posted = [post["message"]["values"] for post in ask["posts"] if post["whole"]]
        around = posted[-1] if posted else {}
        for name, message in {"body": ask["body"], "lead": around.get("lead")}.items():
            ask[name] = message and {"key": message["key"], "values": around | message["values"]}
        self._freeze(ask, "body", "lead")
        for post in ask["posts"]:
            post["head"] = {"key": "cards/ask_head.md", "values": post["message"]["values"]}
            self._freeze(post, "message", "head")
        _flags_to_state(ask, "age", "fresh", overdue="overdue", reminded="reminded")
        ask["about"] = {"type": _ABOUT[ask["kind"]], **ask["about"]} if ask["kind"] in _ABOUT else None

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
                holder[name] = self._render(Message(**holder[name]))

    def _render(self, message: Message) -> Message:
        try:
            return rendering.freeze(self._settings, message, self._templates)
        except jinja2.TemplateError:
            # The old release could not show it either. That must neither lose the words nor block the upgrade.
            return Message(message.key, {rendering.FROZEN: [msgspec.json.encode(message.values).decode()]})


def _derive_progress(r: Json) -> None:
    """What format 2 records about the work so far follows from the phase."""
    phase, summary, approvals, work, delivery = r["phase"], r["summary"], r["approvals"], r["work"], r["delivery"]
    is_building = phase in ("build", "check", "review", "fix", "push", "merge_request", "acceptance")
    if any(
        (each["kind"], each["version"]) == ("requirement", summary["version"]) for each in approvals["confirmations"]
    ):
        work["summary"] = summary["text"]
    work["plan"]["settled"] = is_building and summary["profile"] == "standard"
    if phase == "plan_approval":
        work["plan"]["shown"] = work["plan"]["text"]
    if is_building and phase != "acceptance" and work["built"] and not (phase == "fix" and approvals["shelved"]):
        work["news"] = [work["built"]]
    if any(ask["kind"] == "merge" for ask in filter(None, (*approvals["asks"], approvals["shelved"]))):
        delivery["acceptance"] = "accepted"

    changed = [
        each for each in delivery["checkouts"] if each["evidence"] and (each["pushed"] or each["evidence"]["commits"])
    ]
    revision = " ".join([str(summary["version"]), *(each["evidence"]["head"] for each in changed)])
    is_all_pushed = all(each["evidence"]["head"] == each["pushed"] for each in changed)
    is_as_delivered = is_all_pushed and (phase == "acceptance" or (phase == "fix" and approvals["shelved"]))
    if is_as_delivered:
        delivery["change"] = "none"
    # A commit that is not out yet is checked once more, since format 1 checked the worker's tree and not the commit.
    if is_as_delivered or phase == "merge_request":
        delivery |= {"checked": revision, "verified": revision, "reviewed": revision}
    elif phase == "push":
        delivery["reviewed"] = revision


def _alerts(state: Json) -> None:
    _rename(state, listeners="destinations")
    for destination in state["destinations"].values():
        _rename(destination, knows="sent", gathering_until="batch_until")
    for alert in state["alerts"].values():
        _rename(alert, sightings="occurrences", stirred="changed_at", turns="changes", looked_at="posts_read_at")
        _flags_to_state(alert, "ending", "cured", retired="retired")


def _tally(tally: Json) -> None:
    """Format 1 counted a turn with no price as free."""
    figures = tally["figures"]
    for kind in ("usage", "recovery_usage"):
        if f"{kind}.turns" in figures and not figures.get(f"{kind}.cost_usd"):
            figures[f"{kind}.unpriced_turns"] = figures[f"{kind}.turns"]


def _scheduler(schedule: Json) -> None:
    _rename(schedule, tickets="entries")
    for entry in schedule["entries"].values():
        _rename(entry, want="request")
        _rename(entry["request"], insists="force")


def _note(note: StoredNote) -> Entry | None:
    if note.key.startswith(("web port ", "slack/gap", "health:")):
        return None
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
    return note


def _rename(value: Json, /, **names: str) -> None:
    value |= _taken(value, **{new: old for old, new in names.items()})


def _taken(value: Json, /, *names: str, **renamed: str) -> Json:
    """Removes these fields and returns them, under their new names. One that is absent has its default."""
    return {new: value.pop(old) for new, old in (*zip(names, names, strict=True), *renamed.items()) if old in value}


def _flags_to_state(value: Json, name: str, default: str, /, **states: str) -> None:
    """The first flag that is set names the state."""
    value[name] = [*(state for flag, state in states.items() if value.pop(flag, None)), default][0]


def _changed(body: str, change: Callable[[Json], None]) -> str:
    value = msgspec.json.decode(body)
    change(value)
    return msgspec.json.encode(value).decode()
