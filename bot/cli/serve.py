"""`reqbot serve`."""

import asyncio
import os
import signal

import click

from bot.app import hardening
from bot.app.errors import Mistake
from bot.app.logs import start_logging
from bot.app.serving import serving
from bot.app.settings import load
from bot.cli.common import config_path, synchronous
from bot.ports.errors import Refused

_STOPS_WITHIN = 5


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

    def stop() -> None:
        serving_task.cancel()
        loop.call_later(_STOPS_WITHIN, _leave)

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop)
    try:
        async with serving(load(config_path())):
            await asyncio.Future()
    except* Refused as refusals:
        raise Mistake(str(refusals.exceptions[0])) from None
    except* asyncio.CancelledError:
        _leave()


def _leave() -> None:
    """At once: Python would wait for a thread whose call to a service hangs. All that matters is stored."""
    click.echo("Stopped. Workers keep running, and the next start finds them again.", err=True)
    os._exit(0)
