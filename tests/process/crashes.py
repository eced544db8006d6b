"""The main job under seeded kills and faults. For a long run: python -m tests.process.crashes KILLS [FIRST_SEED]"""

import asyncio
import json
import random
import re
import sys
import tempfile
from collections import Counter
from functools import partial
from itertools import count

from tests.fakes import slack
from tests.process import invariants
from tests.process.harness import ROOT, World, until

PATIENCE = 1200
SLACK_METHODS = ["chat.postMessage"] * 4 + ["chat.update", "reactions.add", "conversations.replies"]


class Run:
    def __init__(self, world, seed, patience):
        self.world, self.dice, self.patience, self.faults = world, random.Random(seed), patience, Counter()

    async def play(self, number, in_parts):
        """A card, two wishes with a 好的 that is too early to count, and then the real one."""
        world, wishes = self.world, [f"WISH{number}a", self.dice.choice([f"WISH{number}b", "WISHplan"])]
        wishes[1] = "WISHparts" if in_parts else wishes[1]
        [card] = self.deliver(lambda: [world.card(f"加个导出 {number}")])
        await self.ask(card, [])
        words = [f"还要 {wishes[0]}", *self.dice.sample([f"另外 {wishes[1]}", "好的"], 2)]
        self.deliver(lambda: [world.reply(card, each) for each in words])
        ask = await self.ask(card, wishes)
        [consent] = self.deliver(lambda: [world.reply(card, "好的")])
        id = re.search(r"summary of (R\d+)", slack.shown(ask))[1]
        echo = await until(
            lambda: [each for each in world.slack.bot_posts(card) if "原话" in each["text"]], self.patience
        )
        if in_parts:
            await self.merge_parts(id)
        else:
            # The next ask is for acceptance, or says why the work has stopped.
            await until(lambda: self.asks(card)[-1]["ts"] > echo[0]["ts"], self.patience)
        return id, card, wishes, float(consent["ts"])

    def part_cards(self, title):
        posts = self.world.slack.bot_posts("C1")
        return [post for post in posts if post.get("thread_ts", post["ts"]) == post["ts"] and title in post["text"]]

    async def merge_parts(self, whole):
        """The second may start only after the merge of the first. A stop on the way is retried, as a person would."""
        world = self.world
        for number in (1, 2):
            [card] = await until(partial(self.part_cards, f"Part {number} of {whole}"), self.patience)
            answered = ""
            while True:
                await until(lambda card=card, ts=answered: self.asks(card)[-1]["ts"] > ts, self.patience)
                answered = self.asks(card)[-1]["ts"]
                if "验收" in str(slack.buttons(self.asks(card)[-1])):
                    break
                world.slack.reply(card, "ULIN", "*retry")
            drafts = [each for each in world.gitlab.requests() if each["title"].endswith(f" of {whole}")]
            assert len(drafts) == number
            [draft] = [each for each in drafts if each["title"].endswith(f"Part {number} of {whole}")]
            self.make_trouble()
            world.gitlab.edit("lin", draft, state="merged")

        async def is_done():
            return (await world.machines[0].row(whole))["phase"] == "done"

        await until(is_done, self.patience, every=1)

    def asks(self, card):
        return [post for post in self.world.slack.bot_posts(card) if slack.buttons(post)] or [{"ts": "", "text": ""}]

    async def ask(self, card, wishes):
        """The summary that holds the wishes. A post that only repeats its question may follow it."""
        self.make_trouble()

        def found():
            return [ask for ask in self.asks(card) if all(each in slack.shown(ask) for each in ["summary", *wishes])]

        return (await until(found, self.patience))[-1]

    def deliver(self, write):
        """What people write arrives out of order, and some of it twice."""
        workspace, first = self.world.slack, len(self.world.slack.envelopes)
        workspace.silent = True
        written = write()
        workspace.silent = False
        envelopes = workspace.envelopes[first:]
        envelopes += [each for each in envelopes if self.dice.random() < 0.5]
        self.faults["duplicate"] += len(envelopes) - len(written)
        self.faults["shuffled burst"] += len(written) > 1
        for envelope in self.dice.sample(envelopes, len(envelopes)):
            workspace.deliver(envelope.kind, envelope.payload)
        self.make_trouble()
        return written

    def make_trouble(self):
        world, dice = self.world, self.dice
        kind = dice.choice([429, 500, "lost answer", "lost answer", "Redis restart" if world.redis else 500])
        self.faults[str(kind)] += 1
        if kind == "Redis restart":
            world.redis.kill()
            world.redis.start()
        elif dice.random() < 0.75:
            world.slack.fail(dice.choice(SLACK_METHODS), "taken" if kind == "lost answer" else kind)
        else:
            world.gitlab.fail("POST", "merge_requests$", "dropped" if kind == "lost answer" else kind)


