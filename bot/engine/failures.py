"""What to make of an effect that failed: how long to wait, when it is a problem, and when to give up."""

from contextlib import suppress
from dataclasses import dataclass

from bot.engine.attempt import Attempt
from bot.model.durations import DAY
from bot.model.effects import CardEffect, Effect, GitEffect, Notify, OpenDraft, Prepare, Push, TurnEffect
from bot.model.outcomes import GaveUp
from bot.model.problem import Problem
from bot.model.settings import Settings
from bot.ports.errors import NotYet, RateLimited, Refused, words_of
from bot.ports.store import StoreError
from bot.support.backoff import Backoff
from bot.support.notes import Note
from bot.support.secrets import mask

_FIRST_WAIT = 0.4
_LONGEST_WAIT = 20
_LONGEST_WAIT_IF_REFUSED = 120
_PROBLEM_AFTER = 30
_FEWEST_ATTEMPTS = 4
_BRANCH_LAG = 120
_FAILURES = Note("failures", tuple[int, float], expires=30 * DAY)


@dataclass(frozen=True, slots=True)
class Failure:
    effect: Effect
    error: Exception
    attempts: int
    seconds: float
    """Since it first failed."""

    @property
    def text(self) -> str:
        return mask(words_of(self.error))[-1500:]

    @property
    def is_delivery(self) -> bool:
        return isinstance(self.effect, Push | OpenDraft)

    @property
    def wait(self) -> float:
        if isinstance(self.error, RateLimited):
            return self.error.seconds
        longest: float = _LONGEST_WAIT_IF_REFUSED if isinstance(self.error, Refused) else _LONGEST_WAIT
        if self.seconds < _PROBLEM_AFTER:
            # Only a failure reports the problem, so one try falls on that moment.
            longest = max(_PROBLEM_AFTER - self.seconds, _FIRST_WAIT)
        return Backoff(_FIRST_WAIT, 5 if isinstance(self.error, NotYet) else longest, self.attempts - 1).next()

    def gave_up(self, settings: Settings) -> GaveUp | None:
        """Only a push and a draft stop for a person. All else is tried until it works."""
        patience = max(sum(settings.recovery.retry_after), _BRANCH_LAG if isinstance(self.error, NotYet) else 0)
        is_spent = isinstance(self.error, Refused) or (self.attempts >= _FEWEST_ATTEMPTS and self.seconds >= patience)
        return GaveUp(error=self.text, attempts=self.attempts) if self.is_delivery and is_spent else None

    @property
    def problem(self) -> Problem | None:
        effect = self.effect
        if isinstance(effect, Prepare) and isinstance(self.error, Refused):
            return Problem("setup", effect.checkout.repo, self.text[-400:])
        if self.seconds < _PROBLEM_AFTER or isinstance(self.error, NotYet):
            return None
        match effect:
            case CardEffect():
                subject = effect.card.service
            case Notify():
                subject = effect.notifier
            case TurnEffect():
                subject = effect.turn.agent.runtime
            case GitEffect():
                subject = effect.checkout.repo
            case _:
                subject = "files"
        return Problem("effect", subject, self.text[-400:])


async def note_failure(attempt: Attempt, failure: Failure, since: float) -> None:
    """Only what can be given up needs its count after a restart. A count that is lost costs a few more tries."""
    if failure.is_delivery:
        with suppress(StoreError):
            await _FAILURES.set(attempt.bot.store, (failure.attempts, since), attempt.job.id)


async def recall_failures(attempt: Attempt, effect: Effect) -> tuple[int, float | None]:
    """How often it failed before this process took over, and since when."""
    if attempt.restarted and isinstance(effect, Push | OpenDraft):
        with suppress(StoreError):
            return await _FAILURES.get(attempt.bot.store, attempt.job.id) or (0, None)
    return 0, None
