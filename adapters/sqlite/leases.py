"""Leases as file locks, which the kernel frees the moment that their process dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from bot.ports.store import StoreError

_DIGITS = 20


class _Lease(NamedTuple):
    holder: str
    number: int
    descriptor: int


class Leases:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._mine: dict[str, _Lease] = {}

    def take(self, name: str, holder: str) -> int | None:
        if mine := self._mine.get(name):
            return mine.number if mine.holder == holder else None
        with self._locked(name) as descriptor:
            if descriptor is None:
                return None
            number = int(os.read(descriptor, _DIGITS).strip(b"\0") or 0) + 1
            os.pwrite(descriptor, b"%0*d" % (_DIGITS, number), 0)
            self._mine[name] = _Lease(holder, number, os.dup(descriptor))
        return number

    def number(self, name: str) -> int | None:
        return mine.number if (mine := self._mine.get(name)) else None

    def is_held(self, name: str) -> bool:
        with self._locked(name) as descriptor:
            return descriptor is None

    def release(self, name: str) -> None:
        if mine := self._mine.pop(name, None):
            os.close(mine.descriptor)

    def close(self) -> None:
        for name in list(self._mine):
            self.release(name)

    @contextmanager
    def _locked(self, name: str) -> Iterator[int | None]:
        """Looking at a lock means taking it, so looks take turns: otherwise one could make a starting bot give up."""
        try:
            self._folder.mkdir(exist_ok=True)
            with (self._folder / "turns").open("a") as turn:
                fcntl.flock(turn, fcntl.LOCK_EX)
                descriptor = os.open(self._folder / f"{name.encode().hex()}.lock", os.O_RDWR | os.O_CREAT, 0o600)
                try:
                    yield descriptor if _try_lock(descriptor) else None
                finally:
                    os.close(descriptor)
        except OSError as error:
            raise StoreError(
                f"cannot write in {self._folder}: {error.strerror}. Check data_dir, its owner and its free space"
            ) from error


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