async def crash_run(folder, store, seed, chance, cards, wholes=0, patience=PATIENCE):
    """Counts each fault, each place of a kill and each ending. Of the cards, `wholes` have parts."""
    async with World(folder, store, recovery={"retry_after": ["200ms", "1s", "30s"]}) as world:
        bot, run, notes = world.machine(), Run(world, seed, patience), world.folder / "sabotage.jsonl"
        bot.command = [sys.executable, "-m", "tests.process.saboteur", str(seed), str(chance), str(notes)]
        bot.env["PYTHONPATH"] = str(ROOT)
        await bot.start(patience)
        played = await asyncio.gather(*(run.play(number, number < wholes) for number in range(cards)))
        await bot.kill()
        logs, rows = await asyncio.gather(invariants.stored_logs(bot), bot.rows())

        invariants.assert_nothing_is_doubled(world)
        invariants.assert_no_two_agents_met(world)
        assert len(rows) == cards + 2 * wholes
        assert len(run.part_cards("Part ")) == 2 * wholes
        assert not logs["set-aside"]
        assert bot.log.count("exited by itself") <= bot.log.count("cannot reach Redis") + bot.log.count("Redis at")
        for id, card, wishes, consented_at in played:
            invariants.assert_each_reply_is_stored_once(world, card, logs[f"thread/{id}"])
            assert_only_the_last_consent_confirmed(logs[f"journal/{id}"], wishes, consented_at)
            row = next(row for row in rows if row["id"] == id)
            if "WISHparts" in wishes:
                assert [each["phase"] for each in rows if each["parent"] == id] == ["done", "done"]
                run.faults["ended with its parts merged"] += 1
                continue
            assert row["stop_kind"]
            assert len(row["merge_requests"]) == (row["stop_kind"] == "acceptance")
            run.faults[f"ended at {row['stop_kind']}"] += 1
        assert len(world.gitlab.requests()) >= run.faults["ended at acceptance"]
        for note in map(json.loads, notes.read_text().splitlines()):
            run.faults.update(filter(None, [note.get("fault")]))
            run.faults.update([f"kill {note['where']}"] if note.get("fault") == "kill" else [])
        return run.faults


def assert_only_the_last_consent_confirmed(journal, wishes, consented_at):
    [confirmation] = [entry["detail"]["confirmation"] for entry in journal if entry["kind"] == "confirmation"]
    summaries = [entry["detail"]["summary"] for entry in journal if entry["kind"] == "summary"]
    confirmed = next(each for each in summaries if each["version"] == confirmation["version"])
    assert confirmation["at"] == consented_at
    assert all(wish in confirmed["text"] for wish in wishes)


def main(kills, first_seed=1):
    total = Counter()
    for seed in count(first_seed):
        # On each store, one run in four dies at every boundary.
        store, (chance, cards) = ("sqlite", "redis")[seed % 2], (1, 1) if seed % 8 in (1, 2) else (0.2, 3)
        folder = tempfile.mkdtemp(prefix=f"reqbot-crashes-{seed}-")
        print(f"seed {seed} on {store}, in {folder}", flush=True)
        total += asyncio.run(crash_run(folder, store, seed, chance, cards, wholes=int(cards > 1 or seed % 16 > 8)))
        total["runs"] += 1
        print(total["kill"], "kills so far", flush=True)
        if total["kill"] >= kills:
            break
    print(*(f"{times:6} {name}" for name, times in sorted(total.items())), sep="\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
