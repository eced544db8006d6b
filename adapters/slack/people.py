"""Who an account is, and how far Slack vouches for it."""

from adapters.slack.api import Api, Json, SlackGone
from adapters.slack.settings import SERVICE
from bot.model.cards import Person, Standing
from bot.ports.plugin import Host
from bot.support.directory import as_seen_in, one_word
from bot.support.lookups import Lookups


class People:
    def __init__(self, host: Host, api: Api) -> None:
        self._host, self._api = host, api
        self._users, self._privacy = Lookups(self._user), Lookups(self._is_private)

    async def named(self, account: str) -> Person:
        """As seen from no channel in particular: being mentioned in one makes nobody its member."""
        return await self._users.get(account)

    async def acting(self, account: str, channel: str) -> Person:
        return await as_seen_in(self._host.settings, await self.named(account), channel, self._privacy.get)

    async def author(self, message: Json, channel: str) -> Person:
        """An app that writes with a person's token is a bot too."""
        if "bot_id" in message or "user" not in message:
            name = message.get("username") or message.get("bot_profile", {}).get("name", "")
            account = message.get("bot_id", "bot")
            return Person(SERVICE, account, one_word(name) or account, "bot")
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
    name = next(filter(None, (one_word(name or "") for name in names)))
    return Person(SERVICE, user["id"], name, _standing(user, team))


def _standing(user: Json, team: str) -> Standing:
    if user.get("is_bot") or user.get("is_app_user") or user["id"] == "USLACKBOT":
        return "bot"
    teams = (user.get("team_id"), *user.get("enterprise_user", {}).get("teams", ()))
    if team not in teams or user.get("is_stranger") or user.get("deleted"):
        return "outsider"
    return "guest" if user.get("is_restricted") or user.get("is_ultra_restricted") else "colleague"
