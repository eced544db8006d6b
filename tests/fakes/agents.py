"""Scripted agents in memory, behind the Runtime port. They outlive the bot, as real ones do."""

import asyncio
import json
import re
from collections import defaultdict
from dataclasses import dataclass, field

from bot.model.agents import TurnExit, Usage


@dataclass
class Act:
    """What one turn does. By default it behaves well, at once."""

    result: dict = field(default_factory=dict)
    raw: str | None = None
    error: str = ""
    reset_at: float | None = None
    vanishes: bool = False
    commits: bool | None = None
    report: str = ""
    """Written to the order as the turn starts."""
    takes: float = 0
    held: bool = False
    """It runs until the story calls `end`."""


def answers(**result):
    return Act(result=result)


class Turn:
    def __init__(self, agents, ref, briefing, act, number):
        self._agents, self.ref, self.briefing, self.act, self._number = agents, ref, briefing, act, number
        self.step, self.role, self.prompt, self.at = ref.step, ref.role, briefing.prompt, agents.now()
        self.brief = briefing.order.read_text() if briefing.order and briefing.order.exists() else ""
        self.exit, self.request, self.answers = None, None, []
        self.changed = asyncio.Event()

    @property
    def running(self):
        return self.exit is None

    def write_report(self, text):
        with self.briefing.order.open("a") as order:
            order.write(f"\n{text}\n")

    def commit(self, *files):
        self._agents.vcs.commit(self.ref.requirement, files or [f"{self.step}-{self._number}.txt"])

    def ask(self, request):
        self.request = request
        self.changed.set()

    def end(self, act=None):
        if not self.running:
            return
        act = act or self.act
        is_cut_off = bool(act.error or act.vanishes)
        if act.commits or (act.commits is None and self.step in ("build", "fix") and not is_cut_off):
            self.commit()
        if not is_cut_off or act.result:
            text = json.dumps(self._well_behaved() | act.result) if act.raw is None else act.raw
            self.briefing.result.write_text(text)
        how = "vanished" if act.vanishes else "error" if act.error else "finished"
        self.close(TurnExit(how, act.error, act.reset_at, Usage(100, 10, 0.01)))

    def close(self, exit):
        self.exit, self.request = exit, None
        self.changed.set()

    def _well_behaved(self):
        if self.step == "clarify":
            is_first = "Summary, version" not in self.prompt
            return {"summary": "SUMMARY-1", "profile": "quick"} if is_first else {"reply": f"REPLY-{self._number}"}
        order = self.briefing.order.read_text() if self.briefing.order.exists() else ""
        result = {"status": "done", "summary": f"{self.step.upper()}-NOTES"}
        result["addenda_read"] = len(re.findall(r"(?m)^## 塔台補充（執行中 #\d", order))
        return result | ({"verdict": "approve"} if self.step.endswith("review") else {})


class FakeAgents:
    def __init__(self, now, vcs):
        self.now, self.vcs = now, vcs
        self.script = defaultdict(list)
        """By step, the acts of its next turns."""
        self.improvise = lambda ref: Act()
        self.turns, self.released, self.faults = {}, set(), []
        self._latest, self._counts = {}, defaultdict(int)
        self.down = False

    async def start(self, turn, briefing):
        self._require_up()
        if turn.id in self.turns:
            return
        lane = turn.requirement, str(turn.agent) if turn.requirement == "trial" else turn.step == "clarify"
        if lane in self._latest and self._latest[lane].running:
            self.faults.append(f"two agents at once on {lane}")
        if turn.agent_id in self.released:
            self.faults.append(f"a turn for the released agent {turn.agent_id}")
        script = self.script["trial" if turn.requirement == "trial" else turn.step]
        act = script.pop(0) if script else self.improvise(turn)
        self._counts[turn.step] += 1
        started = self.turns[turn.id] = self._latest[lane] = Turn(self, turn, briefing, act, self._counts[turn.step])
        if act.report:
            started.write_report(act.report)
        if not act.held:
            asyncio.get_running_loop().call_later(act.takes, started.end)

    async def is_running(self, turn):
        self._require_up()
        return self.turns[turn.id].running

    async def wait(self, turn, asked):
        running, told = self.turns[turn.id], None
        while running.running:
            running.changed.clear()
            if running.request != told:
                await asked(told := running.request)
            else:
                await running.changed.wait()
        return running.exit

    async def answer(self, turn, request, allow, text):
        running = self.turns[turn.id]
        if running.request and running.request.id == request:
            running.answers.append((allow, text))
            running.ask(None)

    async def stop(self, turn):
        self._require_up()
        if turn.id in self.turns and self.turns[turn.id].running:
            self.turns[turn.id].close(TurnExit("cancelled"))

    async def release(self, turn):
        self.released.add(turn.agent_id)

    async def output(self, turn):
        return ""

    async def providers(self):
        return []

    def _require_up(self):
        if self.down:
            raise ConnectionError("connection refused")
