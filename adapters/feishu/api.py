"""Feishu's HTTP API. The SDK's client is not used: it blocks, keeps a revoked token, and reads a file whole."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import aiohttp

from adapters.feishu import scopes
from adapters.feishu.incoming import Account, Message, from_history
from adapters.feishu.settings import SERVICE
from bot.model.cards import CardRef
from bot.model.durations import HOUR
from bot.ports.errors import Gone, RateLimited, Refused, Unpostable
from bot.ports.plugin import Host
from bot.support.http import Json, clock_lead, parse_json, proxy_for, seconds_to_wait
from bot.support.lookups import Lookups

CREDENTIALS_CURE = "check FEISHU_APP_ID and FEISHU_APP_SECRET, and that feishu.domain is the app's (Feishu or Lark)"
_TOO_OFTEN = (99991400, 230020)
QUOTA_SPENT, CARD_REFUSED, PRIVATE_DATA, TOO_OLD_TO_EDIT = 99991403, 230099, 230028, 230031
_QUOTA_CURE = (
    "the organisation has used this month's API calls; an administrator can see their use under Billing in the "
    "admin console, and upgrade the plan, or wait for next month"
)
_BAD_CONTENT = (230022, 230025, PRIVATE_DATA, CARD_REFUSED)
_GONE = {
    230011,  # recalled
    230019,  # no such thread
    230029,  # the person has left the organisation
    TOO_OLD_TO_EDIT,
    230038,  # the person cannot be written to directly
    230053,  # the person has stopped the bot
    230110,  # deleted
    231003,  # no message to react to
    232009,  # the chat was dissolved
    234003,  # the file is no longer in the message
}
_CURES = {
    (230002, 232011, 234004): "add the bot to the chat, under Settings > Bots",
    (230006, 232025, 11205): "add the Bot feature to the app, and publish a new version",
    (230013,): "add the person to the app's availability, and publish a new version",
    (230018, 230035): "let the bot post in the chat",
    (230022, PRIVATE_DATA): "ask an administrator about the organisation's content rules",
    (230027, 234009, 99991672): "give the app the scopes that `reqbot doctor` names, and publish a new version",
    (230034, 232006, 99992351, 99992356, 99992361): "check the id: a chat's is oc_…, a person's ou_… for this very app",
    (230050,): "let new members of the chat see its history",
    (230071,): "use a chat that has threads",
    (234037, 234038): "Feishu does not let bots download this file; send it another way",
}
DEADLINE = 10
_PAGE = 50
_AS_SENT = {"card_msg_content_type": "user_card_content"}
"""Without this, a history shows each of the bot's posts only as a request to upgrade the client."""
_TOKEN_LAPSED = (99991661, 99991663, 99991664)


class FeishuError(Exception):
    """Feishu answered, and said no."""

    def __init__(self, code: int, words: str, cure: str = "") -> None:
        self.code, self.cause, self.cure = code, f"Feishu answered {code} ({words})", cure
        super().__init__(f"{self.cause}: {cure}" if cure else self.cause)


class FeishuGone(FeishuError, Gone):
    pass


class FeishuRefused(FeishuError, Refused):
    pass


class FeishuUnpostable(FeishuRefused, Unpostable):
    pass


FAILURES = (FeishuError, RateLimited, ConnectionError)


async def _checked(answer: aiohttp.ClientResponse) -> Json:
    """The answer's body, if it tells of success."""
    try:
        body = dict(parse_json(await answer.read()))
    except (ValueError, TypeError):
        body = {}
    status, code, words = answer.status, body.get("code"), str(body.get("msg", ""))[:300]
    if code == 0 and status == 200:
        return body
    if code == QUOTA_SPENT:
        # Not RateLimited, though its status is 429, and not Refused: posts are to be retried until it is over.
        raise FeishuError(code, words, _QUOTA_CURE)
    if status == 429 or code in _TOO_OFTEN:
        raise RateLimited(seconds_to_wait(answer.headers.get("x-ogw-ratelimit-reset"), 1))
    if not code or status >= 500:
        raise ConnectionError(f"Feishu answered with HTTP {status} and no result")
    if code in _GONE:
        raise FeishuGone(code, words)
    cure = next((cure for codes, cure in _CURES.items() if code in codes), "")
    if code in _BAD_CONTENT:
        raise FeishuUnpostable(code, words, cure)
    raise (FeishuRefused if cure else FeishuError)(code, words, cure)


@dataclass(frozen=True, slots=True)
class Identity:
    app: str
    account: str
    name: str

    def has_id(self, id: str) -> bool:
        """Events name the bot by its account, and histories by its app."""
        return id in (self.app, self.account)


