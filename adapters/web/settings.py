"""The [web] section."""

from bot.model.setting_types import Section


class WebSettings(Section):
    listen: str = "127.0.0.1:8377"
