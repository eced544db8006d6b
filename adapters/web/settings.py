"""The [web] section."""

import re

from pydantic import field_validator

from bot.model.setting_types import Section
from bot.model.settings import DEFAULT_LISTEN

_ADDRESS = r"(\[[0-9a-fA-F:.]+\]|[A-Za-z0-9_.-]+)"


class WebSettings(Section):
    listen: str = DEFAULT_LISTEN
    url: str = ""
    """Where people reach the console, if that is not `listen`."""

    @field_validator("listen")
    @classmethod
    def _host_and_port(cls, listen: str) -> str:
        if not (found := re.fullmatch(_ADDRESS + r":([0-9]{1,5})", listen)) or int(found[2]) > 65535:
            raise ValueError('write a host and a port, like "127.0.0.1:8377"')
        return listen

    @field_validator("url")
    @classmethod
    def _only_an_origin(cls, url: str) -> str:
        if url and not re.fullmatch(rf"https?://{_ADDRESS}(:[0-9]{{1,5}})?/?", url):
            raise ValueError('write an address with no path, like "https://reqbot.example.com"')
        return url.rstrip("/").lower()

    @property
    def host(self) -> str:
        return self.listen.rpartition(":")[0].strip("[]").lower()

    @property
    def port(self) -> int:
        return int(self.listen.rpartition(":")[2])

    @property
    def is_everywhere(self) -> bool:
        return self.host in ("0.0.0.0", "::")
