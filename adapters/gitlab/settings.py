"""The [gitlab] section."""

from pydantic import field_validator

from bot.support.forges.settings import ForgeSettings, base_url


class GitLabSettings(ForgeSettings):
    @field_validator("url")
    @classmethod
    def _is_the_front_page(cls, url: str) -> str:
        return base_url(url, 'GitLab\'s front page, like "https://gitlab.example.com"').removesuffix("/api/v4")
