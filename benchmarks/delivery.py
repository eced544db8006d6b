"""The bot's own share of the time from a card to its draft."""

import asyncio
import statistics
import subprocess
import time
from pathlib import Path

from benchmarks.bench import Bench, Sizes, bench, figure
from tests.fakes.repos import git

_CHECKOUT_SECONDS = 4
"""Enough for what the bot prepares or tidies up in the background."""


async def card_to_draft(store: str, sizes: Sizes) -> None:
    for files in (20, sizes.files):
        async with bench(store) as b:
            grow(b.world.repo.origin, files)
            b.bot.settings["repos"][0]["check"] = ["true"]
            await b.start()
            await _play(b)  # the first card also fetches the repository
            played, checkouts = [], []
            for number in range(5):
                played.append(await _play(b))
                began = time.perf_counter()
                git(b.world.folder, "clone", "-q", "--shared", b.world.repo.origin, f"plain-{number}")
                checkouts.append(time.perf_counter() - began)
        for what in ("Card to its conversation", "Card to draft"):
            took = statistics.median(each[what] for each in played)
            figure(store, f"{what}, {files:,} files", took, "s", statistics.median(checkouts), "one plain checkout")


async def yes_to_worker(store: str, sizes: Sizes) -> None:
    async with bench(store) as b:
        grow(b.world.repo.origin, sizes.files)
        b.bot.settings["repos"][0]["setup"] = ["sleep", str(sizes.setup_seconds)]
        await b.start()
        for target in ("unmoved", "moved"):
            took = []
            for _ in range(3):
                await b.world.ask_on(card := b.world.card())
                await asyncio.sleep(sizes.setup_seconds + _CHECKOUT_SECONDS)
                if target == "moved":
                    b.world.repo.push({"CHANGES": str(time.time())})
                turns, began = len(b.agent_times("starts")), time.time()
                b.world.reply(card, "好的")
                await b.world.draft_on(card, timeout=300)
                took.append(b.agent_times("starts")[turns] - began)
            what = f"Yes to worker, {sizes.files:,} files, target {target}"
            figure(store, what, statistics.median(took), "s", sizes.setup_seconds, "`setup`")


async def _play(b: Bench) -> dict[str, float]:
    """The yes comes at once, and the time that the agents ran is left out."""
    began = time.time()
    await b.world.confirm(card := b.world.card())
    await b.world.draft_on(card)
    took = time.time() - began
    turns = [
        (start, end) for start, end in zip(b.agent_times("starts"), b.agent_times("ends"), strict=True) if start > began
    ]
    await asyncio.sleep(_CHECKOUT_SECONDS)
    agents = sum(end - start for start, end in turns)
    return {"Card to its conversation": turns[0][0] - began, "Card to draft": took - agents}


def grow(origin: Path, files: int) -> None:
    lines = [
        "commit refs/heads/main",
        "committer A <a@example.com> 0 +0000",
        "data 4",
        "Grow",
        "from refs/heads/main^0",
    ]
    for number in range(files):
        content = f"VALUE = {number}"
        lines += [f"M 644 inline src/{number // 200}/module_{number}.py", f"data {len(content)}", content]
    subprocess.run(["git", "-C", origin, "fast-import", "--quiet"], input="\n".join(lines).encode(), check=True)
