"""Work orders as files, in the folder that `bot.support.layout` names for each repository."""

from typing import Protocol

from bot.model.order import Order, OrderFile


class Orders(Protocol):
    async def sync(self, order: Order, brief: str) -> OrderFile:
        """Make the file and `_tower-state.md` agree with the order, and say what the file then holds.

        An order with no `file` is looked for by its key, and else gets the folder's next id. `brief` is Markdown with
        outside text in it, and is written only when the file is made. Afterwards only the bot's own lines change:
        status, times, pause, counts, `affects_files`, questions, any addendum that is missing (new, or overwritten by
        a worker), and what the report lacks of `summary`, `closing` and the Renew history. Everything else stays.
        The state file has a pause record while the order is PAUSED. A worker may have put anything at the path, so
        a link is never followed; a file that is unusable is set aside under another name and written anew.
        """

    async def read(self, order: Order) -> OrderFile:
        """Changes nothing. A lost or unusable file reads as the order's last-read report."""
