"""GitLab's part of `reqbot configure`."""

from contextlib import closing

from adapters.gitlab.client import GitLabClient
from bot.ports.plugin import Host
from bot.support.directory import Colleague
from bot.support.guide import Guide, Listing


def _steps(host: Host) -> list[str]:
    return [
        "Make a GitLab user for the bot, and add it as a Developer to the group that holds your team and the project. "
        "Signed in as that user, make a personal access token with the scope api: GITLAB_TOKEN. "
        "Do not use your own, since the bot does not hear the token's user."
    ]


async def _listing(host: Host) -> Listing:
    with closing((client := GitLabClient(host)).api) as api:
        return Listing(f"{api.settings.url} as @{(await client.me()).login}")


async def _find_people(host: Host, username: str) -> list[Colleague]:
    with closing((client := GitLabClient(host)).api):
        user = await client.user(username.lstrip("@"))
    return [Colleague(user.login, user.login, user.name)] if user else []


GUIDE = Guide("GitLab", _steps, _listing, {"url": ("The address of its front page", "")}, _find_people)
