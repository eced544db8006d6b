"""One request for a page: who asks, what they sent, and the ways to answer."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from aiohttp import web

from adapters.web.adapter import Web
from adapters.web.logins import digest, form_token
from adapters.web.pages import markup
from bot.engine.host import Bot
from bot.model.cards import Person
from bot.model.settings import Settings
from bot.ports.store import Store
from bot.rules import authority

_LAST_PAGE = 1_000_000
_NOTICES = ("confirmed", "received", "sent", "opened", "acknowledged", "silenced", "unsilenced", "saved")


class Refusal(Exception):
    """Shown as a page, in the words under `console.refused`, with any text that was typed."""

    def __init__(self, status: int, reason: str, /, **values: Any) -> None:
        self.status, self.reason, self.values = status, reason, values


@dataclass
class Visit:
    server: Web
    request: web.Request
    settings: Settings
    """In the visitor's language."""
    visitor: Person | None = None
    form: dict[str, str] = field(default_factory=dict)

    @property
    def bot(self) -> Bot:
        return self.server.bot

    @property
    def store(self) -> Store:
        return self.bot.store

    @property
    def person(self) -> Person:
        assert self.visitor
        return self.visitor

    @property
    def is_staff(self) -> bool:
        return bool(self.visitor and authority.is_staff(self.settings, self.visitor))

    @property
    def cookie(self) -> str:
        """Cookies ignore ports, and two consoles on one machine must not log each other out."""
        return f"reqbot-{self.server.port}"

    @property
    def session(self) -> str:
        return self.request.cookies.get(self.cookie, "")

    @property
    def page_number(self) -> int:
        return min(max(1, number(self.request.query.get("page", "")) or 1), _LAST_PAGE)

    @property
    def back(self) -> str:
        """Where a form returns to. Never another site."""
        path = self.field("back") or self.request.query.get("back", "")
        return path if re.fullmatch(r"/(?!/)[\w/?&=%.+-]*", path, re.ASCII) else "/"

    def field(self, name: str) -> str:
        return self.form.get(name, "")

    def link(self, **changes: object) -> str:
        """This page, with other parameters. An empty one is left out."""
        query = {**self.request.query, "done": "", "lang": "", **changes}
        kept = urlencode({name: value for name, value in query.items() if value})
        return "/" + self.request.rel_url.raw_path.lstrip("/") + (f"?{kept}" if kept else "")

    def render(self, page: str, status: int = 200, /, **values: Any) -> web.Response:
        done = self.request.query.get("done")
        html = markup.render(
            page,
            visit=self,
            settings=self.settings,
            now=self.bot.now(),
            csrf=form_token(self.session),
            notice=done if done in _NOTICES else "",
            **values,
        )
        tag = f'"{digest(html)[:32]}"'
        if status == 200 and self.request.headers.get("If-None-Match", "").removeprefix("W/") == tag:
            return web.Response(status=304)
        body = html.encode(errors="replace")
        return web.Response(status=status, body=body, content_type="text/html", charset="utf-8", headers={"ETag": tag})

    def refuse(self, refusal: Refusal) -> web.Response:
        return self.render("refused", refusal.status, refusal=refusal, typed=self.field("text"))

    def done(self, notice: str, path: str = "") -> web.Response:
        path = path or self.back
        return redirect(f"{path}{'&' if '?' in path else '?'}done={notice}")


def redirect(path: str) -> web.Response:
    return web.Response(status=303, headers={"Location": path})


def number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,12}", text) else None
