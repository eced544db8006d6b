"""The [github] section."""

from urllib.parse import urlsplit

from pydantic import field_validator

from bot.support.forges.settings import ForgeSettings, base_url


class GitHubSettings(ForgeSettings):
    url: str = "https://api.github.com"

    @field_validator("url")
    @classmethod
    def _is_the_api(cls, url: str) -> str:
        url = base_url(url, 'the API, like "https://github.example.com/api/v3"')
        return "https://api.github.com" if urlsplit(url).hostname in ("github.com", "www.github.com") else url

    @property
    def web_url(self) -> str:
        return self.url.removesuffix("/api/v3") if self.url.endswith("/api/v3") else self.url.replace("//api.", "//")
