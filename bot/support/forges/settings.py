"""The keys that every forge's section has."""

from urllib.parse import urlsplit

from bot.model.durations import MINUTE
from bot.model.setting_types import FilePath, Interval, Section


class ForgeSettings(Section):
    url: str
    poll: Interval = 15
    ca_file: FilePath | None = None

    @property
    def web_url(self) -> str:
        return self.url

    @property
    def cache_seconds(self) -> float:
        """How long an answer that seldom changes, such as someone's role, is used before asking again."""
        return min(4 * self.poll, MINUTE)


def base_url(url: str, wanted: str) -> str:
    """Without a slash at its end. `wanted` describes a good one, for the error."""
    parts = urlsplit(url := url.strip().rstrip("/"))
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
        raise ValueError(f"give the address of {wanted}")
    return url
