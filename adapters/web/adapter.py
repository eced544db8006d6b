"""The HTTP server. Pages are imported when they are first asked for."""

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable
from functools import cache
from importlib.resources import files
from pkgutil import resolve_name

from aiohttp import web

from adapters.web import guard
from adapters.web.logins import TOKEN, Logins, digest
from adapters.web.settings import WebSettings
from bot.app import machine
from bot.engine.host import Bot
from bot.model import limits
from bot.model.cards import Person
from bot.ports.errors import Refused
from bot.ports.plugin import Adapter, Finding
from bot.ports.store import StoreError

BODY_WITHIN = 30
_SHORTEST_TOKEN = 16
_ANOTHER_ADDRESS = "set another address in web.listen"
_STATIC = {"console.css": "text/css", "console.js": "text/javascript", "icon.svg": "image/svg+xml"}
_PAGES = [
    ("GET", "/", "waiting:show"),
    ("GET", "/board", "board:show"),
    ("GET", "/r/{id}", "requirement:show"),
    ("GET", "/stats", "stats:show"),
    ("GET", "/models", "models:show"),
    ("GET", "/config", "config:show"),
    ("POST", "/new", "acting:open_card"),
    ("POST", "/r/{id}/reply", "acting:reply"),
    ("POST", "/r/{id}/answer", "acting:answer"),
    ("POST", "/alerts/{id}", "acting:answer_alert"),
    ("POST", "/models", "models:choose"),
    ("POST", "/logout", "entrance:log_out"),
]
_PAGES_BEFORE_LOGIN = [
    ("GET", "/login", "entrance:show"),
    ("POST", "/login", "entrance:by_token"),
    ("GET", "/login/{code}", "entrance:follow_link"),
    ("POST", "/login/{code}", "entrance:by_link"),
]


class Web(Adapter):
    def __init__(self, bot: Bot) -> None:
        super().__init__(console=self)
        self.bot, self.logins = bot, Logins(bot)
        self._runner: web.AppRunner | None = None

    @property
    def settings(self) -> WebSettings:
        settings: WebSettings = self.bot.settings.sections["web"]
        return settings

    @property
    def port(self) -> int:
        return int(self._runner.addresses[0][1]) if self._runner else self.settings.port

    @property
    def _port_note(self) -> str:
        """With port 0 the system picks one, and `reqbot console` has to learn it."""
        return f"web port {self.bot.settings.machine}"

    async def login_link(self, person: Person) -> str:
        settings = self.settings
        host = socket.gethostname() if settings.is_everywhere else settings.listen.rpartition(":")[0]
        port = self.port or int(await self.bot.store.recall(self._port_note) or 0)
        return f"{settings.url or f'http://{host}:{port}'}/login/{await self.logins.new_code(person)}"

    async def start(self) -> None:
        # No access log: a login link's path is a secret.
        runner = web.AppRunner(self._application(), access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.TCPSite(runner, self.settings.host, self.settings.port).start()
        except OSError as error:
            await runner.cleanup()
            raise Refused(f"the console {self._cannot_listen(error)}; {_ANOTHER_ADDRESS}") from None
        self._runner = runner
        if not self.settings.port:
            await self.bot.store.remember(self._port_note, str(self.port).encode())

    async def close(self) -> None:
        if self._runner:
            await self._runner.cleanup()

    async def examine(self) -> list[Finding]:
        settings, doubts = self.settings, []
        if 0 < len(self.bot.secret(TOKEN)) < _SHORTEST_TOKEN:
            doubts.append((f"{TOKEN} is short enough to guess", "make one with `openssl rand -hex 24`"))
        if not settings.host.startswith(("127.", "::1", "localhost")) and not settings.url.startswith("https:"):
            doubts.append(("logins cross the network unencrypted", "put an HTTPS proxy in front, and set web.url"))
        found = [Finding("console", True, text, cure, warning=True) for text, cure in doubts]
        if error := await self._try_the_port():
            found.append(Finding("console", False, f"it {self._cannot_listen(error)}", _ANOTHER_ADDRESS))
        return found or [Finding("console", True, f"at {settings.url or settings.listen}")]

    async def _try_the_port(self) -> OSError | None:
        """While the bot serves, the port is its own."""
        if machine.is_serving(self.bot.settings.data_dir):
            return None
        loop, settings = asyncio.get_running_loop(), self.settings
        try:
            (await loop.create_server(asyncio.Protocol, settings.host, settings.port, start_serving=False)).close()
        except OSError as error:
            return error
        return None

    def _cannot_listen(self, error: OSError) -> str:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        return f"cannot listen at {self.settings.listen}: {cause}"

    def _application(self) -> web.Application:
        app = web.Application(client_max_size=limits.HTTP_BODY_BYTES)
        app.on_response_prepare.append(guard.add_headers)
        # Programs call these under whatever name they know the machine by, and no cookie opens them.
        app.router.add_get("/healthz", self._healthz)
        app.router.add_get("/metrics", self._metrics)
        app.router.add_post("/hooks/{name}", self._hook)
        app.router.add_get("/static/{name}", _static)
        for pages, needs_login in ((_PAGES, True), (_PAGES_BEFORE_LOGIN, False)):
            for method, path, page in pages:
                app.router.add_route(method, path, self._page(page, needs_login))
        app.router.add_get("/{rest:.*}", self._page("entrance:not_found", True))
        return app

    def _page(self, name: str, needs_login: bool) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def handle(request: web.Request) -> web.Response:
            from adapters.web.pages.door import admit

            return await admit(self, request, resolve_name(f"adapters.web.pages.{name}"), needs_login)

        return handle

    async def _healthz(self, _: web.Request) -> web.Response:
        return web.Response(text="ok\n") if self.bot.is_alive() else web.Response(status=503, text="stuck\n")

    async def _metrics(self, request: web.Request) -> web.Response:
        if not self.logins.is_token(guard.bearer(request)):
            raise web.HTTPUnauthorized(
                text=f"Send {TOKEN} as a bearer token.\n", headers={"WWW-Authenticate": "Bearer"}
            )
        from adapters.web import metrics

        try:
            return web.Response(body=await metrics.exposition(self.bot), headers={"Content-Type": metrics.CONTENT_TYPE})
        except StoreError:
            raise web.HTTPServiceUnavailable(text="The store cannot be read.\n") from None

    async def _hook(self, request: web.Request) -> web.Response:
        if not (adapter := self.bot.adapters.get(request.match_info["name"])):
            raise web.HTTPNotFound
        body = await asyncio.wait_for(request.read(), BODY_WITHIN)
        return web.Response(status=await adapter.hook(request.headers, body))


async def _static(request: web.Request) -> web.Response:
    if (name := request.match_info["name"]) not in _STATIC:
        raise web.HTTPNotFound
    return web.Response(text=_file(name), content_type=_STATIC[name], headers={"Cache-Control": "max-age=86400"})


@cache
def static_url(name: str) -> str:
    return f"/static/{name}?{digest(_file(name))[:8]}"


@cache
def _file(name: str) -> str:
    return files("templates").joinpath("pages", "static", name).read_text("utf-8")
