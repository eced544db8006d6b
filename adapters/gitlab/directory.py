"""Who is who in GitLab, and which project a configured path means."""

import re
from urllib.parse import quote

from adapters.gitlab.api import SERVICE, Api, GitLabError, Json
from bot.model.cards import Person, Standing
from bot.model.durations import MINUTE
from bot.ports.plugin import Host
from bot.text.commands import BOT

PLANNER, REPORTER, DEVELOPER = 15, 20, 30
_LEVEL_ROUNDS = 4
"""For how many polls a person's access level is believed, and for a minute at most."""
_MOST_MENTIONS = 5
_TOKEN_USER = re.compile(r"(?:project|group)_\d+_bot(?:\d*|_\w+)|service_account_\w+")
_MENTION = re.compile(r"(?<![\w/])@((?:\\?_|[A-Za-z0-9])(?:\\?_|[A-Za-z0-9.-])*(?<![.]))", re.ASCII)
_ESCAPED_PREFIX = re.compile(rf"\A(\s*(?:{BOT}\s+)?)\\([*!])")


class HiddenProject(GitLabError):
    def __init__(self, path: str) -> None:
        super().__init__(f"GitLab shows no project {path}: the path is wrong, or the bot's user is not a member")
        self.path = path


class Directory:
    def __init__(self, host: Host, api: Api) -> None:
        self._host, self._api = host, api
        self._me: Json | None = None
        self._projects: dict[str, int] = {}
        self._users: dict[str, Json] = {}
        self._bots: dict[int, bool] = {}
        self._levels: dict[tuple[int, int], tuple[float, int]] = {}

    async def me(self) -> Json:
        self._me = self._me or await self._api.get("/user")
        return self._me

    async def is_me(self, user: Json) -> bool:
        return bool(user["id"] == (await self.me())["id"])

    async def project_id(self, path: str) -> int:
        """Kept for good, since after a rename the path may lead nowhere, or to another project."""
        key = f"gitlab/project/{self._api.settings.url}/{path}"
        if key not in self._projects:
            stored = await self._host.store.recall(key)
            project = await self._api.get_if_there(f"/projects/{int(stored)}") if stored else None
            project = project or await self._api.get_if_there(f"/projects/{quote(path, safe='')}")
            if not project:
                raise HiddenProject(path)
            await self._host.store.remember(key, str(project["id"]).encode())
            self._projects[key] = project["id"]
        return self._projects[key]

    async def user(self, username: str) -> Json | None:
        name = username.lower()
        if name not in self._users and (found := await self._api.all("/users", username=username)):
            self._users[name] = found[0]
        return self._users.get(name)

    async def level(self, project: int, user: Json) -> int:
        """0 for someone who is not in the project."""
        until, level = self._levels.get((project, user["id"]), (0, 0))
        if until < self._host.now():
            member = await self._api.get_if_there(f"/projects/{project}/members/all/{user['id']}")
            level = member["access_level"] if member and member.get("state", "active") == "active" else 0
            believed_for = min(_LEVEL_ROUNDS * self._api.settings.poll, MINUTE)
            self._levels[project, user["id"]] = self._host.now() + believed_for, level
        return level

    async def person(self, project: int, user: Json) -> Person:
        return Person(
            SERVICE, user["username"], user.get("name") or user["username"], await self._standing(project, user)
        )

    async def plain(self, text: str) -> str:
        """The bot's account reads `@reqbot`, and a command has lost the backslash that the rich text editor adds."""
        me = (await self.me())["username"].lower()
        return _ESCAPED_PREFIX.sub(r"\1\2", _MENTION.sub(lambda found: BOT if _name(found) == me else found[0], text))

    async def mentioned(self, project: int, plain: str) -> list[Person]:
        names = list(dict.fromkeys(_name(found) for found in _MENTION.finditer(plain) if found[0] != BOT))
        return [await self.person(project, user) for name in names[:_MOST_MENTIONS] if (user := await self.user(name))]

    async def _standing(self, project: int, user: Json) -> Standing:
        if user["id"] not in self._bots:
            profile = await self._api.get_if_there(f"/users/{user['id']}") or {}
            self._bots[user["id"]] = bool(profile.get("bot") or _TOKEN_USER.fullmatch(user["username"]))
        if self._bots[user["id"]]:
            return "bot"
        level = await self.level(project, user)
        if level:
            return "member" if level >= REPORTER else "colleague" if level >= PLANNER else "guest"
        # Anyone at all can write in a public project, and only the settings tell a colleague from a stranger.
        return "colleague" if self._host.settings.name_of(Person(SERVICE, user["username"], "")) else "outsider"


def _name(mention: re.Match[str]) -> str:
    return mention[1].replace("\\", "").lower()
