"""Who an account is, and how far Slack vouches for it."""

import asyncio
import re
import time
from collections.abc import Callable, Coroutine
from typing import Any

from adapters.slack.api import Api, Json, SlackGone
from adapters.slack.settings import SERVICE, is_repo_channel
from bot.model.cards import Person, Standing
from bot.ports.plugin import Host
from bot.text.commands import BOT

_FRESH_SECONDS = 300
_MOST_KEPT = 5000


class _Lookups:
    """Answers that are kept for a while. Those who ask at the same time share one call; a failure is not kept."""

    def __init__(self, look_up: Callable[[str], Coroutine[Any, Any, Any]]) -> None:
        self._look_up = look_up
        self._kept: dict[str, tuple[float, asyncio.Task[Any]]] = {}

    async def get(self, key: str) -> Any:
        stale_at, task = self._kept.get(key, (0, None))
        if not task or stale_at < time.monotonic() or (task.done() and (task.cancelled() or task.exception())):
            task = asyncio.create_task(self._look_up(key))
            self._kept.pop(key, None)
            self._kept[key] = time.monotonic() + _FRESH_SECONDS, task
            if len(self._kept) > _MOST_KEPT:
                del self._kept[next(iter(self._kept))]
        return task.result() if task.done() else await asyncio.shield(task)


class People:
    def __init__(self, host: Host, api: Api) -> None:
        self._host, self._api = host, api
        self._users, self._privacy = _Lookups(self._user), _Lookups(self._is_private)

    async def named(self, account: str) -> Person:
        """As seen from no channel in particular: being mentioned in one makes nobody its member."""
        person: Person = await self._users.get(account)
        return person

    async def acting(self, account: str, channel: str) -> Person:
        """Only its members can write or react in a private channel, so doing so is the proof."""
        person = await self.named(account)
        may_be_member = person.standing == "colleague" and is_repo_channel(self._host.settings, channel)
        if may_be_member and await self._privacy.get(channel):
            return Person(SERVICE, account, person.name, "member")
        return person

    async def author(self, message: Json, channel: str) -> Person:
        """An app that writes with a person's token is a bot too."""
        if "bot_id" in message or "user" not in message:
            name = message.get("username") or message.get("bot_profile", {}).get("name", "")
            account = message.get("bot_id", "bot")
            return Person(SERVICE, account, _one_word(name) or account, "bot")
        return await self.acting(message["user"], channel)

    async def _user(self, account: str) -> Person:
        try:
            user = (await self._api.get("users.info", user=account))["user"]
        except SlackGone:
            return Person(SERVICE, account, account, "outsider")
        return person_of(user, (await self._api.me()).team)

    async def _is_private(self, channel: str) -> bool:
        return bool((await self._api.get("conversations.info", channel=channel))["channel"].get("is_private"))


def person_of(user: Json, team: str) -> Person:
    profile = user.get("profile", {})
    names = (profile.get("display_name"), profile.get("real_name"), user.get("name"), user["id"])
    name = next(filter(None, (_one_word(name or "") for name in names)))
    return Person(SERVICE, user["id"], name, _standing(user, team))


def _standing(user: Json, team: str) -> Standing:
    if user.get("is_bot") or user.get("is_app_user") or user["id"] == "USLACKBOT":
        return "bot"
    teams = (user.get("team_id"), *user.get("enterprise_user", {}).get("teams", ()))
    if team not in teams or user.get("is_stranger") or user.get("deleted"):
        return "outsider"
    return "guest" if user.get("is_restricted") or user.get("is_ultra_restricted") else "colleague"


def _one_word(name: str) -> str:
    """So that `@name` ends at the next space, and is never read as a mention of the bot."""
    word = re.sub(r"[^\w.-]+", "_", name).strip("_.-")
    return f"_{word}" if f"@{word}".lower().startswith(BOT) else word
