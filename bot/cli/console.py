"""`reqbot console`."""

import click

from bot.app import acts, hardening, machine, plugins
from bot.app.errors import Mistake
from bot.app.serving import assembled
from bot.app.settings import load
from bot.cli.common import config_path, say, synchronous


@click.command()
@synchronous
async def console() -> None:
    """Print a link that logs you in to the web console as the operator. It works once, within ten minutes."""
    hardening.refuse_agents()
    settings = load(config_path())
    if "web" not in settings.sections:
        raise Mistake(f"the console is off; add a line [web] to {settings.file}, and restart `reqbot serve`")
    async with assembled(settings, [plugins.manifests()["web"]]) as bot:
        assert bot.console
        say(await bot.console.login_link(acts.operator()))
    if not machine.is_serving(settings.data_dir):
        say("`reqbot serve` is not running on this machine; start it, then open the link.", err=True)
