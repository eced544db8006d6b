"""The HTTP server. Pages are imported when they are first asked for."""

import asyncio
import os
import socket

from aiohttp import web

from adapters.web import security
from adapters.web.sessions import TOKEN, Sessions
from adapters.web.settings import WebSettings
from bot.app import machine
from bot.engine.host import Bot
from bot.model import limits
from bot.model.cards import Person
from bot.ports.errors import Refused
from bot.ports.plugin import Adapter, Finding
from bot.ports.store import StoreError
from bot.support.notes import Note

_PORT = Note("web/port", int)
"""With port 0 the system picks one, and `reqbot console` has to learn it."""
_SHORTEST_TOKEN = 16
_ANOTHER_ADDRESS = "set another address in web.listen"


class Web(Adapter):
    def __init__(self, bot: Bot) -> None:
        super().__init__(console=self)
        self.bot, self.sessions = bot, Sessions(bot)
        self._runner: web.AppRunner | None = None

    @property
    def settings(self) -> WebSettings:
        settings: WebSettings = self.bot.settings.sections["web"]
        return settings

    @property
    def port(self) -> int:
        return int(self._runner.addresses[0][1]) if self._runner else self.settings.port

    async def link(self, requirement: str = "") -> str:
        settings = self.settings
        host = socket.gethostname() if settings.is_everywhere else settings.listen.rpartition(":")[0]
        port = self.port or await _PORT.get(self.bot.store, self.bot.settings.machine) or 0
        return (settings.url or f"http://{host}:{port}") + (f"/r/{requirement}" if requirement else "/")

    async def login_link(self, person: Person) -> str:
        return f"{await self.link()}login/{await self.sessions.new_link_code(person)}"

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
            await _PORT.set(self.bot.store, self.port, self.bot.settings.machine)

    async def close(self) -> None:
        if self._runner:
            await self._runner.cleanup()

    async def examine(self) -> list[Finding]:
        settings, warnings = self.settings, []
        if 0 < len(self.bot.secret(TOKEN)) < _SHORTEST_TOKEN:
            warnings.append((f"{TOKEN} is short enough to guess", "make one with `openssl rand -hex 24`"))
        if not settings.host.startswith(("127.", "::1", "localhost")) and not settings.url.startswith("https:"):
            warnings.append(("logins cross the network unencrypted", "put an HTTPS proxy in front, and set web.url"))
        found = [Finding("console", True, text, cure, warning=True) for text, cure in warnings]
        if error := await self._bind_error():
            found.append(Finding("console", False, f"it {self._cannot_listen(error)}", _ANOTHER_ADDRESS))
        return found or [Finding("console", True, f"at {settings.url or settings.listen}")]

    async def _bind_error(self) -> OSError | None:
        """A running bot holds the port itself, which is no fault."""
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
        app.on_response_prepare.append(security.add_headers)
        # Programs call these under whatever name they know the machine by, and no cookie opens them.
        app.router.add_get("/healthz", self._healthz)
        app.router.add_get("/metrics", self._metrics)
        app.router.add_post("/hooks/{name}", self._hook)
        app.router.add_route("*", "/{path:.*}", self._page)
        return app

    async def _page(self, request: web.Request) -> web.StreamResponse:
        from adapters.web.pages import routes

        return await routes.handle(self.bot, self.port, request)

    async def _healthz(self, _: web.Request) -> web.Response:
        return web.Response(text="ok\n") if self.bot.is_alive() else web.Response(status=503, text="stuck\n")

    async def _metrics(self, request: web.Request) -> web.Response:
        if not self.sessions.is_token(security.bearer(request)):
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
        body = await asyncio.wait_for(request.read(), security.BODY_TIMEOUT)
        return web.Response(status=await adapter.hook(request.headers, body))
