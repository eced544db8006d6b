"""Mock-ups and walkthroughs as agents write them, and what the bot found when it replayed them."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from bot.model.browser_steps import Steps, Target
from bot.model.pictures import Caption, Picture

MOST_WALKTHROUGHS = 20
MOST_MOCKUPS = 4
PICTURES_A_WALKTHROUGH = 3
PICTURES_A_DELIVERY = 4

Verdict = Literal["passed", "failed", "not_checked"]
Reason = Literal["", "no_app", "no_browser", "no_sandbox", "no_start", "no_login", "out_of_time", "browser_fault"]
"""Why a walkthrough was not replayed to its end."""


class Walkthrough(Struct, omit_defaults=True):
    criterion: Annotated[int, Meta(ge=1, le=99)]
    steps: Steps = []
    run: Annotated[list[Annotated[str, Meta(max_length=2000, pattern=r"^[^\x00]*$")]], Meta(max_length=50)] = []
    repo: str = ""
    """Needed only where the requirement changes several."""

    def __post_init__(self) -> None:
        if bool(self.steps) == bool(self.run):
            raise ValueError("a walkthrough has either `steps` or `run`")
        if self.steps and not any(step.is_positive for step in self.steps):
            raise ValueError("`steps` need an `expect` or `expect_download`, since `expect_no` passes on any page")
        if sum(step.action == "picture" for step in self.steps) > PICTURES_A_WALKTHROUGH:
            raise ValueError(f"a walkthrough takes at most {PICTURES_A_WALKTHROUGH} pictures")


class Mockup(Struct, omit_defaults=True):
    html: Annotated[str, Meta(pattern=r"\S", max_length=200_000)]
    caption: Caption = ""
    steps: Steps = []
    after: Target | None = None
    """The element of the running page that `html` is put after. Without it, `html` is a whole page."""
    repo: str = ""

    def __post_init__(self) -> None:
        if self.steps and not self.after:
            raise ValueError("a mock-up with `steps` needs `after`, the element that it follows")

    @property
    def needs_app(self) -> bool:
        """It goes into a page of the app, or uses one of the app's files."""
        return bool(self.after or re.search(r"""(?:href|src)=["']?/(?!/)[\w/.-]*\.\w""", self.html))


Walkthroughs = Annotated[list[Walkthrough], Meta(max_length=MOST_WALKTHROUGHS)]
Mockups = Annotated[list[Mockup], Meta(max_length=MOST_MOCKUPS)]


class Failure(Struct, omit_defaults=True):
    """What a worker needs to mend a walkthrough."""

    error: str
    step: int = 0
    """Counts from 1; 0 if it failed before the first."""
    path: str = ""
    """Of the page that was open."""
    snapshot: str = ""
    """The page's accessibility tree, which lists the roles and names that a step can use."""
    output: str = ""
    """The end of what the app or the command printed."""


class Replay(Struct, omit_defaults=True):
    """One walkthrough, tried on the commit and on the target branch."""

    walkthrough: Walkthrough
    verdict: Verdict
    before: Verdict = "not_checked"
    reason: Reason = ""
    failure: Failure | None = None
    failed_requests: list[str] = []
    """Also for one that passed: a missing style sheet changes its picture."""
    pictures: list[Picture] = []
    withheld: bool = False
    """A picture was dropped, because the page showed a secret."""


class CriterionEvidence(Struct):
    criterion: int
    text: str
    verdict: Verdict
    before: Verdict
    commit: str
    seen: bool
    """The verdict comes from the browser, and not from the builder's own test."""
    replays: list[Replay]

    @property
    def public(self) -> dict[str, Any]:
        """For `show --json`."""
        row = {"criterion": self.criterion, "verdict": self.verdict, "before": self.before, "commit": self.commit}
        reason = next((each.reason for each in self.replays), "no_walkthrough")
        return row | {"reason": reason} if self.verdict == "not_checked" else row


def evidence(criteria: Sequence[str], replays: Sequence[Replay], commit: str) -> list[CriterionEvidence]:
    """A row for each of the summary's criteria, and for any other number that a walkthrough names."""
    texts = dict(enumerate(criteria, 1))
    rows = []
    for number in sorted({*texts, *(each.walkthrough.criterion for each in replays)}):
        own = [each for each in replays if each.walkthrough.criterion == number]
        in_browser = _combined([each.verdict for each in own if each.walkthrough.steps])
        by_command = _combined([each.verdict for each in own if each.walkthrough.run])
        # A test that passes counts even where the browser could not be used.
        verdict = by_command if in_browser == "not_checked" or by_command == "failed" else in_browser
        seen, before = in_browser == verdict != "not_checked", _combined([each.before for each in own])
        own.sort(key=lambda each: each.verdict != verdict)
        rows.append(CriterionEvidence(number, texts.get(number, ""), verdict, before, commit, seen, own))
    return rows


def failed(replays: Sequence[Replay]) -> list[Replay]:
    return [each for each in replays if each.verdict == "failed"]


def all_pictures(replays: Sequence[Replay]) -> list[Picture]:
    return _each_once([picture for each in replays for picture in each.pictures])


def delivery_pictures(replays: Sequence[Replay]) -> list[Picture]:
    """One for each walkthrough before a second for any. What fails comes first, and what held before comes last."""
    ranked = sorted(replays, key=lambda each: (each.verdict != "failed", each.before == "passed"))
    by_turns = zip_longest(*(each.pictures[::-1] for each in ranked))
    chosen = _each_once([picture for turn in by_turns for picture in turn if picture])[:PICTURES_A_DELIVERY]
    return [picture for picture in all_pictures(replays) if picture.id in {each.id for each in chosen}]


def _each_once(pictures: list[Picture]) -> list[Picture]:
    first: dict[str, Picture] = {}
    return [first.setdefault(picture.id, picture) for picture in pictures if picture.id not in first]


def _combined(verdicts: list[Verdict]) -> Verdict:
    """It has passed only if all of them have."""
    return "failed" if "failed" in verdicts else "passed" if set(verdicts) == {"passed"} else "not_checked"
