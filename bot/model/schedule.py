"""Who may run a turn, and where: the scheduler's record, and what it and requirements tell each other."""

from typing import Literal

from msgspec import Struct

from bot.model import addresses
from bot.model.agents import AgentRef, Role
from bot.model.cards import CardRef, Person
from bot.model.events import Event
from bot.model.overview import StopKind
from bot.model.problem import Problem, Source
from bot.model.spending import Amount

Lane = Literal["talk", "work"]
LANES: tuple[Lane, ...] = ("talk", "work")
HoldReason = Literal["queued", "unhealthy", "login", "quota", "quota_limit", "machine", "maintenance", "budget"]


class Hold(Struct, frozen=True):
    reason: HoldReason
    ahead: int = 0
    until: float | None = None


class SchedulerEvent(Event):
    @property
    def address(self) -> str:
        return addresses.SCHEDULER


class SlotRequest(SchedulerEvent, tag="Want", kw_only=True):
    """A requirement wants to start a turn. It keeps a slot that it has. The answer is Granted or Held."""

    requirement: str
    lane: Lane
    roles: list[Role]
    """In order of preference. Empty when only the machine is needed, for git."""
    repos: list[str]
    since: float
    title: str = ""
    place: str = ""
    machine: str = ""
    pinned: bool = False
    """It has to run on `machine`, which holds its worktrees."""
    urgent: bool = False
    preempts: bool = False
    """If no slot is free, other work is paused to make room."""
    first: bool = False
    """No work has been done on it yet."""
    force: bool = False
    """A person asked to try now, whatever is known of logins and quota."""


class SlotRelease(SchedulerEvent, tag="Release", kw_only=True):
    requirement: str
    lane: Lane


class Granted(Event, kw_only=True):
    lane: Lane
    machine: str
    machine_name: str
    role: Role | None = None
    agent: AgentRef | None = None


class Held(Event, kw_only=True):
    lane: Lane
    hold: Hold


class TurnOver(SchedulerEvent, kw_only=True):
    """The requirement keeps its slot, but its agent no longer runs."""

    requirement: str
    lane: Lane


class MarkUrgent(SchedulerEvent, kw_only=True):
    """Updates the requests that a requirement has already made."""

    requirement: str
    preempts: bool


class TitleChanged(Event, kw_only=True):
    """Sent to the scheduler and the list of long waits, which keep a copy of the title."""

    requirement: str
    title: str
    """Empty once the card is confidential."""


class Preempted(Event, kw_only=True):
    """Asks a requirement to pause, and so to release its slot for an urgent one."""

    by: str


class PreemptionOver(Event, kw_only=True):
    """A slot is free again for the requirement that was preempted."""

    by: str


class AgentWorks(SchedulerEvent, kw_only=True):
    """A turn got past the agent's login and quota."""

    agent: AgentRef
    machine_name: str
    began_at: float = 0


class MachineUp(SchedulerEvent, kw_only=True):
    id: str
    name: str
    repos: list[str]
    agents: dict[str, AgentRef]
    max_running: int
    alone: bool = True
    """Its store serves no other machine."""


class MachineDown(SchedulerEvent, kw_only=True):
    id: str


class MachineLost(Event, kw_only=True):
    """Sent to a requirement that had a slot there."""

    lane: Lane


class Maintenance(SchedulerEvent, kw_only=True):
    on: bool
    by: Person
    card: CardRef | None = None


class QueueAsked(SchedulerEvent, kw_only=True):
    card: CardRef


class DigestAsked(SchedulerEvent, kw_only=True):
    card: CardRef


class Interruption(SchedulerEvent, kw_only=True):
    requirement: str
    paused: bool
    title: str = ""
    place: str = ""
    by: str = ""
    """The urgent requirement that it is paused for."""


class UrgentStop(SchedulerEvent, kw_only=True):
    """What an urgent requirement waits for, while it has no place in the queue to show that."""

    requirement: str
    stop: StopKind | None


class QueueEntry(Struct):
    """A requirement's slot in one lane, or its wait for one."""

    request: SlotRequest
    waiting: bool = True
    machine: str = ""
    counted: bool = False
    """It takes up one of the machine's slots."""
    agent: AgentRef | None = None
    hold: Hold | None = None
    held_by: list[str] = []
    """The outages that hold it."""
    started_at: float = 0
    """When it got its slot."""
    granted_at: float = 0
    """When its present turn was allowed to start."""
    preempted_by: str = ""
    """The urgent requirement that it makes room for. Its entry stays, so that it keeps its position in the queue."""
    reserved_until: float | None = None
    """It was told to resume. If it has not asked for the slot by then, someone else has paused it."""


class Outage(Struct):
    machine_name: str
    sources: dict[Source, Problem]
    trial_at: float = 0
    """When a login or quota may next be tried."""
    refused_at: float = 0
    """When a turn last failed of it."""
    waiting: int = 0
    trial: str = ""
    """The id of the trial turn that is under way."""
    retires_at: float | None = None
    """For a dead machine that nothing waits for: when it is given up."""

    @property
    def problem(self) -> Problem:
        return next(iter(self.sources.values()))

    @property
    def refusal(self) -> Problem | None:
        """A lost login or a spent quota that a turn ran into. Only another turn can show that it is over."""
        problem = self.sources.get("work")
        return problem if problem and problem.kind in ("login", "quota") else None


class Schedule(Struct):
    machines: dict[str, MachineUp] = {}
    down: list[str] = []
    entries: dict[str, QueueEntry] = {}
    outages: dict[str, Outage] = {}
    interruptions: dict[str, Interruption] = {}
    urgent_stops: dict[str, StopKind] = {}
    maintenance: bool = False
    spending_day: str = ""
    spent: Amount = Amount()
    """What was spent on `spending_day`."""
    digest_day: str = ""
    """The last day whose digest was due."""
    wake_at: float | None = None
