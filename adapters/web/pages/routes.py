"""Which function serves which address, and the checks that every page shares: host, origin and login."""

import asyncio
from typing import Any, get_args
from urllib.parse import urlencode

import structlog
from aiohttp import web

from adapters.web import security
from adapters.web.pages import actions, board, config, html, login, models, pictures, requirement, stats, waiting
from adapters.web.pages.request import PageError, PageRequest, redirect
from adapters.web.sessions import csrf_token, is_same_secret
from bot.app import acts
from bot.engine.host import Bot
from bot.model import limits
from bot.model.cards import Person
from bot.model.durations import DAY
from bot.model.settings import Language
from bot.ports.store import StoreError

log = structlog.get_logger()

_LANGUAGE_COOKIE = "reqbot-language"
_UPLOAD_TIMEOUT = 300
_PAGES: list[tuple[str, str, Any]] = [
    ("GET", "/", waiting.show),
    ("GET", "/board", board.show),
    ("GET", "/r/{id}", requirement.show),
    ("GET", "/r/{id}/pictures/{picture}", pictures.show),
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
        # If the rules have judged the text, the browser drops its saved copy: sending it again would change nothing.
        received = request.field("nonce") if "id" in error.values else ""
        response = request.render("error", error.status, error=error, typed=request.field("text"), received=received)
    if "lang" in http.query:
        response.set_cookie(_LANGUAGE_COOKIE, request.settings.language, max_age=int(365 * DAY), samesite="Lax")
    return response


async def _serve(request: PageRequest) -> web.Response:
    http = request.http
    if not security.is_own_host(request.web_settings, http.host):
        raise PageError(403, "host")
    is_form = http.method == "POST"
    if is_form and security.is_cross_site(request.web_settings, http):
        raise PageError(403, "cross_site")
    request.params = match = await _ROUTER.resolve(http)
    page: Any = match.handler
    needs_login = page not in _WITHOUT_LOGIN
    request.user = await _authenticate(request) if needs_login else None
    if is_form:
        await _read_form(request)
    if needs_login and not request.user:
        if is_form or security.bearer(http):
            raise PageError(401, "logged_out")
        return redirect("/login" if match.http_exception else f"/login?{urlencode({'back': http.raw_path})}")
    # A browser never adds a bearer token by itself, so such a form needs no CSRF token.
    is_by_cookie = needs_login and not security.bearer(http)
    if is_form and is_by_cookie and not is_same_secret(request.field("csrf"), csrf_token(request.session)):
        raise PageError(403, "old_form")
    if match.http_exception:
        raise PageError(404, "no_page")
    if needs_login and "cause" in http.query:
        request.answer = await actions.answer_to_command(request)
    response: web.Response = await page(request)
    return response


async def _authenticate(request: PageRequest) -> Person | None:
    if token := security.bearer(request.http):
        return acts.operator() if request.sessions.is_token(token) else None
    return await request.sessions.person(request.session) if request.session else None


async def _read_form(request: PageRequest) -> None:
    http, timeout = request.http, security.BODY_TIMEOUT
    if request.user and http.content_type == "multipart/form-data":
        http, timeout = http.clone(client_max_size=limits.ATTACHMENT_BYTES), _UPLOAD_TIMEOUT
    try:
        fields = await asyncio.wait_for(http.post(), timeout)
    except web.HTTPRequestEntityTooLarge:
        raise PageError(413, "too_large") from None
    except (ValueError, LookupError, TimeoutError, web.HTTPClientError):
        raise PageError(400, "bad_form") from None
    for name, value in fields.items():
        if isinstance(value, str):
            request.form[name] = value.replace("\r\n", "\n")
        elif isinstance(value, web.FileField):
            with value.file:
                request.uploads.append((value.filename, value.file.read()))


def _as_page_error(cause: Exception) -> PageError:
    if isinstance(cause, PageError):
        return cause
    is_store = isinstance(cause, StoreError)
    log.warning("a page failed", error=str(cause), exc_info=not is_store)
    return PageError(503 if is_store else 500, "broken")
