"""The base of a forge's adapter: polling, webhooks and self-checks.

A webhook only names an issue or a draft to read at once. Polling reads it too, so a lost delivery loses nothing.
"""

import asyncio
import hmac
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from math import inf

import structlog

from bot.model.durations import DAY, MINUTE
from bot.model.problem import Problem
from bot.model.settings import Repo
from bot.ports.errors import RateLimited
from bot.ports.forge import Draft
from bot.ports.plugin import Adapter, Finding, Host, Probe
from bot.support.directory import Colleague
from bot.support.forges import doctor
from bot.support.forges.cards import IssueCards, IssueCardsWithPictures
from bot.support.forges.client import ForgeClient, ForgeError
from bot.support.forges.draft_reader import DraftReader
from bot.support.forges.drafts import ForgeDrafts
from bot.support.forges.issue_reader import NEW_CARDS_WAIT, IssueReader
from bot.support.forges.poller import Poller
from bot.support.forges.records import Ref, number_in
from bot.support.guide import Guide, Listing

_MOST_WAITING = 200
_WARN_BEFORE = 14 * DAY
_log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class WebhookSubject:
    """An issue by its number, or a draft by its number or its branch."""

    project: int
    issue: int = 0
    request: int = 0
    branch: str = ""


class ForgeAdapter(Adapter, ABC):
    signature_header: str
    """The header that authenticates a webhook, in lower case."""

    def __init__(self, client: ForgeClient) -> None:
        self._client, self._reader = client, IssueReader(client)
        self.poller = Poller(client, self._reader)
        self._waiting: dict[WebhookSubject, None] = {}
        self._arrived = asyncio.Event()
        self._problems: list[Problem] = []
        self._good_until = 0.0
        cards = (IssueCardsWithPictures if client.takes_pictures else IssueCards)(client, self._reader)
        super().__init__(cards={client.service: cards}, forge=ForgeDrafts(client))

    @abstractmethod
    def signature(self, secret: str, body: bytes) -> str:
        """What that header of a genuine webhook holds."""

    @abstractmethod
    def subject_of(self, payload: object) -> WebhookSubject | None: ...

    @abstractmethod
    async def token_expiry(self) -> str:
        """Try the token. Returns the day on which it expires, if that is known."""

    @abstractmethod
    async def examine_repo(self, repo: Repo, project: int) -> list[Finding]:
        """This forge's own checks for `doctor`, in a project that the bot's user may work in."""

    async def examine_token(self) -> list[Finding]:
        return [await doctor.examine_user(self._client)]

    async def examine(self) -> list[Finding]:
        service = self._client.service
        try:
            return await self.examine_token() + await doctor.examine_repos(self._client, self.examine_repo)
        except (ForgeError, RateLimited) as error:
            return [Finding(service, False, str(error), f"check {service}.url and {service.upper()}_TOKEN")]

    def probes(self) -> list[Probe]:
        return [Probe(self._client.service, self._probe)]

    async def poll(self) -> None:
        clock = asyncio.get_running_loop().time
        while True:
            next_at = clock() + self._client.settings.poll
            try:
                await self.poller.poll()
            except RateLimited as limited:
                next_at = clock() + limited.seconds
            await asyncio.sleep(next_at - clock())

    async def hook(self, headers: Mapping[str, str], body: bytes) -> int:
        secret = self._client.host.secret(f"{self._client.service.upper()}_WEBHOOK_SECRET")
        given = {name.lower(): value for name, value in headers.items()}.get(self.signature_header, "")
        if not (secret and hmac.compare_digest(given.encode(errors="replace"), self.signature(secret, body).encode())):
            return 401
        try:
            payload = json.loads(body)
        except (ValueError, RecursionError):
            return 400
        # GitLab turns off a hook that keeps failing, so an event of no interest gets 200 too.
        if subject := self.subject_of(payload):
            self._enqueue(subject)
        return 200

    async def listen(self) -> None:
        while True:
            await self._arrived.wait()
            self._arrived.clear()
            for subject in list(self._waiting):
                del self._waiting[subject]
                try:
                    await self._read(subject)
                except (ForgeError, RateLimited) as error:
                    _log.info("what a webhook named is left to polling", error=str(error))

    async def close(self) -> None:
        await self._client.aclose()

    async def _probe(self) -> list[Problem]:
        """A good answer is cached, so that frequent self-checks do not use up the call budget."""
        client, now = self._client, self._client.host.now()
        if now >= self._good_until:
            try:
                day = await self.token_expiry()
                ends = datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp() if day else inf
                cure = f"{client.service}.cure.token"
                notice = Problem("token_expiry", client.title, f"expires on {day}", until=ends, cure=cure)
                self._problems = [notice] if ends - now < _WARN_BEFORE else []
                self._good_until = now + client.settings.cache_seconds
            except RateLimited:
                pass
            except ForgeError as error:
                notices = [problem for problem in self._problems if problem.kind == "token_expiry"]
                self._problems = [*notices, client.problem(error)]
        return self._problems

    def _enqueue(self, subject: WebhookSubject) -> None:
        if len(self._waiting) < _MOST_WAITING:
            self._waiting[subject] = None
            self._arrived.set()

    async def _read(self, subject: WebhookSubject) -> None:
        client, places = self._client, {}
        for repo, place in client.places.items():
            with suppress(ForgeError):
                if await client.project_id(place) == subject.project:
                    places[repo] = place
        if places and subject.issue:
            ref = Ref(next(iter(places.values())), subject.project, subject.issue)
            issue = await client.issue(ref)
            is_card = issue.is_marked or await client.host.requirement_of(client.card(ref))
            # With a short `poll` the next one comes soon enough for a new card that has to wait.
            if is_card and not await self._reader.catch_up(ref, issue) and client.settings.poll > MINUTE:
                asyncio.get_running_loop().call_later(NEW_CARDS_WAIT, self._enqueue, subject)
        elif places:
            for view in await client.host.open_drafts():
                is_named = number_in(view.url) == subject.request if subject.request else view.branch == subject.branch
                if view.repo in places and is_named:
                    await DraftReader(client, Draft.of(view)).catch_up()


def guide(title: str, connect: Callable[[Host], ForgeClient], steps: str, **questions: tuple[str, str]) -> Guide:
    """A forge's part of `reqbot configure`. `steps` tell how to make the bot's user and its token."""

    async def listing(host: Host) -> Listing:
        async with aclosing(connect(host)) as client:
            return Listing(f"{client.settings.web_url} as @{(await client.me()).login}")

    async def find_people(host: Host, login: str) -> list[Colleague]:
        async with aclosing(connect(host)) as client:
            user = await client.user(login.lstrip("@"))
        return [Colleague(user.login, user.login, user.name)] if user else []

    warning = "Do not use your own, since the bot ignores what the token's user writes."
    return Guide(title, lambda _: [f"{steps} {warning}"], listing, questions, find_people)
