"""One request for a page: who asks, which cards they may see, what they sent, and the ways to answer."""

import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from aiohttp import web
from yarl import URL

from adapters.web.pages import html
from adapters.web.sessions import Sessions, csrf_token, digest
from adapters.web.settings import WebSettings
from bot.app import queries
from bot.app.errors import Mistake
from bot.engine.host import Bot
from bot.model import tags
from bot.model.cards import LOCAL, Message, Person
from bot.model.requirement import Requirement
from bot.model.settings import Settings
from bot.ports.store import Store
from bot.rules import authority

_LAST_PAGE = 1_000_000
_RECENT = 100
_NONCE_MARK = secrets.token_hex(16)
"""Stands for each form's nonce until the page's ETag is known, so that an unchanged page keeps its ETag."""
_ONE_TIME_PARAMETERS = ("done", "sent", "on", "cause", "lang")


class PageError(Exception):
    """Shown as a page, in the words under `console.refused`, with what the bot `said` and any text that was typed."""

    def __init__(self, status: int, reason: str, /, said: Sequence[Message] = (), **values: Any) -> None:
        self.status, self.reason, self.said, self.values = status, reason, said, values


@dataclass
class PageRequest:
    bot: Bot
    port: int
    http: web.Request
    settings: Settings
    """In the user's language."""
    user: Person | None = None
    form: dict[str, str] = field(default_factory=dict)
    answer: list[Message] = field(default_factory=list)
    """What the bot said to the command that led to this page."""
    uploads: list[tuple[str, bytes]] = field(default_factory=list)
    """Each file's name and content."""
    params: Mapping[str, str] = field(default_factory=dict)
    """The variable parts of the path."""

    @property
    def web_settings(self) -> WebSettings:
        settings: WebSettings = self.settings.sections["web"]
        return settings

    @property
    def sessions(self) -> Sessions:
        return Sessions(self.bot)

    @property
    def store(self) -> Store:
        return self.bot.store

    @property
    def person(self) -> Person:
        assert self.user
        return self.user

    @property
    def is_staff(self) -> bool:
        return bool(self.user and authority.is_staff(self.settings, self.user))

    @property
    def is_operator(self) -> bool:
        return self.person.standing == "operator"

    @property
    def user_key(self) -> str:
        """Keeps apart the drafts of people who share a browser."""
        return digest(self.settings.identity(self.user))[:12] if self.user else ""

    @property
    def cookie(self) -> str:
        """Cookies ignore ports, and two consoles on one machine must not log each other out."""
        return f"reqbot-{self.port}"

    @property
    def session(self) -> str:
        return self.http.cookies.get(self.cookie, "")

    @property
    def page_number(self) -> int:
        return min(max(1, number(self.http.query.get("page", "")) or 1), _LAST_PAGE)

    @property
    def back(self) -> str:
        """Where a form returns to."""
        return own_path(self.field("back") or self.http.query.get("back", ""))

    def can_see(self, r: Requirement) -> bool:
        """The console does not know who may read a channel or an issue, so a member sees only their own cards."""
        return self.is_staff or self.settings.identity(self.person) in authority.involved(self.settings, r)

    def visible_part(self, whole: str) -> str:
        """The part of a list that the user may see."""
        return whole if self.is_staff else tags.of_person(self.settings.identity(self.person), whole)

    async def requirement(self, id: str = "") -> Requirement:
        """By default the one in the address. One that is hidden looks like one that does not exist."""
        try:
            r = await queries.requirement(self.store, id or self.params.get("id", ""))
        except Mistake:
            raise PageError(404, "no_requirement") from None
        if not self.can_see(r):
            raise PageError(404, "no_requirement")
        return r

    async def repositories(self) -> list[str]:
        """Those in which the user may open a card. For a member, those of the channels of their recent cards."""
        repos = self.settings.repos
        if not self.is_staff and len(repos) > 1:
            latest = await queries.overviews(self.store, self.visible_part(tags.ALL), limit=_RECENT, newest=True)
            cards = {(each.card.service, each.card.place): each.card for each in latest}
            repos = [repo for card in cards.values() if card.service != LOCAL for repo in self.settings.repos_for(card)]
        return list(dict.fromkeys(repo.name for repo in repos))

    def field(self, name: str) -> str:
        return self.form.get(name, "")

    def link(self, **changes: object) -> str:
        """This page, with other parameters. An empty one is left out. A reply's page is its requirement's."""
        query = {**self.http.query, **dict.fromkeys(_ONE_TIME_PARAMETERS), **changes}
        kept = urlencode({name: value for name, value in query.items() if value})
        path = "/" + self.http.rel_url.raw_path.lstrip("/").removesuffix("/reply")
        return f"{path}?{kept}" if kept else path

    def render(self, page: str, status: int = 200, /, **values: Any) -> web.Response:
        values = {"received": self.http.query.get("sent", ""), "notice": self.http.query.get("done", "")} | values
        text = html.render(
            page,
            request=self,
            settings=self.settings,
            now=self.bot.now(),
            csrf=csrf_token(self.session),
            nonce=_NONCE_MARK,
            **values,
        )
        tag = f'"{digest(text)[:32]}"'
        if status == 200 and self.http.headers.get("If-None-Match", "").removeprefix("W/") == tag:
            return web.Response(status=304)
        body = re.sub(_NONCE_MARK, lambda _: secrets.token_hex(16), text).encode(errors="replace")
        return web.Response(status=status, body=body, content_type="text/html", charset="utf-8", headers={"ETag": tag})

    def redirect_with_notice(self, notice: str, path: str = "", fragment: str = "", **more: str) -> web.Response:
        """`notice` names words under `console.notice`. `sent` lets the next page drop the form's draft."""
        address = URL(path or self.back).update_query(done=notice, sent=self.field("nonce"), **more)
        return redirect(str(address.with_fragment(fragment or None)))


def redirect(path: str) -> web.Response:
    return web.Response(status=303, headers={"Location": path})


def own_path(path: str) -> str:
    """The path if it is the console's own, and the first page otherwise."""
    return path if re.fullmatch(r"/(?!/)[\w/?&=%.+~:@,;!$'()*-]*", path, re.ASCII) else "/"


def number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text) else None
