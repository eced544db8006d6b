"""How long the command line keeps a person waiting."""

import asyncio
import subprocess
import sys
from functools import partial

from benchmarks.bench import Sizes, bench, figure, median_ms


async def command_line(store: str, sizes: Sizes) -> None:
    times = max(sizes.samples // 30, 1)
    async with bench(store) as b:
        await b.start()
        await b.finish_one()
        await b.bot.stop()
        bare = await median_ms(partial(asyncio.to_thread, subprocess.run, [sys.executable, "-c", "pass"]), times)
        commands = [["list"]] + ([["--help"], ["explain", "reply", "好的，开始吧"]] if store == "sqlite" else [])
        for arguments in commands:
            took = await median_ms(partial(b.bot.cli, *arguments), times)
            figure(store, f"`reqbot {arguments[0]}`", took, "ms", bare, "bare Python")
        if store == "sqlite":
            folder, took = b.bot.data_dir / "orders" / "shop", {}
            model = next(folder.glob("T0001*")).read_text()
            for count in (200, 2000):
                for number in range(3, count + 1):
                    id = f"T{number:04}"
                    (folder / f"{id}-copy.md").write_text(model.replace("T0001", id).replace("R1", f"R{number}"))
                took[count] = await median_ms(partial(b.bot.cli, "orders", str(folder)), min(times, 3))
            figure(store, "`reqbot orders`, 2,000 files", took[2000], "ms", took[200], "with 200")
