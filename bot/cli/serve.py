"""`reqbot serve`."""

import asyncio
import os
import signal
from contextlib import suppress

import click

from bot.app import hardening
from bot.app.logs import start_logging
from bot.app.serving import serving
from bot.app.settings import load
from bot.cli.common import config_path, synchronous
from bot.engine.host import Bot

_STOPS_WITHIN = 4.5
_STORE_CLOSES_WITHIN = 0.5


@click.command()
@synchronous
async def serve() -> None:
    """Run the bot until it is stopped.

    Workers keep running when it stops, and the next start finds them again. Set REQBOT_DEBUG=1 for traces.
    """
    hardening.refuse_agents()
    start_logging()
    serving_task = asyncio.current_task()
    assert serving_task
    loop = asyncio.get_running_loop()
    stopping: list[asyncio.Task[None]] = []
    bot: Bot | None = None

    async def leave_if_stuck() -> None:
        await asyncio.sleep(_STOPS_WITHIN)
        with suppress(Exception):
            async with asyncio.timeout(_STORE_CLOSES_WITHIN):
                if bot:
                    await bot.store.close()  # otherwise SQLite's last commits would be in its journal alone
        _leave()

    def stop() -> None:
        serving_task.cancel()
        stopping.append(loop.create_task(leave_if_stuck()))

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop)
    try:
        async with serving(load(config_path())) as bot:
            await asyncio.Future()
    except asyncio.CancelledError:
        _leave()


def _leave() -> None:
    """At once: Python would wait for a thread whose call to a service hangs. All that matters is stored."""
    click.echo("Stopped. Workers keep running, and the next start finds them again.", err=True)
    os._exit(0)
