"""`reqbot serve`."""

import asyncio
import signal

import click

from bot.app import hardening
from bot.app.logs import start_logging
from bot.app.serving import serving
from bot.app.settings import load
from bot.cli.common import config_path, synchronous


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
    for stop in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(stop, serving_task.cancel)
    try:
        async with serving(load(config_path())):
            await asyncio.Future()
    except asyncio.CancelledError:
        click.echo("Stopped. Workers keep running, and the next start finds them again.", err=True)
