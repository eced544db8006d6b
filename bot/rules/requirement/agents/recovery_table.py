"""What to try after each kind of interruption: one table for every step and runtime."""

from dataclasses import dataclass
from typing import Literal

from bot.model.overview import RecoveryKind
from bot.model.settings import Recovery

Cause = Literal["timeout", "invalid_result", "agent_error", "transient", "quota", "login", "context", "partial"]

REDO = "redo"
FALLBACK = "fallback"
VANISHINGS_A_DAY = 3


@dataclass(frozen=True, slots=True)
class Remedy:
    kind: RecoveryKind
    spends: tuple[str, ...]
    """It can be taken only while none of these is used up. Causes that share a name share one allowance."""
    after: float = 0


def remedies(cause: Cause, recovery: Recovery, has_fallback: bool) -> list[Remedy]:
    fallback = [Remedy("fallback", (FALLBACK,))] if has_fallback else []
    redo = Remedy("redo", (REDO,))
    match cause:
        case "timeout" | "invalid_result" | "agent_error" if not recovery.self_heal:
            return []
        case "timeout":
            return [Remedy("extend_timeout", ("extension",))]
        case "invalid_result":
            return [Remedy("remind", ("reminder",)), redo]
        case "agent_error":
            return [Remedy("fallback", (FALLBACK, REDO)), redo] if has_fallback else [redo]
        case "transient":
            retries = _repeated("retry", "retry", recovery.retry_after)
            resumes = _repeated("auto_resume", "resume", [recovery.resume_after] * 2 if recovery.resume_after else [])
            return [*retries, *fallback, *resumes]
        case "quota":
            return [*fallback, *_repeated("quota_wait", "quota wait", [0, 0])]
        case "login":
            return fallback
        case "context":
            return _repeated("continuation", "new context", [0, 0])
        case "partial":
            return [Remedy("continuation", ("second part",))]


def next_remedy(cause: Cause, used: list[str], recovery: Recovery, has_fallback: bool) -> Remedy | None:
    return next(
        (remedy for remedy in remedies(cause, recovery, has_fallback) if set(used).isdisjoint(remedy.spends)), None
    )


def _repeated(kind: RecoveryKind, name: str, waits: list[float]) -> list[Remedy]:
    return [Remedy(kind, (f"{name} {number}",), wait) for number, wait in enumerate(waits, 1)]
