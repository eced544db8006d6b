"""GitLab's part of `reqbot configure`."""

from contextlib import closing

from adapters.gitlab.api import Api
from adapters.gitlab.directory import Directory
from bot.ports.plugin import Host
from bot.support.directory import Colleague
from bot.support.guide import Guide, Listing


def _steps(host: Host) -> list[str]:
    return [
        "Under the project's or its group's Settings, Access tokens, make one with the role Developer and the scope "
        "api: GITLAB_TOKEN. Do not use your own, since the bot does not hear the token's user."
    ]


async def _listing(host: Host) -> Listing:
    with closing(Api(host)) as api:
        return Listing(f"{api.settings.url} as @{(await Directory(host, api).me())['username']}")


async def _find_people(host: Host, username: str) -> list[Colleague]:
    with closing(Api(host)) as api:
        user = await Directory(host, api).user(username.lstrip("@"))
    return [Colleague(user["username"], user["username"], user.get("name") or "")] if user else []


GUIDE = Guide("GitLab", _steps, _listing, {"url": ("The address of its front page", "")}, _find_people)
