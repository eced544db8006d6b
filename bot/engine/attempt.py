"""What an effect's handler is given."""

from dataclasses import dataclass

from bot.engine.codec import Job
from bot.engine.host import Bot


@dataclass(slots=True)
class Attempt:
    bot: Bot
    job: Job
    again: bool = False
    """It may have run before, so it has to look first."""
    restarted: bool = False
    """It was in the outbox when this process took over."""
