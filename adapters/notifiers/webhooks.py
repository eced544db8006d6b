"""Sends a notice as JSON to a webhook or a command. A webhook's address is a secret, so no error names it."""

import hashlib
import hmac
import json
from datetime import datetime

from msgspec import to_builtins

from bot.model.cards import LOCAL, NAMED, Person
from bot.model.notice import Notice
from bot.model.settings import Notifier, Settings
from bot.ports.errors import RateLimited, Refused
from bot.ports.plugin import Host
from bot.support import programs
from bot.support.http import proxy_for, seconds_to_wait
from bot.support.secrets import mask, mask_strings

SCHEMA = 1
DEADLINE = 15
_DEFAULT_WAIT = 60
_LONGEST_WAIT = 3600
_ANSWER_BYTES = 64 * 1024


class WebhookSender:
    def __init__(self, host: Host) -> None:
        self._host = host

    async def send(self, notifier: Notifier, notice: Notice, text: str, id: str) -> None:
        body = _event(self._host.settings, notice, text, id)
        headers = {"Idempotency-Key": id}
        if key := self._host.secret(notifier.key_env):
            headers["X-Reqbot-Signature"] = f"sha256={hmac.new(key.encode(), body, hashlib.sha256).hexdigest()}"
        status, _ = await post(address(self._host, notifier), body, headers=headers)
        require_success(status)


class CommandSender:
    def __init__(self, host: Host) -> None:
        self._host = host

    async def send(self, notifier: Notifier, notice: Notice, text: str, id: str) -> None:
        own_secrets = {name: self._host.secret(name) for name in (notifier.url_env, notifier.key_env) if name}
        line = _event(self._host.settings, notice, text, id) + b"\n"
        finished = await programs.run(notifier.command, deadline=DEADLINE, env=own_secrets, stdin=line)
        if not finished.ok:
            raise ChildProcessError(mask(finished.output))


def plain_text(markdown: str) -> str:
    from bot.support.markdown import Writer  # The parser is slow to import, and most bots have no notifier.

    return Writer().write(markdown)


def accounts(settings: Settings, person: Person) -> dict[str, str]:
    """The person's account in each service."""
    own = {} if person.service in (NAMED, LOCAL) else {person.service: person.account}
    return settings.people.get(settings.name_of(person) or "", {}) | own


def _event(settings: Settings, notice: Notice, markdown: str, id: str) -> bytes:
    def name(person: Person) -> str:
        return settings.name_of(person) or person.name

    card = notice.card
    event = {
        "schema": SCHEMA,
        "id": id,
        "type": notice.type,
        "at": datetime.fromtimestamp(notice.at, settings.zone).isoformat(timespec="seconds"),
        "requirement": {"id": notice.requirement, "title": notice.title} if notice.requirement else None,
        "text": plain_text(markdown),
        "markdown": markdown,
        "details": to_builtins(notice.details),
        "people": {
            "audience": notice.audience,
            "requester": name(notice.requester) if notice.requester else None,
            "card": {"system": card.service, "id": card.id, "url": notice.card_url} if card else None,
            "recipients": [{"name": name(each), "accounts": accounts(settings, each)} for each in notice.recipients],
        },
    }
    return json.dumps(mask_strings(event), ensure_ascii=False).encode(errors="replace")


def address(host: Host, notifier: Notifier) -> str:
    if not (url := host.secret(notifier.url_env)):
        raise Refused(f"{notifier.url_env or 'url_env'} is not set; set it and restart reqbot")
    return url


async def post(
    url: str, body: bytes, *, query: dict[str, str] | None = None, headers: dict[str, str] | None = None
) -> tuple[int, bytes]:
    """The status and the start of the answer. A redirect is not followed, since it would turn the POST into a GET."""
    import aiohttp

    headers = {"Content-Type": "application/json; charset=utf-8", **(headers or {})}
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=DEADLINE), proxy=proxy_for(url)) as http,
            http.post(url, data=body, params=query, headers=headers, allow_redirects=False) as answer,
        ):
            if answer.status == 429:
                raise RateLimited(min(seconds_to_wait(answer.headers.get("Retry-After"), _DEFAULT_WAIT), _LONGEST_WAIT))
            said = b""
            while more := await answer.content.read(_ANSWER_BYTES - len(said)):
                said += more
            return answer.status, said
    except TimeoutError:
        raise TimeoutError(f"no answer within {DEADLINE} s") from None
    except aiohttp.ClientConnectorError as error:
        raise ConnectionError(f"cannot connect to {error.host}: {error.os_error}") from None
    except aiohttp.ClientError as error:
        # Its own text may hold the address.
        raise ConnectionError(f"the call failed: {type(error).__name__}") from None


def require_success(status: int) -> None:
    if status >= 500 or status == 408:
        raise ConnectionError(f"HTTP {status}")
    if status >= 300:
        raise Refused(f"HTTP {status}; check the address and the key")
