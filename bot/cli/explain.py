"""`reqbot explain`: how the bot reads a reply or an agent's error."""

import json
import os
import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
# A reply may well begin with a dash.
TAKES_ANY_TEXT = {"ignore_unknown_options": True}
WORD_LISTS = ("consent", "deference", "harmless")


@click.group()
def explain() -> None:
    """Show how a reply or an agent's error is read."""


@explain.command(context_settings=TAKES_ANY_TEXT)
@click.argument("text", required=False)
@json_option
@click.pass_obj
def reply(config: Path | None, text: str | None, as_json: bool) -> None:
    """Say whether TEXT is a command, consent, an aside or feedback, and why.

    Without TEXT, read one JSON string a line from standard input. The team's own [words] count if there are settings.
    """
    from bot.text.replies import TeamWords, read_reply

    team = TeamWords(**_team_words(config))
    for each in _texts(text):
        reading = read_reply(each, team)
        fields = {"kind": reading.kind, "reason": reading.reason}
        click.echo(json.dumps(fields) if as_json else f"{reading.kind}: {reading.reason}")


@explain.command(context_settings=TAKES_ANY_TEXT)
@click.argument("text", required=False)
@json_option
@click.option("--now", metavar="ISO", help="When the error was seen. Default: now.")
def error(text: str | None, as_json: bool, now: str | None) -> None:
    """Say what kind of agent error TEXT is, and when a quota resets.

    Without TEXT, read one JSON string a line from standard input.
    """
    from tzlocal import get_localzone

    from bot.text.errors import read_error

    zone = get_localzone()
    try:
        moment = datetime.now(zone) if now is None else datetime.fromisoformat(now)
    except ValueError:
        raise click.ClickException(f"--now {now!r} is not an ISO time; write it like 2026-06-10T09:30+08:00") from None
    moment = moment.replace(tzinfo=moment.tzinfo or zone)
    for each in _texts(text):
        reading = read_error(each, moment, zone)
        reset_at = reading.reset_at.isoformat() if reading.reset_at else None
        if as_json:
            click.echo(json.dumps({"kind": reading.kind, "reset_at": reset_at}))
        else:
            click.echo(f"{reading.kind}: resets at {reset_at}" if reset_at else reading.kind)


def _team_words(given: Path | None) -> dict[str, tuple[str, ...]]:
    from bot.app import config_file

    path = config_file.locate(given)
    if given is None and not os.access(path, os.F_OK):  # Path.exists raises in a folder that may not be entered
        return {}
    words = config_file.parse(config_file.read_text(path), path).get("words", {})
    if not isinstance(words, dict) or not all(
        name in WORD_LISTS and isinstance(entries, list) and all(isinstance(entry, str) for entry in entries)
        for name, entries in words.items()
    ):
        raise click.ClickException(f'{path}: [words] takes {", ".join(WORD_LISTS)}, each a list like ["发车"]')
    return {name: tuple(entries) for name, entries in words.items()}


def _texts(text: str | None) -> Iterator[str]:
    if text is not None:
        yield text
        return
    # As bytes, JSON is read as UTF-8 whatever the locale, with or without a byte order mark.
    for number, line in enumerate(sys.stdin.buffer, 1):
        if not line.strip():
            continue
        try:
            value = json.loads(line)
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, str):
            raise click.ClickException(f'line {number} is not a JSON string in UTF-8; quote each text, like "LGTM"')
        yield value
