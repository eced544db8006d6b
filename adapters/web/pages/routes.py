"""Which function serves which address, and the checks that every page shares: host, origin and login."""

import asyncio
from typing import Any, get_args
from urllib.parse import urlencode

import structlog
from aiohttp import web

from adapters.web import security
from adapters.web.pages import actions, board, config, html, login, models, requirement, stats, waiting
from adapters.web.pages.request import PageError, PageRequest, redirect
from adapters.web.sessions import csrf_token, is_same_secret
from bot.app import acts
from bot.engine.host import Bot
from bot.model.durations import DAY
from bot.model.settings import Language
from bot.ports.store import StoreError

log = structlog.get_logger()

_LANGUAGE_COOKIE = "reqbot-language"
_PAGES: list[tuple[str, str, Any]] = [
    ("GET", "/", waiting.show),
    ("GET", "/board", board.show),
    ("GET", "/r/{id}", requirement.show),
    ("GET", "/stats", stats.show),
    ("GET", "/models", models.show),
    ("GET", "/config", config.show),
    ("GET", "/login", login.show),
    ("GET", "/login/{code}", login.follow_link),
    ("POST", "/new", actions.open_card),
    ("POST", "/r/{id}/reply", actions.reply),
    ("POST", "/r/{id}/answer", actions.answer),
    ("POST", "/alerts/{id}", actions.answer_alert),
    ("POST", "/models", models.choose),
    ("POST", "/login", login.by_token),
    ("POST", "/login/{code}", login.by_link),
    ("POST", "/logout", login.log_out),
]
_WITHOUT_LOGIN = (login.show, login.follow_link, login.by_token, login.by_link)
_ROUTER = web.UrlDispatcher()
for _route in _PAGES:
    _ROUTER.add_route(*_route)


async def handle(bot: Bot, port: int, http: web.Request) -> web.Response:
    if http.path.startswith("/static/"):
        return html.static_file(http.path.removeprefix("/static/"))
    request = PageRequest(bot, port, http, bot.settings)
    language = http.query.get("lang") or http.cookies.get(_LANGUAGE_COOKIE)
    if language in get_args(Language):
        request.settings = request.settings.model_copy(update={"language": language})
    try:
        response = await _serve(request)
    except Exception as cause:
        error = _as_page_error(cause)
        response = request.render("error", error.status, error=error, typed=request.field("text"))
    if "lang" in http.query:
        response.set_cookie(_LANGUAGE_COOKIE, request.settings.language, max_age=int(365 * DAY), samesite="Lax")
    return response


async def _serve(request: PageRequest) -> web.Response:
    http = request.http
    if not security.is_own_host(request.web_settings, http.host):
        raise PageError(403, "host")
    is_form = http.method == "POST"
    if is_form:
        if security.is_cross_site(request.web_settings, http):
            raise PageError(403, "cross_site")
        request.form = await _read_form(http)
    request.params = match = await _ROUTER.resolve(http)
    page: Any = match.handler
    if page not in _WITHOUT_LOGIN:
        await _authenticate(request)
        if not request.user and (is_form or security.bearer(http)):
            raise PageError(401, "logged_out")
        if not request.user:
            return redirect("/login" if http.path == "/" else f"/login?{urlencode({'back': http.raw_path})}")
    if match.http_exception:
        raise PageError(404, "no_page")
    response: web.Response = await page(request)
    return response


async def _authenticate(request: PageRequest) -> None:
    if token := security.bearer(request.http):
        # A browser never adds this header by itself, so such a form needs no CSRF token.
        request.user = acts.operator() if request.sessions.is_token(token) else None
    elif request.session:
        request.user = await request.sessions.person(request.session)
        is_own_form = is_same_secret(request.field("csrf"), csrf_token(request.session))
        if request.user and request.http.method == "POST" and not is_own_form:
            raise PageError(403, "old_form")


async def _read_form(http: web.Request) -> dict[str, str]:
    try:
        fields = await asyncio.wait_for(http.post(), security.BODY_TIMEOUT)
    except web.HTTPRequestEntityTooLarge:
        raise PageError(413, "too_large") from None
    except (ValueError, LookupError, TimeoutError, web.HTTPClientError):
        raise PageError(400, "bad_form") from None
    return {name: value.replace("\r\n", "\n") for name, value in fields.items() if isinstance(value, str)}


def _as_page_error(cause: Exception) -> PageError:
    if isinstance(cause, PageError):
        return cause
    is_store = isinstance(cause, StoreError)
    log.warning("a page failed", error=str(cause), exc_info=not is_store)
    return PageError(503 if is_store else 500, "broken")
