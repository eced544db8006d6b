"""What the bot and the replayer send each other, as JSON."""

from msgspec import Struct

from bot.model.browser_steps import Step
from bot.model.pictures import PictureKind
from bot.model.walkthroughs import Mockup, Replay, Walkthrough

WALKTHROUGH_SECONDS = 90
JOB_SECONDS = 600
"""No further walkthrough is begun after this."""


class AppCheckout(Struct):
    folder: str
    runner: list[str]
    """The command that starts `app_runner.py` there, in the sandbox if there is one."""


class AppJob(Struct):
    command: list[str]
    seed: list[str]
    login: list[Step]
    start_seconds: float
    private_network: bool = False
    host_sockets: dict[int, str] = {}
    """For each of `host_ports`, the Unix socket on which the bot relays it."""


class Job(Struct):
    browser: str
    folder: str
    """Where the pictures are written."""
    viewport: str
    language: str
    timezone: str
    labels: dict[str, str]
    app: AppJob | None = None
    commit: AppCheckout | None = None
    target: AppCheckout | None = None
    walkthroughs: list[Walkthrough] = []
    mockups: list[Mockup] = []
    trial: bool = False
    """For `doctor`: look for a Chinese font, and take a picture of the target's first page."""


class PictureOutput(Struct):
    file: str
    """Beside it, with `.txt` added, is the text of the pages that it shows."""
    kind: PictureKind
    caption: str
    size: tuple[int, int]


class Output(Struct):
    replays: list[tuple[Replay, list[PictureOutput]]] = []
    pictures: list[PictureOutput] = []
    problems: list[str] = []
    has_chinese_font: bool = True
