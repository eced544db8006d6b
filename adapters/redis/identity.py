"""Notices that Redis was emptied: the store has a random id, and each machine keeps a copy of it in data_dir."""

import hashlib
import secrets
from contextlib import suppress
from pathlib import Path

from adapters.redis.server import Server
from bot.ports.store import FORMAT
from bot.support.files import write_whole

_IMPORTED = b"imported "


def key(server: Server) -> str:
    return f"{server.address.prefix}id"


def new(*, imported: bool = False) -> bytes:
    return _IMPORTED * imported + secrets.token_hex(8).encode()


class Identity:
    def __init__(self, server: Server, data_dir: Path) -> None:
        self._server = server
        address = hashlib.sha256(repr((server.address.url, server.address.prefix)).encode()).hexdigest()[:8]
        self._copy = data_dir / "store" / f"redis-{address}.id"

    async def claim(self) -> None:
        """Gives the store its id. It runs before a write and not on connecting, so that `doctor` writes nothing."""
        if not (id := await self._server.call("GET", key(self._server))):
            await self._server.call("SETNX", self._server.format_key, FORMAT)
            await self._server.call("SETNX", key(self._server), new())
            id = await self._server.call("GET", key(self._server)) or b""
        if id != (known := self._known()) and (not known or id.startswith(_IMPORTED)):
            with suppress(OSError):  # a full disk must not cost the lease; the next claim tries again
                self._copy.parent.mkdir(mode=0o700, exist_ok=True)
                write_whole(self._copy, id)

    async def loss(self) -> str:
        id, known = await self._server.call("GET", key(self._server)) or b"", self._known()
        if not known or id == known or id.startswith(_IMPORTED):
            return ""
        return (
            f"{self._server.name} was emptied, and the earlier requirements are gone from it. Stop every `serve` and"
            f" import a backup under a new ?prefix=; or, to go on without them, delete {self._copy}"
        )

    def _known(self) -> bytes:
        with suppress(OSError):
            return self._copy.read_bytes()
        return b""
