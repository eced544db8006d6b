"""Single-use links, and the sessions that they open. The store holds only their hashes."""

import hashlib
import hmac
import secrets

import msgspec

from bot.app import acts
from bot.model.cards import Person
from bot.model.durations import DAY, MINUTE
from bot.ports.plugin import Host

TOKEN = "REQBOT_WEB_TOKEN"
LINK_LASTS = 10 * MINUTE
SESSION_LASTS = 7 * DAY


class _Pass(msgspec.Struct):
    person: Person
    name: str | None
    """In `people`. Taking someone out of that setting logs them out."""
    seal: str = ""
    """For a login by the token, so that changing the token ends it."""


class Logins:
    def __init__(self, host: Host) -> None:
        self._host = host

    def is_token(self, given: str) -> bool:
        token = self._host.secret(TOKEN)
        return bool(token) and is_same_secret(given, token)

    async def new_code(self, person: Person) -> str:
        code = secrets.token_hex(20)
        await self._keep("link", code, _Pass(person, self._host.settings.name_of(person)), LINK_LASTS)
        return code

    async def invited(self, code: str) -> Person | None:
        """Whose link it is, without spending it."""
        return self._holder(await self._host.store.recall(_key("link", code)), code)

    async def redeem(self, code: str) -> str | None:
        """A new session, for the first to ask."""
        if not await self.invited(code):
            return None
        person = self._holder(await self._host.store.remember(_key("link", code), None), code)
        return await self._open(person, by_token=False) if person else None

    async def with_token(self, given: str) -> str | None:
        return await self._open(acts.operator(), by_token=True) if self.is_token(given) else None

    async def person(self, session: str) -> Person | None:
        return self._holder(await self._host.store.recall(_key("session", session)), session)

    async def end(self, session: str) -> None:
        await self._host.store.remember(_key("session", session), None)

    async def _open(self, person: Person, by_token: bool) -> str:
        session = secrets.token_hex(32)
        issued = _Pass(person, self._host.settings.name_of(person), self._seal(session) if by_token else "")
        await self._keep("session", session, issued, SESSION_LASTS)
        return session

    async def _keep(self, kind: str, secret: str, issued: _Pass, seconds: float) -> None:
        await self._host.store.remember(_key(kind, secret), msgspec.json.encode(issued), seconds)

    def _holder(self, note: bytes | None, secret: str) -> Person | None:
        if not note:
            return None
        issued = msgspec.json.decode(note, type=_Pass)
        is_current = issued.name in (None, self._host.settings.name_of(issued.person))
        return issued.person if is_current and issued.seal in ("", self._seal(secret)) else None

    def _seal(self, session: str) -> str:
        return digest(session, self._host.secret(TOKEN))


def form_token(session: str) -> str:
    return digest("form", session)


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()


def is_same_secret(given: str, wanted: str) -> bool:
    return hmac.compare_digest(digest(given), digest(wanted))


def _key(kind: str, secret: str) -> str:
    return f"web {kind} {digest(secret)}"
