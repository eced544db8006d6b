"""The [slack] section, and the channels that the rest of the settings name."""

from urllib.parse import urlsplit

from pydantic import field_validator

from bot.model.setting_types import Section
from bot.model.settings import Settings

SERVICE = "slack"
API_URL = "https://slack.com/api/"


class SlackSettings(Section):
    api_url: str = API_URL

    @field_validator("api_url")
    @classmethod
    def _is_a_web_address(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError(f"give a web address, like {API_URL}")
        return url.rstrip("/") + "/"


def is_repo_channel(settings: Settings, channel: str) -> bool:
    return any(channel in repo.places.get(SERVICE, ()) for repo in settings.repos)


def channels(settings: Settings) -> list[str]:
    """Those of repositories, then those for alerts and notifications."""
    listed = [channel for repo in settings.repos for channel in repo.places.get(SERVICE, ())]
    listed.append(settings.alerts.channels.get(SERVICE, ""))
    listed += [notifier.channel for notifier in settings.notifiers if notifier.kind == SERVICE]
    return list(dict.fromkeys(filter(None, listed)))
