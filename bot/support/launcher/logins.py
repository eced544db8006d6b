"""Keeps a sandboxed CLI's copy of a login file equal to the real one.

A CLI renews its token by replacing the file, which a mount of the real file does not allow. The old token is then
spent, so the new one has to reach the owner, and the other running agents, at once.
"""

import os
import stat

SYNC_SECONDS = 0.25
_MAX_BYTES = 1024**2


class LoginCopy:
    def __init__(self, real: str, copy: str) -> None:
        self._real, self._copy = real, copy
        self._synced = _read(real)
        try:
            if self._synced:
                _replace(copy, self._synced)
            else:
                os.unlink(copy)  # The owner has logged out since the agent's last turn.
        except OSError:
            return

    def sync(self) -> None:
        real, copy = _read(self._real), _read(self._copy)
        try:
            if real and real != self._synced:
                _replace(self._copy, real)
                self._synced = real
            elif real and copy != self._synced and _is_complete(copy, self._real):
                _replace(self._real, copy)
                self._synced = copy
        except OSError:
            return  # The next sync tries again.


def _read(path: str) -> bytes:
    """An agent may have put a link in place of its copy, so no link is followed."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            data = file.read(_MAX_BYTES + 1) if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else b""
    except OSError:
        return b""
    return data if len(data) <= _MAX_BYTES else b""


def _is_complete(data: bytes, path: str) -> bool:
    """Some CLIs write the file in place, and may be halfway through."""
    import json

    try:
        return bool(json.loads(data) if path.endswith(".json") else data)
    except (ValueError, RecursionError):
        return False


def _replace(path: str, data: bytes) -> None:
    part = f"{path}.{os.urandom(4).hex()}.part"
    try:
        _write(part, data, os.O_CREAT | os.O_EXCL)
        os.replace(part, path)
    except OSError:
        if os.path.lexists(part):
            os.unlink(part)
        # A container may have been given the login file alone, as a mount, which cannot be replaced.
        _write(path, data, os.O_TRUNC | os.O_NOFOLLOW | os.O_NONBLOCK)


def _write(path: str, data: bytes, flags: int) -> None:
    with open(os.open(path, os.O_WRONLY | flags, 0o600), "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
