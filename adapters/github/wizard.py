"""GitHub's part of `reqbot configure`."""

from contextlib import aclosing

from adapters.github.client import GitHubClient
from bot.ports.plugin import Host
from bot.support.directory import Colleague
from bot.support.guide import Guide, Listing


def _steps(host: Host) -> list[str]:
    return [
        "Make a GitHub account for the bot, and give it the role Write in the repository. Signed in as that account, "
        "make a classic personal access token with the scope repo: GITHUB_TOKEN. "
        "Do not use your own, since the bot does not hear the token's user."
    ]


async def _listing(host: Host) -> Listing:
    async with aclosing((client := GitHubClient(host)).api) as api:
        return Listing(f"{api.settings.web_url} as @{(await client.me()).login}")


async def _find_people(host: Host, login: str) -> list[Colleague]:
    async with aclosing((client := GitHubClient(host)).api):
        user = await client.user(login.lstrip("@"))
    return [Colleague(user.login, user.login, user.name)] if user else []


GUIDE = Guide("GitHub", _steps, _listing, find_people=_find_people)
