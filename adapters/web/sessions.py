"""Single-use links, and the sessions that they open. The store holds only their hashes."""

import hashlib
import hmac
import secrets

import msgspec

from bot.app import acts
from bot.model.cards import Person
from bot.model.durations import DAY, MINUTE
from bot.ports.plugin import Host
from bot.support.notes import Note

TOKEN = "REQBOT_WEB_TOKEN"
SESSION_LIFETIME = 7 * DAY


class _Login(msgspec.Struct):
    person: Person
    name: str | None
    """The name in the `people` setting. Taking someone out of that setting logs them out."""
    token_hash: str = ""
    """For a login by the token, so that changing the token ends it."""


_LINK = Note("web/link", _Login, expires=10 * MINUTE)
_SESSION = Note("web/session", _Login, expires=SESSION_LIFETIME)


class Sessions:
    def __init__(self, host: Host) -> None:
        self._host = host

    def is_token(self, given: str) -> bool:
        token = self._host.secret(TOKEN)
        return bool(token) and is_same_secret(given, token)

    async def new_link_code(self, person: Person) -> str:
        code = secrets.token_hex(20)
        await _LINK.set(self._host.store, _Login(person, self._host.settings.name_of(person)), digest(code))
        return code

    async def link_owner(self, code: str) -> Person | None:
        """Whose link it is, without spending it."""
        return self._valid_person(await _LINK.get(self._host.store, digest(code)), code)

    async def redeem(self, code: str) -> str | None:
        """Spends the link and returns a new session. Of two requests at once, only one gets it."""
        person = self._valid_person(await _LINK.pop(self._host.store, digest(code)), code)
        return await self._open(person, by_token=False) if person else None

    async def with_token(self, given: str) -> str | None:
        return await self._open(acts.operator(), by_token=True) if self.is_token(given) else None

    async def person(self, session: str) -> Person | None:
        return self._valid_person(await _SESSION.get(self._host.store, digest(session)), session)

    async def end(self, session: str) -> None:
        await _SESSION.pop(self._host.store, digest(session))

    async def _open(self, person: Person, by_token: bool) -> str:
        session = secrets.token_hex(32)
        login = _Login(person, self._host.settings.name_of(person), self._token_hash(session) if by_token else "")
        await _SESSION.set(self._host.store, login, digest(session))
        return session

    def _valid_person(self, login: _Login | None, secret: str) -> Person | None:
        if not login or login.name not in (None, self._host.settings.name_of(login.person)):
            return None
        return login.person if login.token_hash in ("", self._token_hash(secret)) else None

    def _token_hash(self, session: str) -> str:
        return digest(session, self._host.secret(TOKEN))


def csrf_token(session: str) -> str:
    return digest("form", session)


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()


def is_same_secret(given: str, wanted: str) -> bool:
    return hmac.compare_digest(digest(given), digest(wanted))
