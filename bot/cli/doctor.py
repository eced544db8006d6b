"""`reqbot doctor`."""

import logging
from contextlib import aclosing

import click

from bot.app import hardening
from bot.app.doctor import examine
from bot.app.logs import start_logging
from bot.cli.common import config_path, say, synchronous
from bot.ports.plugin import Finding
from bot.support.secrets import mask

_INDENT = " " * 7


@click.command()
@synchronous
async def doctor() -> None:
    """Check every configured part, and say how to mend each fault.

    It runs each repository's setup and check on a throwaway checkout, pushes and posts nothing, and exits with 1 on a
    fault.
    """
    hardening.make_undumpable()
    start_logging(logging.ERROR)
    faults = warnings = 0
    async with aclosing(examine(config_path(), _waiting)) as findings:
        async for finding in findings:
            _print(finding)
            faults, warnings = faults + (not finding.ok), warnings + (finding.ok and finding.warning)
    say(f"\n{_counted(faults, 'fault')}, {_counted(warnings, 'warning')}.", bold=True)
    if faults:
        raise click.exceptions.Exit(1)


def _waiting(parts: list[str]) -> None:
    say(f"{_INDENT}still checking {', '.join(parts)}…", dim=True, err=True)


def _print(finding: Finding) -> None:
    mark, colour = ("FAULT", "red") if not finding.ok else ("warn", "yellow") if finding.warning else ("ok", "green")
    say(mark.ljust(len(_INDENT)), fg=colour, nl=False)
    lines = f"{finding.subject}: {finding.text}" + (f"\ncure: {finding.cure}" if finding.cure else "")
    say(mask(lines).replace("\n", f"\n{_INDENT}"))


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
