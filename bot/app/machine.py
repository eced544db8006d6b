"""Which machine this is, and whether it is serving."""

import asyncio
import fcntl
import json
import secrets
import socket
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import TextIO

from bot.app.errors import Mistake
from bot.support.files import write_whole

_TRIES = 20
"""`is_serving` holds the lock for an instant, which must not turn a starting bot away."""


class AlreadyServing(Mistake):
    pass


def default_name(data_dir: Path) -> str:
    return _stored(data_dir).get("name") or socket.gethostname()


def identify(data_dir: Path) -> str:
    """This machine's id, which tells its own restart from another machine with the same name."""
    if not (stored := _stored(data_dir)):
        stored = {"id": secrets.token_hex(8), "name": socket.gethostname()}
        with _writing(data_dir):
            write_whole(data_dir / "machine.json", json.dumps(stored).encode())
    return stored["id"]


@contextmanager
def serving(data_dir: Path) -> Iterator[None]:
    with _writing(data_dir):
        lock = (data_dir / "serve.lock").open("a")
    with lock:
        for _ in range(_TRIES):
            if _locks(lock, fcntl.LOCK_EX):
                break
            time.sleep(0.01)
        else:
            raise AlreadyServing(f"reqbot is already serving from {data_dir}; stop that one first")
        yield


@asynccontextmanager
async def upgrading(data_dir: Path) -> AsyncIterator[None]:
    """Waits while another command of this machine upgrades the store."""
    with _writing(data_dir):
        lock = (data_dir / "upgrade.lock").open("a")
    with lock:
        while not _locks(lock, fcntl.LOCK_EX):
            await asyncio.sleep(0.1)
        yield


def is_serving(data_dir: Path) -> bool:
    try:
        with (data_dir / "serve.lock").open() as lock:
            return not _locks(lock, fcntl.LOCK_SH)
    except (FileNotFoundError, NotADirectoryError):
        return False


@contextmanager
def _writing(data_dir: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Mistake(
            f"cannot write in {data_dir}: {error.strerror}. Check data_dir, its owner and its free space"
        ) from None


def _locks(file: TextIO, how: int) -> bool:
    try:
        fcntl.flock(file, how | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _stored(data_dir: Path) -> dict[str, str]:
    try:
        stored: dict[str, str] = json.loads((data_dir / "machine.json").read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise Mistake(f"{data_dir / 'machine.json'} cannot be read: {error}; check `data_dir`") from None
    return stored
