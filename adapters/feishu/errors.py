"""Feishu's refusals, sorted into what to do about them. Many come with HTTP status 200."""

import json
from collections.abc import Mapping

from bot.ports.errors import Gone, RateLimited, Refused, Unpostable
from bot.support.http import Json, seconds_to_wait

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


def checked(status: int, headers: Mapping[str, str], content: bytes) -> Json:
    """The answer's body, if it tells of success."""
    try:
        body = dict(json.loads(content))
    except (ValueError, TypeError):
        body = {}
    code, words = body.get("code"), str(body.get("msg", ""))[:300]
    if code == 0 and status == 200:
        return body
    if code == QUOTA_SPENT:
        # It comes with status 429. It is no refusal either, since every post has to wait until it is over.
        raise FeishuError(code, words, _QUOTA_CURE)
    if status == 429 or code in _TOO_OFTEN:
        raise RateLimited(seconds_to_wait(headers.get("x-ogw-ratelimit-reset"), 1))
    if not code or status >= 500:
        raise ConnectionError(f"Feishu answered with HTTP {status} and no result")
    if code in _GONE:
        raise FeishuGone(code, words)
    cure = next((cure for codes, cure in _CURES.items() if code in codes), "")
    if code in _BAD_CONTENT:
        raise FeishuUnpostable(code, words, cure)
    raise (FeishuRefused if cure else FeishuError)(code, words, cure)
