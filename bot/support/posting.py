"""Posts a text that was split into parts, each part exactly once, across failures and restarts."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Generic, TypeVar

Sent = TypeVar("Sent")
_MOST_UNFINISHED = 1000


class PartPoster(Generic[Sent]):
    """`Sent` is whatever the service answers for one part. Keep one poster for the adapter's whole life."""

    def __init__(self) -> None:
        # An attempt that follows a rate limit is not marked `again`, so only this tells where to go on.
        self._unfinished: dict[str, dict[int, Sent]] = {}

    async def post(
        self,
        marker: str,
        count: int,
        send: Callable[[int], Awaitable[Sent]],
        find_sent: Callable[[], Awaitable[Mapping[int, Sent]]],
        again: bool,
    ) -> Sent:
        """Returns the last part. Parts are numbered from 0.

        `send` posts one part, marked with `marker` and its number. `find_sent` is called only if `again` is set, and
        reads those marks back. Anyone can copy a mark, so it must count only the bot's own messages.
        """
        sent = self._unfinished.setdefault(marker, {})
        if len(self._unfinished) > _MOST_UNFINISHED:
            del self._unfinished[next(iter(self._unfinished))]
        if again:
            sent.update(await find_sent())
        for number in range(count):
            if number not in sent:
                sent[number] = await send(number)
        self._unfinished.pop(marker, None)
        return sent[count - 1]
