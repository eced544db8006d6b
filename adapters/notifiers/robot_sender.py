"""Sends to a group robot within its limits, and believes only the code in its answer."""

import asyncio
import hashlib
import json
from collections import defaultdict

from adapters.notifiers.events import accounts
from adapters.notifiers.posting import address, post, require_success
from adapters.notifiers.robots import Robot
from adapters.notifiers.text import harmless, plain_text, split
from bot.model.durations import DAY
from bot.model.notice import Notice
from bot.model.settings import Notifier
from bot.ports.errors import RateLimited, Refused
from bot.ports.plugin import Host
from bot.support.secrets import mask

_BUSY = -1
_PROGRESS_KEPT = 7 * DAY
_MARGIN = 1.05
"""The vendor counts by its own clock, from when a request arrives."""


class RobotSender:
    def __init__(self, host: Host, robot: Robot) -> None:
        self._host, self._robot = host, robot
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def send(self, notifier: Notifier, notice: Notice, text: str, id: str) -> None:
        """A robot cannot be read back, so the store notes each part that it took, and a retry goes on from there."""
        host, robot = self._host, self._robot
        url, key = address(host, notifier), host.secret(notifier.key_env)
        found = (accounts(host.settings, person).get(robot.service) for person in notice.recipients)
        people = [account for account in found if account]
        parts = split(harmless(plain_text(text)), robot.text_bytes)
        progress = f"notifiers:sent:{id}"
        async with self._locks[url]:
            for number in range(int(await host.store.recall(progress) or 0), len(parts)):
                await self._keep_pace(url)
                body, query = robot.request(parts[number], people if number == 0 else [], key, host.now())
                self._require_taken(*await post(url, json.dumps(body, ensure_ascii=False).encode(), query=query))
                await host.store.remember(progress, b"%d" % (number + 1), _PROGRESS_KEPT)

    async def _keep_pace(self, url: str) -> None:
        """Counted in the store and by address: DingTalk blocks a robot for ten minutes, whoever sent too many."""
        note = f"notifiers:pace:{hashlib.sha256(url.encode()).hexdigest()[:16]}"
        now, rates = self._host.now(), self._robot.rates
        sent: list[float] = json.loads(await self._host.store.recall(note) or b"[]")
        for seconds, most in rates.items():
            if len(sent) >= most and 0 < (wait := sent[-most] + seconds * _MARGIN - now) <= seconds * 2:
                raise RateLimited(wait)
        kept = [*sent, now][-max(rates.values()) :]
        await self._host.store.remember(note, json.dumps(kept).encode(), max(rates) * 2)

    def _require_taken(self, status: int, body: bytes) -> None:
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
            raise ConnectionError(said) if code == _BUSY or status >= 500 else Refused(said)
        require_success(status)
