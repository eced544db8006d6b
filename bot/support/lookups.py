"""A service's answers that seldom change, such as who someone is."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

from cachetools import FIFOCache

T = TypeVar("T")
_MOST_KEPT = 5000


class Lookups(Generic[T]):
    """Answers are kept for `fresh` seconds. Those who ask at the same time share one call; a failure is not kept."""

    def __init__(self, look_up: Callable[[str], Coroutine[Any, Any, T]], fresh: float = 300) -> None:
        self._look_up, self._fresh = look_up, fresh
        self._kept: FIFOCache[str, tuple[float, asyncio.Task[T]]] = FIFOCache(_MOST_KEPT)

    async def get(self, key: str) -> T:
        stale_at, task = self._kept.get(key, (0, None))
        if not task or stale_at < time.monotonic() or (task.done() and (task.cancelled() or task.exception())):
            task = asyncio.create_task(self._look_up(key))
            self._kept[key] = time.monotonic() + self._fresh, task
        return task.result() if task.done() else await asyncio.shield(task)

    def forget(self, key: str) -> None:
        self._kept.pop(key, None)
