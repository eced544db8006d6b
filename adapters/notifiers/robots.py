"""Sends to the group robots of Feishu, DingTalk and WeCom, within their limits."""

import asyncio
import base64
import hashlib
import hmac
import html
import json
import re
from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from adapters.notifiers.webhooks import accounts, address, plain_text, post, require_success
from bot.model.durations import DAY, MINUTE
from bot.model.notice import Notice
from bot.model.settings import Notifier
from bot.ports.errors import RateLimited, Refused, Unpostable
from bot.ports.plugin import Host
from bot.support.notes import Note
from bot.support.secrets import mask
from bot.support.splitting import split

_BUSY = -1
PARTS_SENT = Note("notifiers/sent", int, expires=7 * DAY)
SEND_TIMES = Note("notifiers/pace", list[float], expires=2 * MINUTE)
_MARGIN = 1.05
"""The vendor counts by its own clock, from when a request arrives."""
Request = tuple[dict[str, Any], dict[str, str]]
"""The JSON body and the query."""

_TAG = re.compile(r"<(?=[/@A-Za-z])")
_MENTION = re.compile(r"(?<![A-Za-z0-9/])@(?=\S)|@(?=_?all|_user|所有人)")
_LINK = re.compile(r"https?://[!-~]+")
_MOBILE = re.compile(r"\+\d[\d-]{6,}|1\d{10}")


@dataclass(frozen=True, slots=True)
class Robot:
    service: str
    """The key of its accounts in `people`."""
    request: Callable[[str, list[str], str, float], Request]
    """Builds the request from the text, the accounts to mention, the signing key and the time."""
    text_bytes: int
    """Where the limit is on the whole request, this leaves room for JSON's escapes and the mentions."""
    rates: Mapping[float, int]
    """The most messages in each length of time."""
    code_key: str
    message_key: str
    waits: Mapping[int, float]
    """How long to stay away after each code that means too fast."""
    content_refusals: Container[int] = ()
    """The codes that refuse one text, and not the sender."""


def _feishu(text: str, people: list[str], key: str, now: float) -> Request:
    mentions = "".join(f' <at user_id="{html.escape(account)}"></at>' for account in people)
    body: dict[str, Any] = {"msg_type": "text", "content": {"text": text + mentions}}
    if key:
        seconds = str(int(now))
        # The string to sign is the HMAC's key here, and the message is empty.
        body |= {"timestamp": seconds, "sign": _signature(f"{seconds}\n{key}", "")}
    return body, {}


def _dingtalk(text: str, people: list[str], key: str, now: float) -> Request:
    mobiles, ids = _mobiles_and_ids(people)
    body = {"msgtype": "text", "text": {"content": text}, "at": {"atMobiles": mobiles, "atUserIds": ids}}
    milliseconds = str(int(now * 1000))
    return body, {"timestamp": milliseconds, "sign": _signature(key, f"{milliseconds}\n{key}")} if key else {}


def _wecom(text: str, people: list[str], key: str, now: float) -> Request:
    mobiles, ids = _mobiles_and_ids(people)
    return {"msgtype": "text", "text": {"content": text, "mentioned_list": ids, "mentioned_mobile_list": mobiles}}, {}


def _mobiles_and_ids(people: list[str]) -> tuple[list[str], list[str]]:
    mobiles = [account for account in people if _MOBILE.fullmatch(account)]
    return mobiles, [account for account in people if account not in mobiles]


def _signature(key: str, message: str) -> str:
    return base64.b64encode(hmac.digest(key.encode(), message.encode(), "sha256")).decode()


ROBOTS = {
    "feishu_robot": Robot("feishu", _feishu, 9000, {1: 5, 60: 100}, "code", "msg", {11232: 10}),
    "dingtalk": Robot(
        "dingtalk", _dingtalk, 9000, {60: 20}, "errcode", "errmsg", {130101: 600, 410100: 600}, range(430101, 430105)
    ),
    "wecom": Robot("wecom", _wecom, 2048, {60: 20}, "errcode", "errmsg", {45009: 60}),
}


class RobotSender:
    def __init__(self, host: Host, robot: Robot) -> None:
        self._host, self._robot = host, robot
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def send(self, notifier: Notifier, notice: Notice, text: str, id: str) -> None:
        """A robot cannot be read back, so the store notes each part that it took, and a retry goes on from there."""
        host, robot = self._host, self._robot
        found = (accounts(host.settings, person).get(robot.service) for person in notice.recipients)
        people = [account for account in found if account]
        parts = split(_without_pings(plain_text(text)), lambda part: len(part.encode()) <= robot.text_bytes)
        async with self._locks[address(host, notifier)]:
            for number in range(await PARTS_SENT.get(host.store, id) or 0, len(parts)):
                await self._send_part(notifier, notice, parts[number], people if number == 0 else [])
                await PARTS_SENT.set(host.store, number + 1, id)

    async def _send_part(self, notifier: Notifier, notice: Notice, text: str, people: list[str]) -> None:
        """A content filter gives the same answer every time, so what it refuses is sent with less in it."""
        if _LINK.search(text):
            with suppress(Unpostable):
                return await self._post(notifier, text, people)
            text = _LINK.sub(self._host.text("robot.link_left_out"), text)
        try:
            await self._post(notifier, text, people)
        except Unpostable as refusal:
            pointer = self._host.text("robot.refused", id=notice.requirement, error=str(refusal).partition(":")[0])
            await self._post(notifier, plain_text(pointer), people)

    async def _post(self, notifier: Notifier, text: str, people: list[str]) -> None:
        host, url = self._host, address(self._host, notifier)
        await self._check_rate(url)
        body, query = self._robot.request(text, people, host.secret(notifier.key_env), host.now())
        self._require_taken(*await post(url, json.dumps(body, ensure_ascii=False).encode(), query=query))

    async def _check_rate(self, url: str) -> None:
        """Counted in the store and by address: DingTalk blocks a robot for ten minutes, whoever sent too many."""
        robot_id = hashlib.sha256(url.encode()).hexdigest()[:16]
        now, rates = self._host.now(), self._robot.rates
        sent = await SEND_TIMES.get(self._host.store, robot_id) or []
        for seconds, most in rates.items():
            if len(sent) >= most and 0 < (wait := sent[-most] + seconds * _MARGIN - now) <= seconds * 2:
                raise RateLimited(wait)
        kept = [*sent, now][-max(rates.values()) :]
        await SEND_TIMES.set(self._host.store, kept, robot_id)

    def _require_taken(self, status: int, body: bytes) -> None:
        """Robots report failures under HTTP 200, so only the code in the body counts."""
        robot = self._robot
        try:
            answer = json.loads(body)
            code = int(answer[robot.code_key])
        except (ValueError, LookupError, TypeError):
            require_success(status)
            raise ConnectionError(f"the answer has no {robot.code_key}; is this a {robot.service} robot?") from None
        if code in robot.waits:
            raise RateLimited(robot.waits[code])
        if code:
            said = f"error {code}: {mask(str(answer.get(robot.message_key, '')))[:300]}"
            if code in robot.content_refusals:
                raise Unpostable(said)
            raise ConnectionError(said) if code == _BUSY or status >= 500 else Refused(said)
        require_success(status)


def _without_pings(text: str) -> str:
    """Even in plain text, robots act on tags such as `<at …>` and `<@…>`, and on `@all`."""
    return _MENTION.sub("@\u200b", _TAG.sub("＜", text))
