"""Slack's Web API on one connection pool, with its failures sorted into what to do about them."""

import asyncio
import logging
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import aiohttp
import msgspec
from slack_sdk.web.async_client import AsyncWebClient

from adapters.slack.settings import SERVICE
from bot.model.durations import MINUTE
from bot.ports.errors import Gone, RateLimited, Refused, Unpostable
from bot.ports.plugin import Host
from bot.support.http import Json, clock_lead, parse_json, seconds_to_wait

HISTORY, REPLIES = "conversations.history", "conversations.replies"
_DEADLINE = 15
_PAGE = 200

# At debug level the SDK would log what people wrote, and the socket's address with its ticket.
SDK_LOG = logging.getLogger("slack_sdk.reqbot")
SDK_LOG.setLevel(logging.CRITICAL)

_JSON_TYPE = "application/json; charset=utf-8"
_GONE = {"message_not_found", "thread_not_found", "user_not_found", "user_disabled", "user_not_visible"}
_GONE |= {"cannot_dm_bot", "file_not_found", "file_deleted", "edit_window_closed", "cant_update_message"}
_BAD_TOKEN = {"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}
_BAD_TOKEN |= {"not_allowed_token_type"}
_BAD_CONTENT = {"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long", "no_text"}
_CURES = {
    "not_in_channel": "invite the bot to {channel} with /invite @reqbot",
    "channel_not_found": "check the id {channel}, and invite the bot there with /invite @reqbot",
    "is_archived": "unarchive {channel}, or take it out of the settings",
    "restricted_action": "let the bot post in {channel}",
    "file_type_not_allowed": "ask a workspace owner to allow PNG and JPEG files",
    "file_uploads_disabled": "ask a workspace owner to allow uploads",
    "storage_limit_reached": "free some of the workspace's file storage",
    "missing_scope": "give the app the scopes of deploy/slack-manifest.yaml, and install it again",
}


class SlackError(Exception):
    """Slack answered, and said no."""

    def __init__(self, method: str, code: str, cure: str = "") -> None:
        super().__init__(f"Slack answered {method} with {code}" + (f": {cure}" if cure else ""))
        self.code, self.cure = code, cure


class SlackGone(SlackError, Gone):
    pass


class SlackRefused(SlackError, Refused):
    pass


@dataclass(frozen=True, slots=True)
class Identity:
    user: str
    bot: str
    team: str
    workspace: str
    scopes: frozenset[str] | None
    """None if Slack did not say."""

    def wrote(self, message: Json) -> bool:
        return message.get("user") == self.user or message.get("bot_id") == self.bot


class Api:
    def __init__(self, host: Host) -> None:
        self.url: str = host.settings.sections[SERVICE].api_url
        self.app_token = host.secret("SLACK_APP_TOKEN")
        self.authorization = {"Authorization": f"Bearer {host.secret('SLACK_BOT_TOKEN')}"}
        self.session = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=_DEADLINE),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        # Bolt needs this client, and it finds the proxy in the environment. No call is made with it: it is slow, and
        # its own retry would post a second time what Slack took without answering.
        self.sdk = AsyncWebClient(base_url=self.url, logger=SDK_LOG)
        self._identity: Identity | None = None
        self.clock_lead = 0.0
        self._paused: dict[str, float] = {}
        self._reads: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=100))

    async def get(self, method: str, **arguments: Any) -> Json:
        """Methods that read take a form, and ignore a JSON body."""
        self._reads[method].append(time.monotonic())
        return (await self._call(method, arguments, data=arguments))[0]

    async def send(self, method: str, body: Json) -> Json:
        data = aiohttp.BytesPayload(msgspec.json.encode(body), content_type=_JSON_TYPE)
        return (await self._call(method, body, data=data))[0]

    async def pages(self, method: str, key: str, share: int = 0, **arguments: Any) -> AsyncIterator[list[Json]]:
        """A background read passes a `share`, and waits for `delay` before each page. Other reads never wait."""
        while True:
            while share and (seconds := self.delay(method, share)):
                await asyncio.sleep(seconds)
            page = await self.get(method, limit=_PAGE, **arguments)
            yield page[key]
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                return
            arguments["cursor"] = cursor

    async def all_pages(self, method: str, key: str, share: int = 0, **arguments: Any) -> list[Json]:
        return [item async for page in self.pages(method, key, share, **arguments) for item in page]

    def delay(self, method: str, share: int) -> float:
        """Seconds until the last minute has fewer than `share` calls of the method, and any Retry-After is over."""
        reads = self._reads[method]
        free_at = reads[-share] + MINUTE if len(reads) >= share else 0
        return max(0, max(free_at, self._paused.get(method, 0)) - time.monotonic())

    async def me(self) -> Identity:
        return self._identity or await self.sign_in()

    async def sign_in(self) -> Identity:
        """Tries the bot token, and learns whose it is and what time Slack has."""
        found, headers = await self._call("auth.test", {})
        if "bot_id" not in found:
            raise SlackRefused("auth.test", "a person's account", _token_cure("auth.test"))
        if date := headers.get("Date"):
            self.clock_lead = clock_lead(date)
        listed = headers.get("x-oauth-scopes")
        scopes = None if listed is None else frozenset(scope.strip() for scope in listed.split(","))
        self._identity = Identity(found["user_id"], found["bot_id"], found["team_id"], found["team"], scopes)
        return self._identity

    async def socket_address(self) -> str:
        found, _ = await self._call("apps.connections.open", {}, headers={"Authorization": f"Bearer {self.app_token}"})
        return str(found["url"])

    async def aclose(self) -> None:
        await self.session.close()

    async def _call(self, method: str, arguments: Json, **request: Any) -> tuple[Json, Mapping[str, str]]:
        if (seconds := self._paused.get(method, 0) - time.monotonic()) > 0:
            raise RateLimited(seconds)
        request = {"headers": self.authorization, "proxy": self.sdk.proxy} | request
        try:
            async with self.session.post(self.url + method, **request) as answer:
                content = await answer.read()
        except TimeoutError:
            raise ConnectionError(f"Slack did not answer within {_DEADLINE} s") from None
        except aiohttp.ClientError as error:
            raise ConnectionError(f"Slack is unreachable: {error}") from None
        body: Json = {}
        with suppress(ValueError, TypeError):
            body = dict(parse_json(content))
        if answer.status != 200 or not body.get("ok"):
            raise self._failure(method, arguments, answer, body.get("error") or f"HTTP {answer.status}")
        return body, answer.headers

    def _failure(self, method: str, arguments: Json, answer: aiohttp.ClientResponse, code: str) -> Exception:
        if answer.status == 429 or code == "ratelimited":
            seconds = seconds_to_wait(answer.headers.get("Retry-After"), 30)
            self._paused[method] = time.monotonic() + seconds
            return RateLimited(seconds)
        if code in _GONE:
            return SlackGone(method, code)
        if code in _BAD_CONTENT:
            return Unpostable(str(SlackError(method, code)))
        if code in _BAD_TOKEN or (code, method) == ("missing_scope", "apps.connections.open"):
            return SlackRefused(method, code, _token_cure(method))
        if code in _CURES:
            return SlackRefused(method, code, _CURES[code].format(channel=arguments.get("channel", "the channel")))
        return SlackError(method, code)


def _token_cure(method: str) -> str:
    if method == "apps.connections.open":
        return "set SLACK_APP_TOKEN to an app-level token (xapp-…) with the scope connections:write"
    return "set SLACK_BOT_TOKEN to the app's Bot User OAuth Token (xoxb-…)"
