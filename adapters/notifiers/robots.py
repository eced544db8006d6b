"""How each vendor's group robot wants its messages."""

import base64
import hmac
import html
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

Request = tuple[dict[str, Any], dict[str, str]]
"""The JSON body and the query."""

_MOBILE = re.compile(r"\+\d[\d-]{6,}|1\d{10}")


@dataclass(frozen=True, slots=True)
class Robot:
    service: str
    """The key of its accounts in `people`."""
    request: Callable[[str, list[str], str, float], Request]
    """From the text, the accounts to mention, the signing key and the time."""
    text_bytes: int
    """Where the limit is on the whole request, this leaves room for JSON's escapes and the mentions."""
    rates: Mapping[float, int]
    """The most messages in each length of time."""
    code_key: str
    message_key: str
    waits: Mapping[int, float]
    """How long to stay away after each code that means too fast."""


def _feishu(text: str, accounts: list[str], key: str, now: float) -> Request:
    mentions = "".join(f' <at user_id="{html.escape(account)}"></at>' for account in accounts)
    body: dict[str, Any] = {"msg_type": "text", "content": {"text": text + mentions}}
    if key:
        seconds = str(int(now))
        # The string to sign is the HMAC's key here, and the message is empty.
        body |= {"timestamp": seconds, "sign": _signature(f"{seconds}\n{key}", "")}
    return body, {}


def _dingtalk(text: str, accounts: list[str], key: str, now: float) -> Request:
    mobiles, ids = _by_form(accounts)
    body = {"msgtype": "text", "text": {"content": text}, "at": {"atMobiles": mobiles, "atUserIds": ids}}
    milliseconds = str(int(now * 1000))
    return body, {"timestamp": milliseconds, "sign": _signature(key, f"{milliseconds}\n{key}")} if key else {}


def _wecom(text: str, accounts: list[str], key: str, now: float) -> Request:
    mobiles, ids = _by_form(accounts)
    return {"msgtype": "text", "text": {"content": text, "mentioned_list": ids, "mentioned_mobile_list": mobiles}}, {}


def _by_form(accounts: list[str]) -> tuple[list[str], list[str]]:
    mobiles = [account for account in accounts if _MOBILE.fullmatch(account)]
    return mobiles, [account for account in accounts if account not in mobiles]


def _signature(key: str, message: str) -> str:
    return base64.b64encode(hmac.digest(key.encode(), message.encode(), "sha256")).decode()


ROBOTS = {
    "feishu_robot": Robot("feishu", _feishu, 9000, {1: 5, 60: 100}, "code", "msg", {11232: 10}),
    "dingtalk": Robot("dingtalk", _dingtalk, 9000, {60: 20}, "errcode", "errmsg", {130101: 600, 410100: 600}),
    "wecom": Robot("wecom", _wecom, 2048, {60: 20}, "errcode", "errmsg", {45009: 60}),
}