class Api:
    def __init__(self, host: Host) -> None:
        self.domain: str = host.settings.sections[SERVICE].domain
        self.app_id, self.app_secret = host.secret("FEISHU_APP_ID"), host.secret("FEISHU_APP_SECRET")
        timeout, encode = aiohttp.ClientTimeout(total=DEADLINE), partial(json.dumps, ensure_ascii=False)
        self._session = aiohttp.ClientSession(timeout=timeout, json_serialize=encode, proxy=proxy_for(self.domain))
        self._app: Lookups[Json] = Lookups(self.get, fresh=HOUR)
        self._chats: Lookups[Json] = Lookups(self.get)
        # A token is handed out with at least half an hour to live.
        self._tokens: Lookups[str] = Lookups(self._new_token, fresh=20 * 60)
        self.clock_lead = 0.0
        self.answered_calls = 0
        self.is_quota_spent = False

    async def get(self, path: str, **query: Any) -> Json:
        return await self.call("GET", path, params=query)

    async def call(self, method: str, path: str, **options: Any) -> Json:
        """`options` are aiohttp's."""
        async with self.request(method, path, **options) as answer:
            body = await _checked(answer)
        return body.get("data") or body

    @asynccontextmanager
    async def request(
        self, method: str, path: str, with_token: bool = True, **options: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        address = f"{self.domain}/open-apis/{path}"
        headers = {"Authorization": f"Bearer {await self._tokens.get(self.app_id)}"} if with_token else {}
        try:
            async with self._session.request(method, address, headers=headers, **options) as answer:
                self.answered_calls += answer.status < 429
                if date := answer.headers.get("Date"):
                    self.clock_lead = clock_lead(date)
                if answer.status != 200:
                    await _checked(answer)
                yield answer
        except (aiohttp.ClientError, TimeoutError) as error:
            # Its own text differs each time, so one outage would read as many.
            raise ConnectionError(f"{self.domain} did not answer ({type(error).__name__})") from None
        except FeishuError as error:
            self.is_quota_spent |= error.code == QUOTA_SPENT
            if error.code in _TOKEN_LAPSED:
                self._tokens.forget(self.app_id)  # the caller tries again, as after any passing failure
            raise
        self.is_quota_spent = False

    async def items(self, path: str, **query: Any) -> AsyncIterator[Json]:
        while True:
            page = await self.get(path, page_size=_PAGE, **query)
            for item in page.get("items") or ():
                yield item
            if not page.get("has_more"):
                return
            query["page_token"] = page["page_token"]

    async def me(self) -> Identity:
        bot = (await self._app.get("bot/v3/info"))["bot"]
        return Identity(self.app_id, bot["open_id"], bot["app_name"])

    async def sign_in(self) -> Identity:
        """Asks Feishu afresh."""
        self._app.forget("bot/v3/info")
        return await self.me()

    async def tenant(self) -> Json:
        return dict((await self._app.get("tenant/v2/tenant/query"))["tenant"])

    async def chat(self, id: str) -> Json:
        return await self._chats.get(f"im/v1/chats/{id}")

    async def missing_scopes(self) -> list[str]:
        listed = (await self._app.get("application/v6/scopes")).get("scopes") or ()
        granted = (each for each in listed if each["grant_status"] == 1 and each.get("scope_type") != "user")
        return scopes.missing(frozenset(each["scope_name"] for each in granted))

    async def hears_all(self) -> bool:
        return scopes.HEAR_ALL not in await self.missing_scopes()

    async def can_read(self, card: CardRef) -> bool:
        """A group's history needs a scope that many apps are not granted."""
        return bool(card.recipient) or await self.hears_all()

    async def message(self, id: str) -> Message:
        return from_history((await self.get(f"im/v1/messages/{id}"))["items"][0])

    async def history(self, chat: str, since: float) -> list[Message]:
        """Oldest first. It has the replies that quote a message, but not those inside a thread."""
        return await self._messages(container_id_type="chat", container_id=chat, start_time=str(max(0, int(since))))

    async def replies(self, root: Message) -> list[Message]:
        listed = await self._messages(container_id_type="thread", container_id=root.thread) if root.thread else []
        return [each for each in listed if each.root]

    async def members(self, chat: str) -> AsyncIterator[Account]:
        """Bots are not among them."""
        async for each in self.items(f"im/v1/chats/{chat}/members", member_id_type="open_id"):
            yield Account(each["member_id"], each["tenant_key"], each["name"])

    async def aclose(self) -> None:
        await self._session.close()

    async def _messages(self, **where: str) -> list[Message]:
        return [from_history(item) async for item in self.items("im/v1/messages", **where, **_AS_SENT)]

    async def _new_token(self, app_id: str) -> str:
        credentials = {"app_id": app_id, "app_secret": self.app_secret}
        try:
            found = await self.call("POST", "auth/v3/tenant_access_token/internal", with_token=False, json=credentials)
        except FeishuError as error:
            if error.code == QUOTA_SPENT:
                raise
            raise FeishuRefused(error.code, "the app cannot sign in", CREDENTIALS_CURE) from None
        return str(found["tenant_access_token"])
