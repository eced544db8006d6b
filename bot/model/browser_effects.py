"""The effects that use a browser, and their outcomes. A broken app or a missing browser is an outcome too."""

from bot.model.checkouts import Checkout
from bot.model.effects import RequirementEffect
from bot.model.outcomes import Outcome
from bot.model.pictures import Picture
from bot.model.walkthroughs import Mockup, Replay, Walkthrough


class BrowserEffect(RequirementEffect, kw_only=True):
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


class Verified(Outcome, kw_only=True):
    replays: list[Replay]


class MockupsRendered(Outcome, kw_only=True):
    pictures: list[Picture] = []
    problems: list[str] = []
    """Why a mock-up has no picture, or was drawn without the real page. For the journal."""
