"""The [gitlab] section."""

from urllib.parse import urlsplit

from pydantic import field_validator

from bot.model.setting_types import FilePath, Interval, Section


class GitLabSettings(Section):
    url: str
    poll: Interval = 15
    ca_file: FilePath | None = None

    @field_validator("url")
    @classmethod
    def _is_the_front_page(cls, url: str) -> str:
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
            raise ValueError('give the address of GitLab\'s front page, like "https://gitlab.example.com"')
        return url.strip().rstrip("/").removesuffix("/api/v4")
