"""[paseo] in reqbot.toml."""

from urllib.parse import urlsplit

from pydantic import field_validator

from bot.model.setting_types import Section

_DEFAULT_URL = "ws://127.0.0.1:6767/ws"


class PaseoSettings(Section):
    url: str = _DEFAULT_URL

    @field_validator("url")
    @classmethod
    def _names_a_socket(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("ws", "wss") or not parts.hostname or parts.port == 0:
            raise ValueError(f"give the daemon's WebSocket address, like {_DEFAULT_URL}")
        if parts.username or parts.password:
            raise ValueError("the password goes in the environment variable PASEO_PASSWORD, not in the address")
        return url if parts.path.strip("/") else parts._replace(path="/ws").geturl()
