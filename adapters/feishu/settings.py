"""The [feishu] section, and the chats that the rest of the settings name."""

from urllib.parse import urlsplit

from pydantic import field_validator

from bot.model.setting_types import Section
from bot.model.settings import Settings

SERVICE = "feishu"
FEISHU, LARK = "https://open.feishu.cn", "https://open.larksuite.com"


class FeishuSettings(Section):
    domain: str = FEISHU

    @field_validator("domain")
    @classmethod
    def _keeps_the_secret_safe(cls, domain: str) -> str:
        parts = urlsplit(domain := domain.rstrip("/"))
        schemes = ("https", "http") if parts.hostname in ("127.0.0.1", "localhost", "::1") else ("https",)
        if not parts.hostname or domain not in (f"{scheme}://{parts.netloc}" for scheme in schemes):
            raise ValueError(f"give an https address with no path: {FEISHU} for Feishu, {LARK} for Lark")
        return domain


def repo_chats(settings: Settings) -> list[str]:
    return [chat for repo in settings.repos for chat in repo.places.get(SERVICE, ())]


def chats(settings: Settings) -> list[str]:
    """Those of repositories, then those for alerts and notifications."""
    notified = (notifier.channel for notifier in settings.notifiers if notifier.kind == SERVICE)
    named = [*repo_chats(settings), settings.alerts.channels.get(SERVICE), *notified]
    return list(dict.fromkeys(filter(None, named)))
