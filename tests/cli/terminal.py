"""The real `reqbot` command, as a person at a terminal or a script with a pipe uses it."""

import os
import pty
import select
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

REQBOT = str(Path(sys.executable).with_name("reqbot"))
PATIENCE = 60


def run(*arguments, typed="", env=None):
    """Through pipes."""
    done = subprocess.run(
        [REQBOT, *arguments],
        input=typed if isinstance(typed, bytes) else typed.encode(),
        capture_output=True,
        env=os.environ | (env or {}),
        timeout=PATIENCE,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


class Terminal:
    def __init__(self, process, keys):
        self.process, self._keys = process, keys
        self._shown, self._read_to = b"", 0

    @property
    def screen(self):
        return self._shown.decode(errors="replace")

    def expect(self, text):
        """Wait until it is printed, after whatever was expected before."""
        deadline = time.monotonic() + PATIENCE
        while (found := self._shown.find(text.encode(), self._read_to)) < 0:
            assert self._read(deadline), f"{text!r} never came:\n{self.screen}"
        self._read_to = found + len(text.encode())

    def type(self, text):
        os.write(self._keys, text.encode())

    def answer(self, ask, text):
        self.expect(ask)
        self.expect("> ")
        self.type(f"{text}\n")

    def status(self):
        deadline = time.monotonic() + PATIENCE
        while self._read(deadline):
            pass
        return self.process.wait(PATIENCE)

    def _read(self, deadline):
        with suppress(OSError):  # how Linux says that the other side has closed
            if select.select([self._keys], [], [], max(0, deadline - time.monotonic()))[0]:
                self._shown += (chunk := os.read(self._keys, 65536))
                return bool(chunk)
        return False


@contextmanager
def terminal(*arguments, env=None):
    keys, screen = pty.openpty()
    process = subprocess.Popen(
        [REQBOT, *arguments], stdin=screen, stdout=screen, stderr=screen, env=os.environ | (env or {})
    )
    os.close(screen)
    try:
        yield Terminal(process, keys)
    finally:
        process.kill()
        process.wait()
        os.close(keys)
