"""How an adapter plugs in. An entry point in the group `reqbot.adapters` names its Manifest."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from bot.model.cards import CardRef, Person
    from bot.model.events import Event
    from bot.model.overview import OpenDraftView, Overview
    from bot.model.problem import Problem, ProblemKind
    from bot.model.settings import Settings
    from bot.ports.agents import Runtime
    from bot.ports.browser import Browser
    from bot.ports.cards import Cards
    from bot.ports.forge import Drafts, Forge
    from bot.ports.notify import Sender
    from bot.ports.orders import Orders
    from bot.ports.store import Store
    from bot.ports.vcs import Vcs


@dataclass(frozen=True, slots=True)
class Manifest:
    """Code is named as `module:attribute`, and imported only when it is used."""

    name: str
    factory: str = ""
    """Takes the Host and returns the Adapter. It is called inside the running loop, and does no I/O."""
    section: str = ""
    """Its key in reqbot.toml. Where the file lacks it the adapter is off, unless it is `always` on."""
    settings: str = ""
    """The section's type: a `bot.model.setting_types.Section`, or a list of them.
    The value is then at `host.settings.sections[section]`."""
    always: bool = False
    secrets: tuple[str, ...] = ()
    """Environment variables without which it cannot start."""
    optional_secrets: tuple[str, ...] = ()
    place_key: str = ""
    """A repository's key that lists places of the service `name`, such as `slack_channels`."""
    alert_key: str = ""
    """The key under [alerts] that names a channel of the service. It marks a chat with direct messages."""
    wizard: str = ""
    """A `bot.support.guide.Guide`, with which `reqbot configure` sets the service up."""
    runtime: bool = False
    """Agents may name it as their runtime."""
    store: str = ""
    """An async function of the `store` setting, the data folder and a `secret` function that opens a Store."""
    store_schemes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Probe:
    name: str
    """What it looks at, for `doctor`. Unique."""
    run: Callable[[], Awaitable[list[Problem]]]
    """What is wrong now. Each problem that it reported earlier and leaves out has cleared."""
    kind: ProblemKind = "service"
    subject: str = ""
    blocks: str = ""
    """`kind`, `subject` and `blocks` describe the problem if `run` raises or hangs. The subject defaults to `name`."""
    deadline: float = 30


@dataclass(frozen=True, slots=True)
class Finding:
    """One line of `doctor`."""

    subject: str
    ok: bool
    text: str
    cure: str = ""
    warning: bool = False
    """Worth knowing, but no fault."""


class Console(Protocol):
    async def login_link(self, person: Person) -> str: ...

    async def link(self, requirement: str = "") -> str:
        """The address of a requirement's page, or of the first page. It logs nobody in."""


@dataclass
class Adapter:
    """The ports that one adapter fills, and its background work. Subclass it."""

    cards: Mapping[str, Cards] = field(default_factory=dict)
    """By service."""
    senders: Mapping[str, Sender] = field(default_factory=dict)
    """By a notifier's `kind`."""
    runtime: Runtime | None = None
    vcs: Vcs | None = None
    drafts: Drafts | None = None
    forge: Forge | None = None
    orders: Orders | None = None
    console: Console | None = None
    browser: Browser | None = None

    async def start(self) -> None:
        """Before serving. Raises Refused for what must stop the start, such as a port in use; a service that is
        merely down must not. Commands such as `doctor` use an adapter without calling it."""

    async def listen(self) -> None:
        """Runs on every machine while it serves. If it raises, it is started again with back-off."""

    async def poll(self) -> None:
        """Like `listen`, but only on the machine that leads; it is cancelled when the lead passes on."""

    async def hook(self, headers: Mapping[str, str], body: bytes) -> int:
        """A request to `/hooks/<name>`. Returns the HTTP status."""
        return 404

    def probes(self) -> list[Probe]:
        """For the self-check and `doctor`. Asked for before each round, since settings change."""
        return []

    async def examine(self) -> list[Finding]:
        """For `doctor` alone: slower or deeper than the probes. Changes nothing."""
        return []

    async def close(self) -> None: ...


class Host(Protocol):
    """The bot, as an adapter sees it."""

    @property
    def settings(self) -> Settings:
        """Current: read it each time."""

    @property
    def store(self) -> Store:
        """For `recall` and `remember` under keys that begin with the adapter's name, and for the queries."""

    @property
    def adapters(self) -> Mapping[str, Adapter]: ...

    def now(self) -> float: ...

    def secret(self, name: str) -> str:
        """Empty if it is not set."""

    def text(self, key: str, /, **values: Any) -> str:
        """A message from templates/messages, in the configured language."""

    async def submit(self, *events: Event, to: str = "") -> None:
        """Returns once the events are durably applied, so acknowledge after it. Raises if they could not be."""

    async def open_cards(self, service: str) -> Sequence[Overview]:
        """The requirements to watch in this service: unfinished, or active within a day. Closed cards are left out."""

    async def requirement_of(self, card: CardRef) -> Overview | None:
        """The requirement of a card, finished or not."""

    async def reply_ids(self, requirement: str) -> list[str]:
        """The ids of people's stored replies, by which an adapter finds out which of them were deleted."""

    async def open_drafts(self) -> Sequence[OpenDraftView]: ...

    async def report(self, source: str, *problems: Problem) -> None:
        """All that is wrong now with one activity, such as a poll; none when it went well. Only changes cost anything,
        and it never raises."""

    def is_alive(self) -> bool:
        """Whether the loop is keeping up."""
