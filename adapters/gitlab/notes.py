"""Writing a note exactly once, on an issue or a merge request."""

import asyncio

from adapters.gitlab.api import Api, Json, seconds
from adapters.gitlab.directory import Directory
from bot.model.durations import DAY
from bot.support import forge_text
from bot.support.splitting import split

_PART_CHARACTERS = 200_000
"""Defusing can make a text four times as long, and a note holds a million characters."""
_CLOCK_DOUBT = DAY


def parts(markdown: str) -> list[str]:
    return split(markdown, lambda part: len(part) <= _PART_CHARACTERS)


class Notes:
    def __init__(self, api: Api, directory: Directory) -> None:
        self._api, self._directory = api, directory

    async def write(self, item: str, markdown: str, marker: str, again: bool, age: float = 0, thread: str = "") -> Json:
        """Returns the last part. `item` is the API's path, and `age` how long ago it was first wanted, if known."""
        written = await self._written(item, age) if again else {}
        path = f"{item}/discussions/{thread}/notes" if thread else f"{item}/notes"
        for number, part in enumerate(parts(markdown)):
            name = f"{marker}_{number}" if number else marker
            # Parsing a long text takes seconds.
            body = await asyncio.to_thread(forge_text.marked, part, name)
            note = written.get(name) or await self._api.post(path, body=body)
        return note

    async def _written(self, item: str, age: float) -> dict[str, Json]:
        found = {}
        async for note in self._api.each(f"{item}/notes", order_by="created_at", sort="desc"):
            if age and seconds(note["created_at"]) < self._api.now() - age - _CLOCK_DOUBT:
                break
            if await self._directory.is_me(note["author"]):
                found[forge_text.marker_of(note["body"])] = note
        return found
