"""Every page passes here: the host, the login and a form's origin are checked, and a refusal becomes a page."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import get_args
from urllib.parse import urlencode

import structlog
from aiohttp import web

from adapters.web import guard
from adapters.web.adapter import BODY_WITHIN, Web
from adapters.web.logins import form_token, is_same_secret
from adapters.web.pages.visit import Refusal, Visit, redirect
from bot.app import acts
from bot.model.durations import DAY
from bot.model.settings import Language
from bot.ports.store import StoreError

log = structlog.get_logger()

Page = Callable[[Visit], Awaitable[web.Response]]
_LANGUAGE_COOKIE = "reqbot-language"


async def admit(server: Web, request: web.Request, page: Page, needs_login: bool) -> web.Response:
    visit = Visit(server, request, server.bot.settings)
    language = request.query.get("lang") or request.cookies.get(_LANGUAGE_COOKIE)
    if language in get_args(Language):
        visit.settings = visit.settings.model_copy(update={"language": language})
    try:
        response = await _serve(visit, page, needs_login)
    except Refusal as refusal:
        response = visit.refuse(refusal)
    except StoreError as error:
        log.warning("a page failed", error=str(error))
        response = visit.refuse(Refusal(503, "broken"))
    except Exception:
        log.exception("a page failed", page=page.__module__)
        response = visit.refuse(Refusal(500, "broken"))
    if "lang" in request.query:
        response.set_cookie(_LANGUAGE_COOKIE, visit.settings.language, max_age=int(365 * DAY), samesite="Lax")
    return response


async def _serve(visit: Visit, page: Page, needs_login: bool) -> web.Response:
    server, request = visit.server, visit.request
    if not guard.is_own_host(server.settings, request.host):
        raise Refusal(403, "host")
    is_form = request.method == "POST"
    if is_form:
        if guard.is_cross_site(server.settings, request):
            raise Refusal(403, "cross_site")
        visit.form = await _read_form(request)
    if not needs_login:
        return await page(visit)
    if token := guard.bearer(request):
        # A browser never adds this header by itself, so such a form needs no token of its own.
        visit.visitor = acts.operator() if server.logins.is_token(token) else None
    elif visit.session:
        visit.visitor = await server.logins.person(visit.session)
        if visit.visitor and is_form and not is_same_secret(visit.field("csrf"), form_token(visit.session)):
            raise Refusal(403, "old_form")
    if visit.visitor:
        return await page(visit)
    if is_form or token:
        raise Refusal(401, "logged_out")
    return redirect("/login" if request.path == "/" else f"/login?{urlencode({'back': request.raw_path})}")


async def _read_form(request: web.Request) -> dict[str, str]:
    try:
        fields = await asyncio.wait_for(request.post(), BODY_WITHIN)
    except web.HTTPRequestEntityTooLarge:
        raise Refusal(413, "too_large") from None
    except (ValueError, LookupError, TimeoutError, web.HTTPClientError):
        raise Refusal(400, "bad_form") from None
    return {name: value.replace("\r\n", "\n") for name, value in fields.items() if isinstance(value, str)}
