"""What an effect's handler is given."""

from dataclasses import dataclass

from bot.engine.codec import Job
from bot.engine.host import Bot


@dataclass(slots=True)
class Attempt:
    bot: Bot
    job: Job
    again: bool = False
    """The job may have run before, so the handler first checks whether its post, turn or draft exists already."""
    restarted: bool = False
    """The job was in the outbox when this process took over."""
