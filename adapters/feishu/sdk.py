"""All that is used of the vendor's SDK, which is an extra."""

from bot.ports.errors import Refused

try:
    from lark_channel.core import HttpMethod, LogLevel
    from lark_channel.core.http import Transport
    from lark_channel.core.model import BaseRequest, Config
    from lark_channel.ws import Client as SocketClient
    from lark_channel.ws.client import _new_ping_frame as ping_frame
    from lark_channel.ws.exception import ClientException
    from websockets.asyncio.client import connect
    from websockets.exceptions import ConnectionClosed
except ModuleNotFoundError as error:
    cure = "install the extra in reqbot's environment: pip install 'reqbot[feishu]'"
    raise Refused(f"Feishu needs its SDK ({error}); {cure}") from None

__all__ = [
    "BaseRequest",
    "ClientException",
    "Config",
    "ConnectionClosed",
    "HttpMethod",
    "LogLevel",
    "SocketClient",
    "Transport",
    "connect",
    "ping_frame",
]
