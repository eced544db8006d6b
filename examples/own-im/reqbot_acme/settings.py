"""The [acme] section of reqbot.toml."""

from bot.model.setting_types import Interval, Section


class AcmeSettings(Section):
    url: str
    poll: Interval = 2
