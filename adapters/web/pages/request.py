"""One request for a page: who asks, what they sent, and the ways to answer."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from aiohttp import web

from adapters.web.pages import html
from adapters.web.sessions import Sessions, csrf_token, digest
from adapters.web.settings import WebSettings
from bot.engine.host import Bot
from bot.model.cards import Person
from bot.model.settings import Settings
from bot.ports.store import Store
from bot.rules import authority

_LAST_PAGE = 1_000_000
_NOTICES = ("confirmed", "received", "sent", "opened", "acknowledged", "silenced", "unsilenced", "saved")


class PageError(Exception):
    """Shown as a page, in the words under `console.refused`, with any text that was typed."""

    def __init__(self, status: int, reason: str, /, **values: Any) -> None:
        self.status, self.reason, self.values = status, reason, values


@dataclass
class PageRequest:
    bot: Bot
    port: int
    http: web.Request
    settings: Settings
    """In the user's language."""
    user: Person | None = None
    form: dict[str, str] = field(default_factory=dict)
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
        """Where a form returns to. Never another site."""
        path = self.field("back") or self.http.query.get("back", "")
        return path if re.fullmatch(r"/(?!/)[\w/?&=%.+-]*", path, re.ASCII) else "/"

    def field(self, name: str) -> str:
        return self.form.get(name, "")

    def link(self, **changes: object) -> str:
        """This page, with other parameters. An empty one is left out."""
        query = {**self.http.query, "done": "", "lang": "", **changes}
        kept = urlencode({name: value for name, value in query.items() if value})
        return "/" + self.http.rel_url.raw_path.lstrip("/") + (f"?{kept}" if kept else "")

    def render(self, page: str, status: int = 200, /, **values: Any) -> web.Response:
        done = self.http.query.get("done")
        text = html.render(
            page,
            request=self,
            settings=self.settings,
            now=self.bot.now(),
            csrf=csrf_token(self.session),
            notice=done if done in _NOTICES else "",
            **values,
        )
        tag = f'"{digest(text)[:32]}"'
        if status == 200 and self.http.headers.get("If-None-Match", "").removeprefix("W/") == tag:
            return web.Response(status=304)
        body = text.encode(errors="replace")
        return web.Response(status=status, body=body, content_type="text/html", charset="utf-8", headers={"ETag": tag})

    def redirect_with_notice(self, notice: str, path: str = "") -> web.Response:
        path = path or self.back
        return redirect(f"{path}{'&' if '?' in path else '?'}done={notice}")


def redirect(path: str) -> web.Response:
    return web.Response(status=303, headers={"Location": path})


def number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,12}", text) else None
