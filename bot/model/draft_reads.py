"""Reading a draft just before a push, so that the push overtakes no comment."""

from bot.model.effects import GitEffect
from bot.model.outcomes import Outcome


class ReadDraft(GitEffect, kw_only=True):
    """Outcome: DraftRead, after the events for whatever has happened to the draft."""


class DraftRead(Outcome):
    pass
