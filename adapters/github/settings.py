"""The [github] section."""

from urllib.parse import urlsplit

from pydantic import field_validator

from bot.model.setting_types import FilePath, Interval, Section


class GitHubSettings(Section):
    url: str = "https://api.github.com"
    poll: Interval = 15
    ca_file: FilePath | None = None

    @field_validator("url")
    @classmethod
    def _is_the_api(cls, url: str) -> str:
        parts = urlsplit(url := url.strip().rstrip("/"))
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
            raise ValueError('give the address of the API, like "https://github.example.com/api/v3"')
        return "https://api.github.com" if parts.hostname in ("github.com", "www.github.com") else url

    @property
    def web_url(self) -> str:
        return self.url.removesuffix("/api/v3") if self.url.endswith("/api/v3") else self.url.replace("//api.", "//")
