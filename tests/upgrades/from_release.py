"""Upgrades from a real earlier build: python -m tests.upgrades.from_release PATH/TO/ITS/reqbot

On each store, that build takes a requirement to every phase, and is left with workers running and effects waiting.
This build then finishes them all, with the old buttons.
"""

import asyncio
import re
import sys
import tempfile

from tests.fakes import slack
from tests.process import invariants
from tests.process.harness import REQBOT, World, until

REVISE = {"status": "done", "summary": "Something is missing.", "verdict": "revise"}
UI_PLAN = {"status": "done", "summary": "A new button.", "ui_change": True}


class Run:
    def __init__(self, world, release):
        self.world, self.cards, self.gate = world, {}, world.folder / "hold-check"
        check = ["sh", "-c", f"while test -e {self.gate}; do sleep 0.1; done"]
        self.bot = world.machine()
        self.bot.settings["repos"][0]["check"] = check
        self.bot.program = self.bot.command = [release]

    async def reaches(self, id, phase, stop=None):
        async def is_there():
            row = await self.bot.row(id)
            return row and row["phase"] == phase and stop in (None, row["stop_kind"])

        try:
            await until(is_there, 30)
        except TimeoutError:
            raise AssertionError(f"not in {phase}: {await self.bot.row(id)}") from None

    async def open(self, text="加个导出"):
        id = f"R{len(self.cards) + 1}"
        self.cards[id] = card = self.world.card(f"{text} {id}")
        await until(lambda: self.world.agent.turns("clarify", id))
        return id, card

    async def take_to(self, phase, text="加个导出", stop=None):
        id, card = await self.open(text)
        await self.world.confirm(card)
        await self.reaches(id, phase, stop)
        return id, card

    async def leave_running(self, step, text="加个导出"):
        self.world.agent.hold(step)
        id, _ = await self.take_to(step, text)
        await until(lambda: self.world.agent.turns(step, id))
        return id

    async def with_the_old_build(self):
        """From the last phase to the first, since what holds one requirement would hold those behind it too."""
        world, agent = self.world, self.world.agent
        await self.bot.start()
        await self.take_to("acceptance")
        world.gitlab.edit("lin", world.gitlab.requests()[0], state="merged")
        await self.reaches("R1", "done")
        await self.take_to("acceptance")
        world.gitlab.fail("POST", "merge_requests$", 500, times=1000)
        await self.take_to("merge_request")
        world.repo.origin.joinpath("hooks").mkdir(exist_ok=True)
        (hook := world.repo.origin / "hooks/pre-receive").write_text("#!/bin/sh\nexec sleep 20\n")
        hook.chmod(0o755)
        await self.take_to("push")
        agent.will("review", REVISE)
        await self.leave_running("fix")
        await self.leave_running("review")
        self.gate.touch()
        await self.take_to("check")
        await self.leave_running("build")
        paused = await self.leave_running("build")
        world.reply(self.cards[paused], "*pause")
        await self.reaches(paused, "build", "paused")
        agent.will("plan", UI_PLAN)
        await self.take_to("plan_approval", "WISHplan")
        agent.will("plan_review", REVISE)
        for step in ("plan_revise", "plan_review", "plan"):
            await self.leave_running(step, "WISHplan")
        agent.will("clarify", {"reply": "It is on the statements page."})
        await self.reaches((await self.open())[0], "answered")
        id, card = await self.open()
        await world.ask_on(card)
        world.reply(card, "*cancel")
        await self.reaches(id, "cancelled")
        await world.ask_on((await self.open())[1])
        world.slack.fail("chat.postMessage", 500, times=10_000)
        await self.reaches((await self.open())[0], "clarify", "requirement")
        agent.hold("clarify")
        await self.open()

    def buttons(self, card):
        return [post for post in self.world.slack.bot_posts(card) if slack.buttons(post)]

    async def with_this_build(self):
        world, old = self.world, self.bot
        before = {row["id"]: row for row in await old.rows()}
        print("  left in", " ".join(row["phase"] for row in before.values()), flush=True)
        old_buttons = {id: self.buttons(card)[-1:] for id, card in self.cards.items()}
        old.program = REQBOT
        assert "restart `reqbot serve`" in (await old.cli("list", check=False)).stderr
        if world.redis:
            other = await world.machine("other", repos=[world.repo.settings(name="other")]).start()
            await until(lambda: not old.is_running)
            await other.stop()
        else:
            await old.stop()
        old.command = REQBOT
        world.slack.mend()
        world.gitlab._faults.clear()
        world.repo.accept_pushes()
        self.gate.unlink()
        await until(lambda: not world.slack.sockets)
        await old.start()
        await until(lambda: world.slack.sockets)  # Slack keeps no click for later
        for held in list(world.agent.folder.glob("hold-*")):
            held.unlink()
        for id, row in before.items():
            if row["stop_kind"] == "paused":
                world.reply(self.cards[id], "*resume")
            elif row["phase"] in ("clarify", "plan_approval", "acceptance"):
                world.slack.click(*(old_buttons[id] or [await world.ask_on(self.cards[id])]), "UMEI")
        for id, row in before.items():
            settled = row["phase"] in ("done", "cancelled", "answered")
            await self.reaches(id, row["phase"] if settled else "acceptance")
            if not settled:
                await world.draft_on(self.cards[id])
        logs = await invariants.stored_logs(old)
        assert not logs["set-aside"], logs["set-aside"]
        assert [each for each in logs["journal/R2"] if each["kind"] == "confirmation"][1:], "the old button accepted"
        assert not re.search("Traceback|Undefined", old.log), old.log
        invariants.assert_nothing_is_doubled(world)
        invariants.assert_no_two_agents_met(world)
        steps = [(turn["requirement"], turn["step"]) for turn in world.agent.turns()]
        print(
            f"  {len(before)} requirements, {len(world.gitlab.requests())} drafts; repeated:",
            invariants.repeated(steps),
        )


async def main(release):
    for store in ("sqlite", "redis"):
        print(store, flush=True)
        with tempfile.TemporaryDirectory(prefix="reqbot-upgrade-") as folder:
            async with World(folder, store, max_running=20, sandbox=False) as world:
                run = Run(world, release)
                await run.with_the_old_build()
                await run.with_this_build()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
