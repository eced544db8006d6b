"""Many requirements on the fake clock, with every kind of fault and restarts mixed in.

`python -m tests.stories.simulation` runs a thousand and prints the figures of docs/stats.md.
"""

import random
import re
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import structlog

from bot.app import queries
from bot.model import tags
from bot.model.durations import HOUR, MINUTE
from bot.model.order import OrderFile
from bot.model.overview import NEEDED_STOPS
from bot.rules.requirement.agents.slots import SHARED_QUOTA
from tests.fakes.agents import Act
from tests.stories.story import Story, agent

FAULT_RATES = {
    "agent_error": 0.03,
    "invalid_result": 0.03,
    "transient": 0.04,
    "slow": 0.02,
    "vanishes": 0.02,
    "partial": 0.02,
    "context": 0.01,
    "quota": 0.005,
    "login": 0.002,
}
"""For each turn."""
REPEATS = 0.3
"""The chance that a step's next turn has the same fault again."""
DELIVERY_FAULT_RATE = 0.05
_ERRORS = {
    "agent_error": "Segmentation fault",
    "transient": "API Error: 529 Overloaded",
    "context": "Prompt is too long",
    "quota": "You've hit your usage limit.",
    "login": "Not logged in · Please run /login",
}
_AT_ONCE = 25
MOST_OF_EACH = {
    "remind": 1,
    "redo": 1,
    "fallback": 1,
    "extend_timeout": 1,
    "retry": 2,
    "auto_resume": 2,
    "quota_wait": 2,
}
MOST_OF_EACH["continuation"] = 2 + 1 + 3  # for a full context, a partial result and vanished workers


class NoFiles:
    """Order files have stories of their own, and would take most of the time here."""

    def __init__(self, bot):
        pass

    async def sync(self, order, brief):
        return OrderFile(order.key, f"{order.key}.md")

    async def read(self, order):
        return OrderFile(order.key, f"{order.key}.md")


class Simulation:
    def __init__(self, story, seed):
        self.story, self.random, self._last_fault = story, random.Random(seed), {}
        story.orders, story.agents.improvise = NoFiles, self._improvise
        story.restart()

    def run(self, requirements):
        """People confirm what they are asked to, and nobody helps a step that has stopped."""
        story, answered = self.story, set()
        for first in range(0, requirements, _AT_ONCE):
            for _ in range(min(_AT_ONCE, requirements - first)):
                story.open()
                for faults in (story.vcs.next["push"], story.forge.next["open"]):
                    if self.random.random() < DELIVERY_FAULT_RATE:
                        faults += [ConnectionError("HTTP 502")] * self.random.choice([1, 2, 3, 30])
            for _ in range(200):
                story.wait(HOUR)
                if self.random.random() < 0.2:
                    story.kill()
                    story.wait(self.random.choice([0, 5 * MINUTE]))
                    story.start()
                batch = story.run(queries.overviews(story.store, offset=first))
                asked = [each for each in batch if each.stop_kind in ("requirement", "plan")]
                for each in asked:
                    assert (each.id, each.ask_serial) not in answered, f"{each.id} did not take a yes"
                    answered.add((each.id, each.ask_serial))
                    story.say(each.card, "好的")
                if not asked and all(each.stop_kind not in (None, "login", "timeout") for each in batch):
                    break
        return story.run(queries.overviews(story.store, tags.ALL))

    def _improvise(self, turn):
        chance, takes = self.random.random, self.random.uniform(1, 10) * MINUTE
        step = turn.requirement, turn.step
        fault = self._last_fault.get(step) if chance() < REPEATS else None
        weights = [*FAULT_RATES.values(), 1 - sum(FAULT_RATES.values())]
        fault = self._last_fault[step] = fault or self.random.choices([*FAULT_RATES, None], weights)[0]
        if fault in _ERRORS:
            return Act(
                error=_ERRORS[fault], takes=takes, reset_at=self.story.now() + HOUR if fault == "quota" else None
            )
        if fault == "slow":
            takes = self.random.uniform(1, 2.2) * self.story.bot.settings.recovery.time_limit(turn.step)
        if turn.step == "clarify":
            result = {"profile": self.random.choice(["quick", "standard"]), "ui_change": chance() < 0.3}
        else:
            result = {"status": "partial"} if fault == "partial" else {"verdict": "revise"} if chance() < 0.2 else {}
        if fault == "vanishes":
            return Act(vanishes=True, takes=takes)
        return Act(result=result, raw="{" if fault == "invalid_result" else None, takes=takes)


def steps_of(story, id):
    """For each step in turn: how many turns it took, and its recoveries."""
    steps = [Counter()]
    for entry in story.entries(id):
        if entry.kind == "phase":
            steps.append(Counter())
        elif entry.kind == "turn":
            steps[-1]["turns"] += 1
        elif entry.kind == "recovery" and entry.detail["step"] not in ("push", "merge_request"):
            # Waiting for a reset that is known already takes no rung and no turn.
            steps[-1][entry.detail["kind"]] += entry.detail["detail"] != SHARED_QUOTA
        elif entry.kind == "stop" and entry.detail["kind"] == "login":
            steps[-1]["login"] += 1
    return steps


def check(story, overviews):
    """Each ends in a draft or a named stop, was told so, and used no more turns than the ladder allows."""
    last_posts = {post.card: post for post in story.chat.posts if post.purpose != "status"}
    drafts = Counter(draft.requirement for draft in story.drafts())
    for each in overviews:
        assert drafts[each.id] == (each.stop_kind == "acceptance")
        assert each.stop_kind not in (None, "requirement", "plan", "login")
        assert re.search(r"验收|\*retry", last_posts[each.card].text), f"{each.id} was left silent"
        for step in steps_of(story, each.id):
            assert all(step[kind] <= most for kind, most in MOST_OF_EACH.items())
            # While an agent is logged out, a turn is the only way to learn that it is back.
            assert step["login"] or step["turns"] <= 1 + sum(step[kind] for kind in MOST_OF_EACH)


def settings(self_heal):
    agents = {"builder": agent("one"), "reviewer": agent("two"), "fallback": agent("three")}
    return {"agents": agents, "max_running": 10, "recovery": {"self_heal": self_heal}}


def needless_stops(story):
    figures = story.run(queries.figures(story.store))
    stops = Counter({name.removeprefix("stop."): int(count) for name, count in figures.items() if "stop." in name})
    return Counter({kind: count for kind, count in stops.items() if kind not in NEEDED_STOPS})


def measure(self_heal, requirements=1000):
    with tempfile.TemporaryDirectory() as folder, structlog.testing.capture_logs():
        story = Story(Path(folder), **settings(self_heal))
        overviews = Simulation(story, seed=1).run(requirements)
        check(story, overviews)
        stops, drafts = needless_stops(story), sum(bool(each.merge_requests) for each in overviews)
        story.close()
    return f"self_heal={self_heal}: {drafts} drafts, {stops.total() / requirements:.3f} extra stops each, {dict(stops)}"


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        print(*pool.map(measure, (True, False)), sep="\n")
