"""The [feishu] section."""

from urllib.parse import urlsplit

from pydantic import field_validator

from bot.model.setting_types import Section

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
