"""What to do when an effect fails: drop it, give it up to a person, or wait and try again."""

from dataclasses import dataclass

from bot.model.durations import DAY, MINUTE
from bot.model.effects import (
    AnswerTurn,
    BrowserEffect,
    CardEffect,
    CleanUp,
    Edit,
    Effect,
    FindLink,
    GitEffect,
    Inspect,
    Notify,
    OpenDraft,
    Prepare,
    Push,
    ReadDraft,
    Receipt,
    ReleaseAgent,
    RequirementEffect,
    StartTurn,
    StopTurn,
    SyncOrder,
    TellDraft,
    TurnEffect,
)
from bot.model.outcomes import GaveUp
from bot.model.problem import Problem
from bot.model.settings import Settings
from bot.ports.errors import Gone, NotYet, RateLimited, Refused, Unpostable, words_of
from bot.ports.store import StoreError
from bot.support.backoff import Backoff
from bot.support.secrets import mask

_FIRST_WAIT = 0.4
_LONGEST_WAIT = 20
_LONGEST_WAIT_IF_REFUSED = 2 * MINUTE
_LONGEST_WAIT_IF_NOT_YET = 5
_PROBLEM_AFTER = 30
_FEWEST_ATTEMPTS = 4
_BRANCH_LAG = 2 * MINUTE

_PERMANENT: dict[type[Effect], tuple[type[Exception], ...]] = {
    Notify: (Gone, Unpostable),
    TellDraft: (Gone, Unpostable),
    AnswerTurn: (Gone, Refused),
    ReleaseAgent: (Gone, Refused),
    StopTurn: (Gone,),
}
"""Failures that neither time nor a person will cure, so the effect is dropped. Handlers deal with those that have an
outcome of their own, such as a post whose words are refused."""
_DISPENSABLE = Edit | Receipt | FindLink | TellDraft | ReleaseAgent | CleanUp
"""No work waits for these, so they are dropped after failing for a day."""
DELIVERIES = Push | OpenDraft | ReadDraft
"""When one of these keeps failing, a person is asked. It is still retried unless it was refused, and a success
withdraws the ask."""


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
    def is_permanent(self) -> bool:
        is_too_late = isinstance(self.effect, _DISPENSABLE) and self.seconds > DAY
        return is_too_late or isinstance(self.error, _PERMANENT.get(type(self.effect), ()))

    @property
    def wait(self) -> float:
        if isinstance(self.error, RateLimited):
            return self.error.seconds
        longest: float = _LONGEST_WAIT_IF_REFUSED if isinstance(self.error, Refused) else _LONGEST_WAIT
        if isinstance(self.error, NotYet):
            longest = _LONGEST_WAIT_IF_NOT_YET
        elif self.seconds < _PROBLEM_AFTER:
            # The alert is raised by a failed try, so one is timed for the moment when the alert is due.
            longest = max(_PROBLEM_AFTER - self.seconds, _FIRST_WAIT)
        return Backoff(_FIRST_WAIT, longest, self.attempts - 1).next()

    def gave_up(self, settings: Settings) -> GaveUp | None:
        patience = max(sum(settings.recovery.retry_after), _BRANCH_LAG if isinstance(self.error, NotYet) else 0)
        is_refused = isinstance(self.error, Refused | Gone)
        is_exhausted = is_refused or (self.attempts >= _FEWEST_ATTEMPTS and self.seconds >= patience)
        if not (is_exhausted and isinstance(self.effect, DELIVERIES)):
            return None
        return GaveUp(error=self.text, attempts=self.attempts, away=not is_refused)

    @property
    def problem(self) -> Problem | None:
        effect = self.effect
        waiting = (effect.requirement,) if isinstance(effect, RequirementEffect) else ()
        if isinstance(effect, Prepare) and isinstance(self.error, Refused):
            return Problem("setup", effect.checkout.repo, self.text[-400:], requirements=waiting)
        if self.seconds < _PROBLEM_AFTER or isinstance(self.error, NotYet | StoreError):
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
            case BrowserEffect():
                subject = "browser"
            case _:
                subject = "files"
        return Problem("effect", subject, self.text[-400:], requirements=waiting)


def may_overtake(later: Effect, earlier: Effect) -> bool:
    """Whether an effect may go ahead of one in its lane that is failing, since it does not depend on that one."""
    match later, earlier:
        case (StopTurn(), _) | (_, ReleaseAgent()):
            return True
        case AnswerTurn() | ReleaseAgent() | CleanUp(), SyncOrder() | Inspect():
            return not (isinstance(later, CleanUp) and isinstance(earlier, Inspect))
        case StartTurn() | SyncOrder() | Inspect(), SyncOrder():
            return not later.order or later.order.key != earlier.order.key
        case TellDraft(), TellDraft():
            return (later.checkout.repo, later.discussion) != (earlier.checkout.repo, earlier.discussion)
    return False
