"""The [slack] section."""

from urllib.parse import urlsplit

from pydantic import field_validator

from bot.model.setting_types import Section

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
