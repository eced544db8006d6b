"""`reqbot configure`."""

import asyncio
import logging
import sys
from pathlib import Path

import click

from bot.app import hardening
from bot.app.configuring import auto, wizard
from bot.app.configuring.dialog import Dialog
from bot.app.errors import Mistake
from bot.app.logs import start_logging
from bot.cli.common import config_path, say
from bot.support.secrets import mask


class _Terminal(Dialog):
    def say(self, text: str) -> None:
        say(mask(text))

    def heading(self, text: str) -> None:
        say(f"\n{text}", bold=True)

    def ask(self, question: str, default: str = "", *, hidden: bool = False) -> str:
        is_typed = sys.stdin.isatty()
        answer: str = click.prompt(question, default, show_default=bool(default), hide_input=hidden and is_typed)
        if not is_typed:
            say()
        return answer.strip()

    def confirm(self, question: str, default: bool) -> bool:
        return click.confirm(question, default)


@click.command()
@click.option("--auto", "asks_nothing", is_flag=True, help="Choose the agents, and add the clone that you are in.")
def configure(asks_nothing: bool) -> None:
    """Write the configuration: agents, repositories, Slack, Feishu, GitLab and people.

    The file's comments and other keys stay, and the old file is kept beside it. No secret is saved.
    """
    hardening.refuse_agents()
    hardening.make_undumpable()
    start_logging(logging.ERROR)
    terminal = _Terminal()
    if asks_nothing:
        asyncio.run(auto.configure(config_path(), Path.cwd(), terminal.say))
        return
    try:
        wizard.configure(config_path(), Path.cwd(), terminal)
    except click.Abort:
        say()
        raise Mistake("stopped, and nothing was written; `reqbot configure --auto` asks no questions") from None
