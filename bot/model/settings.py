"""reqbot.toml. Adapters bring the models of their own sections."""

import hashlib
import re
import unicodedata
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from bot.model.agents import AgentRef, StepName
from bot.model.app import App
from bot.model.cards import NAMED, CardRef, Person
from bot.model.durations import HOUR, MINUTE
from bot.model.notice import NoticeType
from bot.model.placeholders import require_known
from bot.model.setting_types import Arguments, Duration, FilePath, Hours, Id, Interval, Section, TimeOfDay
from bot.model.stages import STAGES

Language = Literal["zh-CN", "zh-TW", "en"]
DEFAULT_BRANCH = "req/{id}-{slug}"
DEFAULT_LISTEN = "127.0.0.1:8377"
DRAFT_PLACEHOLDERS = (
    *("project", "repo", "branch", "target"),
    *("title", "description", "description_file", "card", "card_url"),
)


class Agent(Section):
    runtime: str
    provider: str = ""
    model: str = ""
    mode: str = ""
    command: Arguments = []
    folder: list[str] = []
    logins: list[str] = []
    variables: list[str] = []

    @field_validator("folder", mode="before")
    @classmethod
    def _one_or_several(cls, folder: object) -> object:
        return [folder] if isinstance(folder, str) else folder

    @model_validator(mode="after")
    def _names_a_program(self) -> Self:
        if self.runtime != "acp" and (self.folder or self.logins or self.variables):
            raise ValueError('folder, logins and variables are for runtime = "acp"; a preset has them under [presets]')
        if not self.provider and not self.command:
            raise ValueError("give a provider, such as claude, or a command")
        return self

    @property
    def is_preset(self) -> bool:
        """A coding CLI that the bot itself starts, in the sandbox."""
        return self.runtime == "acp" or (self.runtime == "command" and not self.command)

    @property
    def ref(self) -> AgentRef:
        if not self.command:
            return AgentRef(self.runtime, f"{self.runtime}:{self.provider}", f"{self.provider} ({self.runtime})")
        digest = hashlib.sha256("\0".join(self.command).encode()).hexdigest()[:6]
        return AgentRef(self.runtime, f"{self.runtime}:{digest}", f"{Path(self.command[0]).name} ({digest})")


class Agents(Section):
    builder: Agent | None = None
    reviewer: Agent | None = None
    fallback: Agent | None = None

    @property
    def by_role(self) -> dict[str, Agent]:
        """The builder reviews too where no reviewer is named."""
        roles = {"builder": self.builder, "reviewer": self.reviewer or self.builder, "fallback": self.fallback}
        return {role: agent for role, agent in roles.items() if agent}


class MergeRequest(Section):
    create: Arguments = []
    find: Arguments = []
    state: Arguments = []

    @field_validator("create", "find", "state")
    @classmethod
    def _known_placeholders(cls, template: list[str]) -> list[str]:
        require_known(template, DRAFT_PLACEHOLDERS)
        return template


class Repo(Section):
    name: str
    path: FilePath
    gitlab_project: str = ""
    github_repo: str = ""
    target: str = ""
    branch: str = DEFAULT_BRANCH
    instructions: str = ""
    copy_files: list[str] = Field([], alias="copy")
    setup: Arguments = []
    check: Arguments = []
    reviewers: list[Id] = []
    app: App | None = None
    preview_url: str = ""
    orders_dir: FilePath | None = None
    merge_request: MergeRequest = MergeRequest()
    places: dict[str, list[Id]] = {}
    """By service, gathered from keys such as `slack_channels`."""

    @model_validator(mode="after")
    def _has_one_forge(self) -> Self:
        if self.gitlab_project and self.github_repo:
            raise ValueError("it has both gitlab_project and github_repo; keep the one that its origin is")
        return self

    @field_validator("github_repo")
    @classmethod
    def _is_owner_and_name(cls, repo: str) -> str:
        if not re.fullmatch(r"([\w.-]+/[\w.-]+)?", repo, re.ASCII) or repo.endswith(".git"):
            raise ValueError('write the owner and the name, like "team/shop"')
        return repo

    @field_validator("preview_url")
    @classmethod
    def _is_an_address(cls, template: str) -> str:
        require_known([template], ("branch",))
        if template and not re.fullmatch(r"https?://\S+", template):
            raise ValueError('it must be an address, like "https://{branch}.review.example.com"')
        return template

    @field_validator("name")
    @classmethod
    def _fits_a_folder(cls, name: str) -> str:
        # `\w` leaves out accents that are written apart, as in file names from macOS.
        letters = "".join(letter for letter in name if not unicodedata.category(letter).startswith("M"))
        if not re.fullmatch(r"\w[\w .-]*", letters):
            raise ValueError("it names a folder, so use letters, digits, spaces, dots and dashes")
        return name

    @field_validator("branch")
    @classmethod
    def _makes_distinct_branches(cls, pattern: str) -> str:
        require_known([pattern], ("id", "slug"))
        if "{id}" not in pattern or not re.fullmatch(r"[\w{][\w{}/.-]*", pattern, re.ASCII) or ".." in pattern:
            raise ValueError("it must hold {id}, and otherwise only ASCII letters, digits and / . _ -")
        return pattern

    @field_validator("copy_files")
    @classmethod
    def _stay_inside(cls, files: list[str]) -> list[str]:
        for file in map(PurePosixPath, files):
            if file.is_absolute() or not file.parts or {"..", ".git"} & set(file.parts):
                raise ValueError(f"{file} must be a path inside the repository's work tree")
        return files


