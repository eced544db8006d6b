"""Send-only destinations for notices."""

from typing import Protocol

from bot.model.notice import Notice
from bot.model.settings import Notifier


class Sender(Protocol):
    async def send(self, notifier: Notifier, notice: Notice, text: str, id: str) -> None:
        """Returns only once the destination has taken it. `text` is Markdown with no mentions; `id` is the same on
        each attempt."""
