"""What the rules want done. Every effect may run again, after an unclear answer or a restart."""

from typing import Any, Literal

from msgspec import Struct

from bot.model.agents import AgentRef, StepName
from bot.model.cards import Attachment, Button, CardRef, Message, Person, Purpose
from bot.model.checkouts import Checkout
from bot.model.notice import Notice
from bot.model.order import Order
from bot.model.pictures import Picture
from bot.model.walkthroughs import Mockup, Walkthrough


class Effect(Struct, tag=True, kw_only=True):
    machine: str = ""
    """The id of the machine where it has to run. Empty: on whichever machine leads."""
    ticket: str = ""
    """Its outcome carries this back to the record that asked. With none, no outcome is wanted."""

    @property
    def lane(self) -> str:
        """Effects of one lane run one at a time, in order."""
        raise NotImplementedError


class CardEffect(Effect, kw_only=True):
    card: CardRef

    @property
    def lane(self) -> str:
        return f"posts {self.card.key}"


class Post(CardEffect, kw_only=True):
    """Outcome: Posted."""

    message: Message
    purpose: Purpose = "note"
    buttons: list[Button] = []
    hints: dict[str, Any] = {}
    """See `bot.ports.cards.Outgoing`."""
    pictures: list[Picture] = []


class Edit(CardEffect, kw_only=True):
    """Rewrite a post. A later edit of the same post replaces one that still waits."""

    post: str
    message: Message
    purpose: Purpose = "status"
    buttons: list[Button] = []
    pictures: list[Picture] = []
    """The pictures that the post has and is to keep."""
    hints: dict[str, Any] = {}

    @property
    def lane(self) -> str:
        return f"edits {self.card.service}:{self.post}"


class Receipt(CardEffect, kw_only=True):
    post: str

    @property
    def lane(self) -> str:
        return f"receipts {self.card.key}"


class ReadCard(CardEffect, kw_only=True):
    """Outcome: whatever was missed, then CardRead."""

    since: float | None
    posts: list[str] = []
    reply: str = ""
    """See `bot.ports.cards.Cards.read`."""
    optional: bool = False
    """It is dropped where the bot may post but not read."""

    @property
    def lane(self) -> str:
        return f"reads {self.card.key}"


class ReadDiscussion(CardEffect, kw_only=True):
    """Outcome: DiscussionRead."""

    mention: str

    @property
    def lane(self) -> str:
        return f"reads {self.card.key}"


class FindLink(CardEffect, kw_only=True):
    """Outcome: LinkFound."""

    @property
    def lane(self) -> str:
        return f"receipts {self.card.key}"


class MakeCard(CardEffect, kw_only=True):
    """Open another card in the same place. Outcome: CardMade."""

    title: str
    message: Message
    confidential: bool = False


class PostWaiting(CardEffect, kw_only=True):
    """List what waits for a person: everything in a direct message, else only this place's cards."""

    person: Person
    even_if_none: bool = True


class PostLogin(CardEffect, kw_only=True):
    person: Person


class Notify(Effect, kw_only=True):
    """Send a notice through an entry of `notifiers`. Outcome: Posted."""

    notifier: str
    notice: Notice

    @property
    def lane(self) -> str:
        return f"notify {self.notifier}"


class TurnRef(Struct):
    id: str
    requirement: str
    step: StepName
    agent: AgentRef
    agent_id: str
    role: str
    machine: str
    """The machine's id, which outlasts a change of its name."""
    machine_name: str = ""


class RequirementEffect(Effect, kw_only=True):
    requirement: str

    @property
    def lane(self) -> str:
        return f"worker {self.requirement}"


class TurnEffect(RequirementEffect, kw_only=True):
    turn: TurnRef

    @property
    def lane(self) -> str:
        return f"{'talk' if self.turn.step == 'clarify' else 'worker'} {self.requirement}"


class CardContext(Struct):
    """What the engine needs to look up the rest of a conversation's prompt."""

    card: CardRef
    title: str
    requester: Person
    running_order: Order | None


class StartTurn(TurnEffect, kw_only=True):
    """Outcome: TurnStarted, or TurnEnded when it is refused."""

    title: str
    repos: list[str]
    prompt: Message
    order: Order | None = None
    heard: list[str] = []
    """The ids of the replies that the prompt itself holds."""
    context: CardContext | None = None
    lines: int = 0
    """How many lines the thread had when the turn was started."""
    service: str = ""
    attachments: list[Attachment] = []
    pictures: list[Picture] = []
    """Pictures that the bot made, for the agent to look at."""


class AwaitTurn(TurnEffect, kw_only=True):
    """Outcome: TurnEnded, with any TurnAsked on the way."""

    repos: list[str]
    checkouts: list[Checkout] = []
    order: Order | None = None
    urgent: bool = False
    """For urgent work, the outcome also has its diff and the default target branches."""

    @property
    def lane(self) -> str:
        return f"wait {self.turn.id}"


class StopTurn(TurnEffect, kw_only=True):
    pass


class AnswerTurn(TurnEffect, kw_only=True):
    request: str
    allow: bool
    text: str = ""


class ReleaseAgent(TurnEffect, kw_only=True):
    """The agent of this turn gets no further one."""


class SyncOrder(RequirementEffect, kw_only=True):
    """Outcome: OrderFiled."""

    order: Order


class ReadReport(RequirementEffect, kw_only=True):
    """Outcome: ReportRead."""

    order: Order

    @property
    def lane(self) -> str:
        return f"report {self.requirement}"


class Inspect(RequirementEffect, kw_only=True):
    """Outcome: Inspected."""

    order: Order
    checkouts: list[Checkout]
    urgent: bool = False


class CleanUp(RequirementEffect, kw_only=True):
    what: Literal["talk", "work"]
    checkouts: list[Checkout] = []

    @property
    def lane(self) -> str:
        return f"{'talk' if self.what == 'talk' else 'worker'} {self.requirement}"


class GitEffect(RequirementEffect, kw_only=True):
    checkout: Checkout

    @property
    def lane(self) -> str:
        return f"git {self.requirement}"


class Prepare(GitEffect, kw_only=True):
    """Outcome: Prepared."""

    early: bool = False
    """The summary still waits for its yes. It is tried once, and a failure is nobody's problem yet."""


class Check(GitEffect, kw_only=True):
    """Outcome: Checked."""


class ReadDraft(GitEffect, kw_only=True):
    """Read the draft just before a push, so that the push overtakes no comment. Outcome: its events, then DraftRead."""


class Push(GitEffect, kw_only=True):
    """Outcome: Pushed, or GaveUp."""


class OpenDraft(GitEffect, kw_only=True):
    """Open the draft, or bring its description up to date. Outcome: Drafted, or GaveUp."""

    title: str
    description: Message
    card_url: str
    pictures: list[Picture] = []


class TellDraft(GitEffect, kw_only=True):
    message: Message
    discussion: str = ""

    @property
    def lane(self) -> str:
        return f"draft {self.requirement}"


class BrowserEffect(RequirementEffect, kw_only=True):
    """A broken app or a missing browser is reported in the outcome, and is no failure of the effect."""

    checkouts: list[Checkout]

    @property
    def lane(self) -> str:
        return f"git {self.requirement}"


class Verify(BrowserEffect, kw_only=True):
    """Outcome: Verified."""

    walkthroughs: list[Walkthrough]


class RenderMockups(BrowserEffect, kw_only=True):
    """Outcome: MockupsRendered."""

    mockups: list[Mockup]
