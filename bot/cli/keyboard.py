"""Replies from standard input, read without ever blocking the loop."""

import os
import select
import sys

import click

from bot.model.limits import REPLY_CHARACTERS
from bot.model.requirement import Requirement

_LONGEST = 4 * REPLY_CHARACTERS + 4
"""In bytes. Anything longer is refused, so there is no need to read on."""


class Keyboard:
    def __init__(self) -> None:
        self.is_terminal = bool(sys.stdin) and sys.stdin.isatty()
        self._unread, self._ended = b"", not sys.stdin

    def invite(self, r: Requirement | None = None) -> None:
        if self.is_terminal:
            click.secho("> ", fg="green", bold=True, nl=False)

    def poll(self, r: Requirement | None = None) -> str | None:
        """The next reply, if one is whole. Raises EOFError when none will come."""
        while self._wants_more() and select.select([sys.stdin], [], [], 0)[0]:
            chunk = os.read(sys.stdin.fileno(), _LONGEST)
            self._unread, self._ended = self._unread + chunk, not chunk
        if self._ended and not self._unread:
            raise EOFError
        if not (self._ended or b"\n" in self._unread or len(self._unread) > _LONGEST):
            return None
        # Pasted lines are one reply: the 好的 that opens it must not confirm by itself.
        reply, _, self._unread = (self._unread, b"", b"") if self.is_terminal else self._unread.partition(b"\n")
        return reply.decode("utf-8-sig", "surrogateescape").strip()

    def _wants_more(self) -> bool:
        return not self._ended and len(self._unread) <= _LONGEST and (self.is_terminal or b"\n" not in self._unread)
