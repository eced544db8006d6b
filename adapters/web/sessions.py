"""Single-use links, and the sessions that they open. The store holds only their hashes."""

import asyncio
import hashlib
import hmac
import secrets
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from bot.app import acts, queries
from bot.model import addresses
from bot.model.cards import Person
from bot.model.durations import DAY, MINUTE
from bot.model.links import Account
from bot.ports.cards import KnowsPeople
from bot.ports.plugin import Host
from bot.rules.intake import as_member
from bot.support.notes import Note

TOKEN = "REQBOT_WEB_TOKEN"
SESSION_LIFETIME = 7 * DAY
_LOOKUP_TIMEOUT = 2
_NONCE_LENGTH = 32
_REDEEMING = asyncio.Lock()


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
        if (await self._account(person)).allowed:
            # Their membership is looked up at each request, so that taking it back ends the login.
            person = replace(person, standing="colleague")
        await _LINK.set(self._host.store, _Login(person, self._host.settings.name_of(person)), digest(code))
        return code

    async def link_owner(self, code: str) -> Person | None:
        """Whose link it is, without spending it."""
        return self._valid_person(await _LINK.get(self._host.store, digest(code)), code)

    async def redeem(self, code: str, nonce: str) -> str | None:
        """Spends the link and returns a new session. Only a repeat of the same form, which a double tap sends, gets
        that session again: `nonce` is known to the page that sent it and to nobody else."""
        session = digest(code, nonce if len(nonce) >= _NONCE_LENGTH else secrets.token_hex(32))
        async with _REDEEMING:
            if person := self._valid_person(await _LINK.pop(self._host.store, digest(code)), code):
                await self._open(session, person)
            return session if await self.person(session) else None

    async def with_token(self, given: str) -> str | None:
        if not self.is_token(given):
            return None
        session = secrets.token_hex(32)
        await self._open(session, acts.operator(), self._token_hash(session))
        return session

    async def person(self, session: str) -> Person | None:
        """Who is logged in, if they are still a member."""
        person = self._valid_person(await _SESSION.get(self._host.store, digest(session)), session)
        if not person or person.standing == "operator":
            return person
        member = as_member(self._host.settings, await self._account(person), await self._look_up(person))
        if not member:
            await self.end(session)
        return member

    async def end(self, session: str) -> None:
        await _SESSION.pop(self._host.store, digest(session))

    async def _open(self, session: str, person: Person, token_hash: str = "") -> None:
        login = _Login(person, self._host.settings.name_of(person), token_hash)
        await _SESSION.set(self._host.store, login, digest(session))

    async def _account(self, person: Person) -> Account:
        return await queries.record(self._host.store, addresses.person(person.key), Account)

    async def _look_up(self, person: Person) -> Person:
        """The person as their chat service knows them now. While it is away they stay logged in, since the console is
        then the only way to answer."""
        for adapter in self._host.adapters.values():
            if isinstance(cards := adapter.cards.get(person.service), KnowsPeople):
                with suppress(Exception):
                    return await asyncio.wait_for(cards.person(person.account), _LOOKUP_TIMEOUT)
        return person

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
