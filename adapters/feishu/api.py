"""Feishu's HTTP side, through the SDK in threads of its own, so that an outage holds up nothing else."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import aiohttp

from adapters.feishu import scopes
from adapters.feishu.errors import (
    CREDENTIALS_CURE,
    QUOTA_SPENT,
    TOKEN_LAPSED,
    FeishuError,
    FeishuRefused,
    Json,
    checked,
)
from adapters.feishu.incoming import Account
from adapters.feishu.sdk import BaseRequest, Config, HttpMethod, Transport
from bot.model.durations import HOUR
from bot.support.http import clock_lead
from bot.support.lookups import Lookups

DEADLINE = 10
_PAGE = 50
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Identity:
    app: str
    account: str
    name: str

    def has_id(self, id: str) -> bool:
        """Events name the bot by its account, and histories by its app."""
        return id in (self.app, self.account)


class Api:
    def __init__(self, domain: str, app_id: str, app_secret: str) -> None:
        self.domain, self.app_id, self.app_secret = domain, app_id, app_secret
        self._config = Config()
        self._config.domain, self._config.timeout = domain, DEADLINE
        self._threads = ThreadPoolExecutor(8, "feishu")
        self._app: Lookups[Json] = Lookups(self.get, fresh=HOUR)
        self._chats: Lookups[Json] = Lookups(self.get)
        # A token is handed out with at least half an hour to live. The SDK's own cache would keep a revoked one.
        self._tokens: Lookups[str] = Lookups(self._new_token, fresh=20 * 60)
        self.clock_lead = 0.0
        self.answered_calls = 0
        self.is_quota_spent = False

    async def get(self, path: str, **query: Any) -> Json:
        return await self.call("GET", path, None, **query)

    async def call(self, method: str, path: str, body: Json | None, **query: Any) -> Json:
        try:
            answer = await self._request(method, path, body, query, await self.token())
        except FeishuError as error:
            self.is_quota_spent |= error.code == QUOTA_SPENT
            if error.code not in TOKEN_LAPSED:
                raise
            self._tokens.forget(self.app_id)
            answer = await self._request(method, path, body, query, await self.token())
        self.is_quota_spent = False
        return answer.get("data") or answer

    async def items(self, path: str, **query: Any) -> AsyncIterator[Json]:
        while True:
            page = await self.get(path, page_size=_PAGE, **query)
            for item in page.get("items") or ():
                yield item
            if not page.get("has_more"):
                return
            query["page_token"] = page["page_token"]

    @asynccontextmanager
    async def transfer(
        self, method: str, path: str, form: aiohttp.FormData | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """For files. The SDK would read all of one, up to 100 MB, before its size is known."""
        address, headers = f"{self.domain}/open-apis/{path}", {"Authorization": f"Bearer {await self.token()}"}
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=120, sock_read=30), trust_env=True) as session,
            session.request(method, address, headers=headers, data=form) as answer,
        ):
            try:
                if answer.status != 200:
                    checked(answer.status, answer.headers, await answer.read())
            except FeishuError as error:
                if error.code in TOKEN_LAPSED:
                    self._tokens.forget(self.app_id)
                raise
            yield answer

    async def token(self) -> str:
        return await self._tokens.get(self.app_id)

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

    async def members(self, chat: str) -> AsyncIterator[Account]:
        """Bots are not among them."""
        async for each in self.items(f"im/v1/chats/{chat}/members", member_id_type="open_id"):
            yield Account(each["member_id"], each["tenant_key"], each["name"])

    async def run_blocking(self, request: Callable[[], T]) -> T:
        try:
            async with asyncio.timeout(2 * DEADLINE):
                return await asyncio.get_running_loop().run_in_executor(self._threads, request)
        except OSError as error:
            # Its own text holds the address of an object, so one outage would read as many.
            raise ConnectionError(f"{self.domain} did not answer ({type(error).__name__})") from None

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _new_token(self, app_id: str) -> str:
        credentials = {"app_id": app_id, "app_secret": self.app_secret}
        try:
            answer = await self._request("POST", "auth/v3/tenant_access_token/internal", credentials, {}, "")
        except FeishuError as error:
            if error.code == QUOTA_SPENT:
                raise
            raise FeishuRefused(error.code, "the app cannot sign in", CREDENTIALS_CURE) from None
        return str(answer["tenant_access_token"])

    async def _request(self, method: str, path: str, body: Json | None, query: Json, token: str) -> Json:
        request = BaseRequest()
        request.http_method, request.uri, request.body = HttpMethod[method], f"/open-apis/{path}", body
        request.queries = list(query.items())
        request.headers = {"Content-Type": "application/json; charset=utf-8"}
        if token:
            request.headers["Authorization"] = f"Bearer {token}"
        answer = await self.run_blocking(lambda: Transport.execute(self._config, request))
        self.answered_calls += answer.status_code < 429
        headers = {name.lower(): value for name, value in answer.headers.items()}
        if date := headers.get("date"):
            self.clock_lead = clock_lead(date)
        return checked(answer.status_code, headers, answer.content)
