"""How long to wait after a failure: twice as long each time, up to a limit."""

import asyncio
from dataclasses import dataclass


@dataclass(slots=True)
class Backoff:
    first: float
    longest: float
    failures: int = 0

    def next(self) -> float:
        """Count one more failure, and return the seconds to wait after it."""
        self.failures += 1
        return min(self.first * 2.0 ** min(self.failures - 1, 64), self.longest)

    async def sleep(self) -> None:
        await asyncio.sleep(self.next())

    def reset(self) -> None:
        self.failures = 0
