"""The calls that a forge's adapter supplies, and the lookups of projects and people that are built on them."""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import datetime
from email.utils import parsedate_to_datetime

from bot.model.cards import Attachment, CardRef, Person, Standing
from bot.model.pictures import Picture
from bot.model.problem import Problem
from bot.model.settings import Repo
from bot.ports.errors import Gone, RateLimited, Refused, words_of
from bot.ports.plugin import Host
from bot.support.forges.records import (
    Comment,
    Edit,
    Issue,
    IssueCursor,
    MergeRequest,
    Pipeline,
    Project,
    Reaction,
    Ref,
    Role,
    User,
)
from bot.support.forges.settings import ForgeSettings
from bot.support.notes import Note
from bot.support.posting import PartPoster
from bot.support.secrets import mask
from bot.text.commands import BOT
from bot.text.terminal import without_codes

MOST_JOBS = 5
_MOST_MENTIONS = 5
_MENTION = re.compile(r"(?<![\w/])@((?:\\?_|[A-Za-z0-9])(?:\\?_|[A-Za-z0-9.-])*(?<![.]))", re.ASCII)
_ESCAPED_PREFIX = re.compile(rf"\A(\s*(?:{BOT}\s+)?)\\([*!])")


class ForgeError(Exception):
    """One cause always gives the same text, so that each failing call does not send a new alert."""

    def __init__(self, text: str, status: int = 0) -> None:
        super().__init__(text)
        self.status = status


class HiddenProject(ForgeError):
    def __init__(self, forge: str, place: str) -> None:
        super().__init__(f"{forge} shows no project {place}: the path is wrong, or the bot's user is not a member")
        self.place = place


@contextmanager
def ignoring(*statuses: int) -> Iterator[None]:
    try:
        yield
    except ForgeError as error:
        if error.status not in statuses:
            raise


def seconds(timestamp: str | None) -> float:
    return datetime.fromisoformat(timestamp).timestamp() if timestamp else 0


def job_log(data: bytes) -> str:
    return mask(re.sub(r"[\r\0]", "", without_codes(data.decode(errors="replace")))).strip()


