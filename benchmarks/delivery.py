"""The bot's own share of the time from a card to its draft."""

import asyncio
import statistics
import subprocess
import time
from pathlib import Path

from benchmarks.bench import Bench, Sizes, bench, figure
from tests.fakes.repos import git


async def card_to_draft(store: str, sizes: Sizes) -> None:
    for files in (20, sizes.files):
        async with bench(store) as b:
            _grow(b.world.repo.origin, files)
            await b.start()
            await _own_share(b)  # the first card also fetches the repository
            shares, checkouts = [], []
            for number in range(5):
                shares.append(await _own_share(b))
                began = time.perf_counter()
                git(b.world.folder, "clone", "-q", "--shared", b.world.repo.origin, f"plain-{number}")
                checkouts.append(time.perf_counter() - began)
        what = f"Card to draft, {files:,} files"
        figure(store, what, statistics.median(shares), "s", statistics.median(checkouts), "one plain checkout")


async def _own_share(b: Bench) -> float:
    """Without the time that the agents ran."""
    began = time.time()
    await b.world.confirm(card := b.world.card())
    await b.world.draft_on(card)
    took = time.time() - began
    turns = zip(b.agent_times("starts"), b.agent_times("ends"), strict=True)
    await asyncio.sleep(1)
    return took - sum(end - start for start, end in turns if start > began)


def _grow(origin: Path, files: int) -> None:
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
