"""A card's messages in a terminal."""

import re

from bot.cli.common import say
from bot.model.cards import Message
from bot.model.requirement import Line
from bot.model.settings import Settings
from bot.support.rendering import render
from bot.support.secrets import mask

_MARKS = re.compile(r"\\([!-/:-@\[-`{-~])|\*\*|<(https?://[^\s>]+)>")


def plain(settings: Settings, words: Message) -> str:
    """Markdown reads well enough as it is, without its escapes and bold marks."""
    return _MARKS.sub(lambda found: found[1] or found[2] or "", render(settings, words))


def print_line(settings: Settings, line: Line) -> None:
    say(line.author.name if line.author else "reqbot", fg="green" if line.author else "cyan", bold=True)
    say((plain(settings, line.message) if line.message else mask(line.text)) + "\n")