class ForgeClient(ABC):
    """A call that fails raises ForgeError, with 404 for what is not there, or RateLimited."""

    service: str
    title: str
    """The forge's name as people write it."""
    developer_role: str
    """The forge's name for the role that may push."""
    comment_characters: int
    """The most that is put in one comment, before it is sanitized."""
    description_bytes: int
    draft_calls: int
    """How many calls it takes to read a draft when nothing is new."""
    first_read_cost = 1
    """The first read of a quiet card or draft uses up this many times more of the polling budget than a later one."""
    takes_pictures = False
    reactions_move_comments = True
    """Whether a reaction moves its comment's `updated_at`."""
    project_ids: Note[int]
    list_cursors: Note[float]
    issue_cursors: Note[IssueCursor]

    def __init__(self, host: Host) -> None:
        self.host = host
        self.calls = 0
        self.clock_lead = 0.0
        self.poster = PartPoster[Comment]()
        self._limited_until = 0.0
        self._me: User | None = None
        self._project_ids: dict[str, int] = {}
        self.projects: dict[int, Project] = {}
        self._users: dict[str, User] = {}
        self._roles: dict[tuple[int, int], tuple[float, int]] = {}

    @abstractmethod
    def place_of(self, repo: Repo) -> str:
        """The path of the repository's project on this forge; empty if it is on another."""

    @abstractmethod
    async def fetch_project(self, project: int | str) -> Project:
        """By its id or its path."""

    @abstractmethod
    async def fetch_me(self) -> User: ...

    @abstractmethod
    async def fetch_user(self, login: str) -> User | None: ...

    @abstractmethod
    async def fetch_role(self, project: int, user: User) -> int: ...

    @abstractmethod
    async def changes(self, project: int, since: float, requests: bool) -> tuple[list[Issue], dict[int, float]]:
        """The issues that changed, newest first; and if wanted, when each request did, by its number."""

    @abstractmethod
    async def issue(self, ref: Ref) -> Issue: ...

    @abstractmethod
    async def own_issues(self, project: int) -> list[Issue]:
        """The latest issues that the bot opened."""

    @abstractmethod
    async def create_issue(self, project: int, title: str, body: str, confidential: bool) -> Issue: ...

    @abstractmethod
    async def title_edits(self, ref: Ref) -> list[Edit]:
        """Oldest first."""

    @abstractmethod
    async def label_additions(self, ref: Ref, label: str) -> list[Edit]: ...

    @abstractmethod
    async def last_edit(self, ref: Ref, since: float) -> Edit | None:
        """The latest edit of the title or the description. None where the forge does not say who made it."""

    @abstractmethod
    async def comments(self, ref: Ref, since: float) -> list[Comment]:
        """At least those written or changed since then, oldest first."""

    @abstractmethod
    async def add_comment(self, ref: Ref, body: str, discussion: str) -> Comment: ...

    @abstractmethod
    async def edit_comment(self, ref: Ref, comment: int, body: str) -> None: ...

    @abstractmethod
    async def reactions(self, ref: Ref, comment: int) -> list[Reaction]: ...

    @abstractmethod
    async def add_reaction(self, ref: Ref, comment: int | None, name: str) -> None: ...

    @abstractmethod
    async def attachments(self, ref: Ref, comment: int | None, text: str) -> list[Attachment]: ...

    @abstractmethod
    async def download(self, attachment: Attachment, size: int) -> bytes:
        """Reads at most `size` bytes."""

    @abstractmethod
    async def requests(self, place: str, branch: str) -> list[MergeRequest]:
        """Those from that branch, in any state and with any target. Forks' are left out."""

    @abstractmethod
    async def request(self, ref: Ref) -> MergeRequest: ...

    @abstractmethod
    async def update_request(self, ref: Ref, changes: dict[str, str]) -> None:
        """The keys are `title` and `description`."""

    @abstractmethod
    async def assign(self, ref: Ref, reviewers: list[User]) -> list[str]:
        """Returns the logins of those whom the forge accepted as reviewers."""

    @abstractmethod
    async def discussions(self, ref: Ref) -> dict[str, list[Comment]]: ...

    @abstractmethod
    async def pipeline(self, request: MergeRequest) -> Pipeline | None: ...

    @abstractmethod
    async def preview(self, request: MergeRequest) -> str:
        """The address of a deployment of its newest commit; empty if there is none."""

    @abstractmethod
    async def aclose(self) -> None: ...

    async def upload(self, project: int, picture: Picture, data: bytes) -> str:
        """The address under which the project's Markdown shows it."""
        raise Refused(f"{self.title} takes no pictures through its API")

    async def is_bot(self, user: User) -> bool:
        return user.is_bot

    async def name_for_command(self, place: str) -> str:
        """What a command has to call the project, also after a rename."""
        return str(await self.project_id(place))

    async def own_links(self, text: str) -> set[str] | None:
        """The links to issues and requests that stay cross-references in this text; None leaves all as they are."""
        return None

    def count_call(self) -> None:
        """Call it before each request. Raises RateLimited until the wait that the forge asked for has passed."""
        if (wait := self._limited_until - self.host.now()) > 0:
            raise RateLimited(wait)
        self.calls += 1

    def limited(self, seconds: float) -> RateLimited:
        self._limited_until = self.host.now() + seconds
        return RateLimited(seconds)

    def set_clock(self, date: str | None) -> None:
        """From the Date header of an answer that has just come."""
        if date:
            self.clock_lead = parsedate_to_datetime(date).timestamp() - self.host.now()

    @property
    def settings(self) -> ForgeSettings:
        settings: ForgeSettings = self.host.settings.sections[self.service]
        return settings

    @property
    def places(self) -> dict[str, str]:
        """The project of each repository on this forge, by the repository's name."""
        return {repo.name: place for repo in self.host.settings.repos if (place := self.place_of(repo))}

    def place_of_draft(self, repo: str, url: str) -> str:
        """If the repository has been renamed in the settings, the draft's address tells the project."""
        places = self.places
        return places.get(repo) or next((place for place in places.values() if f"/{place}/" in url), "")

    def now(self) -> float:
        """By the forge's clock, as of its last answer; up to a second behind."""
        return self.host.now() + self.clock_lead

    def card(self, ref: Ref) -> CardRef:
        return CardRef(self.service, ref.place, ref.id)

    def problem(self, error: Exception) -> Problem:
        if isinstance(error, HiddenProject):
            return Problem(
                "service", f"{self.service} ({error.place})", str(error), cure=f"{self.service}.cure.project"
            )
        is_token = isinstance(error, ForgeError) and error.status == 401
        return Problem("service", self.service, words_of(error), cure=f"{self.service}.cure.token" if is_token else "")

    @asynccontextmanager
    async def gone_if_deleted(self, ref: Ref) -> AsyncIterator[None]:
        """Turns a 404 into Gone, unless the whole project is hidden from the bot, which a person can put right."""
        with ignoring(404):
            yield
            return
        if not await self._visible_id(ref.project):
            raise HiddenProject(self.title, ref.place)
        raise Gone(f"{ref.place}#{ref.number}, or the comment on it, was deleted")

    async def project_id(self, place: str) -> int:
        """It is stored, since after a rename the path may lead nowhere, or to another project."""
        key = f"{self.settings.url}/{place}"
        if key not in self._project_ids:
            stored = await self.project_ids.get(self.host.store, key)
            if not (project := (stored and await self._visible_id(stored)) or await self._visible_id(place)):
                raise HiddenProject(self.title, place)
            await self.project_ids.set(self.host.store, project, key)
            self._project_ids[key] = project
        return self._project_ids[key]

    async def me(self) -> User:
        self._me = self._me or await self.fetch_me()
        return self._me

    async def is_me(self, user: User) -> bool:
        return user.id == (await self.me()).id

    async def user(self, login: str) -> User | None:
        if login.lower() not in self._users and (found := await self.fetch_user(login)):
            self._users[login.lower()] = found
        return self._users.get(login.lower())

    async def role(self, project: int, user: User) -> int:
        until, role = self._roles.get((project, user.id), (0, 0))
        if until < self.host.now():
            role = await self.fetch_role(project, user)
            self._roles[project, user.id] = self.host.now() + self.settings.cache_seconds, role
        return role

    async def person(self, project: int, user: User) -> Person:
        return Person(self.service, user.login, user.name or user.login, await self._standing(project, user))

    def reviewer_accounts(self, repo: Repo) -> list[str]:
        """A reviewer whom `people` does not list is taken for a username."""
        people = self.host.settings.people
        accounts = (people[name].get(self.service) if name in people else name for name in repo.reviewers)
        return list(filter(None, accounts))

    async def plain(self, text: str) -> str:
        """Writes the bot's account as `@reqbot`, and drops the backslash that an editor puts before a command."""
        me = (await self.me()).login.lower()
        return _ESCAPED_PREFIX.sub(r"\1\2", _MENTION.sub(lambda found: BOT if _login(found) == me else found[0], text))

    async def mentioned(self, project: int, plain: str) -> list[Person]:
        names = list(dict.fromkeys(_login(found) for found in _MENTION.finditer(plain) if found[0] != BOT))
        return [await self.person(project, user) for name in names[:_MOST_MENTIONS] if (user := await self.user(name))]

    async def _visible_id(self, project: int | str) -> int | None:
        with ignoring(404):
            found = await self.fetch_project(project)
            self.projects[found.id] = found
            return found.id
        return None

    async def _standing(self, project: int, user: User) -> Standing:
        if await self.is_bot(user):
            return "bot"
        if role := await self.role(project, user):
            return "member" if role >= Role.REPORTER else "colleague" if role >= Role.PLANNER else "guest"
        # The forge may hide a role from the token. Only someone with a role can write in a private project, but in a
        # public one nothing except the settings tells a colleague from a stranger.
        is_private = project in self.projects and self.projects[project].is_private
        is_named = self.host.settings.name_of(Person(self.service, user.login, ""))
        return "colleague" if is_private or is_named else "outsider"


def _login(mention: re.Match[str]) -> str:
    return mention[1].replace("\\", "").lower()