class Recovery(Section):
    self_heal: bool = True
    answer_questions_first: bool = True
    step_timeout: dict[StepName, Interval] = {}
    retry_after: list[Duration] = [MINUTE, 5 * MINUTE]
    resume_after: Duration = 30 * MINUTE
    quota_margin: Duration = 5 * MINUTE
    quota_limit: Annotated[float, Field(gt=0, le=100)] = 90
    watchdog: Duration = MINUTE

    @field_validator("quota_limit", mode="before")
    @classmethod
    def _percent(cls, limit: object) -> object:
        if isinstance(limit, float) and limit <= 1:
            return limit * 100
        return limit.removesuffix("%") if isinstance(limit, str) else limit

    def time_limit(self, step: StepName) -> float:
        return self.step_timeout.get(step, STAGES[step].minutes * MINUTE)


class HealthCheck(Section):
    name: str
    command: Annotated[Arguments, Field(min_length=1)]
    timeout: Interval = 30


class Health(Section):
    every: Interval = MINUTE
    checks: list[HealthCheck] = []
    heartbeat_url_env: str = ""
    min_free_mb: Annotated[int, Field(ge=0)] = 500

    @field_validator("checks")
    @classmethod
    def _named_apart(cls, checks: list[HealthCheck]) -> list[HealthCheck]:
        if len({check.name for check in checks}) < len(checks):
            raise ValueError("two checks have the same name; give each its own")
        return checks


class Alerts(Section):
    on_call: list[str] = []
    escalate_after: Duration = HOUR / 4
    quiet_hours: Hours = ""
    channels: dict[str, Id] = {}
    """By service, gathered from keys such as `slack_channel`."""


class Notifier(Section):
    name: str
    kind: str
    """`feishu_robot`, `dingtalk`, `wecom`, `webhook`, `command`, or a chat service such as `slack`."""
    events: list[NoticeType] = ["alert"]
    channel: Id = ""
    url_env: str = ""
    key_env: str = ""
    command: Arguments = []


class Budget(Section):
    requirement_usd: Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)] | None = None
    requirement_tokens: Annotated[int, Field(gt=0, strict=True)] | None = None
    daily_usd: Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)] | None = None
    daily_tokens: Annotated[int, Field(gt=0, strict=True)] | None = None


class Words(Section):
    consent: tuple[str, ...] = ()
    deference: tuple[str, ...] = ()
    harmless: tuple[str, ...] = ()


class Settings(Section):
    language: Language = "zh-CN"
    timezone: str = "UTC"
    data_dir: FilePath
    store: str = "sqlite"
    machine: str = ""
    max_running: Annotated[int, Field(ge=1)] = 3
    auto_confirm: Duration = 0
    sandbox: bool = True
    sandbox_readable: list[FilePath] = []
    sandbox_variables: list[str] = []
    approvers: list[str] = []
    digest_at: TimeOfDay = ""
    budget: Budget = Budget()
    repos: list[Repo] = []
    agents: Agents = Agents()
    recovery: Recovery = Recovery()
    health: Health = Health()
    alerts: Alerts = Alerts()
    notifiers: list[Notifier] = []
    words: Words = Words()
    people: dict[str, dict[str, Id]] = {}

    # The loader fills these in; the file cannot.
    file: Path | None = None
    sections: dict[str, Any] = {}
    """Adapters' own settings, by their key in the file."""
    chats: list[str] = []
    """The services in use that have direct messages."""

    @cached_property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @cached_property
    def _names(self) -> dict[tuple[str, str], str]:
        return {
            (service, account.casefold()): name
            for name, accounts in self.people.items()
            for service, account in accounts.items()
        }

    def day_of(self, at: float) -> str:
        """The date in `timezone`, as YYYY-MM-DD."""
        return datetime.fromtimestamp(at, self.zone).date().isoformat()

    def next_time_of_day(self, clock: str, after: float) -> float:
        """When clocks in `timezone` next show a time such as "18:00"."""
        hour, minute = map(int, clock.split(":"))
        today = datetime.fromtimestamp(after, self.zone).replace(hour=hour, minute=minute, second=0, microsecond=0)
        return (today if today.timestamp() > after else today + timedelta(days=1)).timestamp()

    def repo(self, name: str) -> Repo:
        for repo in self.repos:
            if repo.name == name:
                return repo
        raise LookupError(f"the repository {name} is no longer in the settings; put it back under [[repos]]")

    def repos_for(self, card: CardRef) -> list[Repo]:
        return [repo for repo in self.repos if card.place in repo.places.get(card.service, ("", repo.name))]

    def card_places(self, service: str) -> list[str]:
        """The channels or projects of a service that repositories list."""
        return [place for repo in self.repos for place in repo.places.get(service, ())]

    def places(self, service: str) -> list[str]:
        """The service's channels or projects: those of repositories, then those for alerts and notifications."""
        notified = (notifier.channel for notifier in self.notifiers if notifier.kind == service)
        named = [*self.card_places(service), self.alerts.channels.get(service), *notified]
        return list(dict.fromkeys(filter(None, named)))

    def name_of(self, person: Person) -> str | None:
        """The person's name in `people`."""
        if person.service == NAMED:
            return person.account
        return self._names.get((person.service, person.account.casefold()))

    def identity(self, person: Person) -> str:
        """Equal for one person's accounts in different services."""
        return self.name_of(person) or person.key

    def account_of(self, person: Person, service: str) -> str | None:
        if person.service == service:
            return person.account
        return self.people.get(self.name_of(person) or "", {}).get(service)
