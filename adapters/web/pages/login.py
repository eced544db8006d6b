"""Logging in and out."""

from aiohttp import web

from adapters.web.pages.request import PageRequest, own_path, redirect
from adapters.web.sessions import SESSION_LIFETIME, TOKEN
from bot.model.durations import HOUR

_BACK_COOKIE = "reqbot-back"
"""The page that was asked for. A login link comes from chat or the terminal, and cannot name it."""


async def show(request: PageRequest) -> web.Response:
    response = _login_page(request, 200)
    response.set_cookie(_BACK_COOKIE, request.back, max_age=int(HOUR), httponly=True, samesite="Lax")
    return response


async def by_token(request: PageRequest) -> web.Response:
    session = await request.sessions.with_token(request.field("token").strip())
    return _log_in(request, session) if session else _login_page(request, 401, "wrong_token")


async def follow_link(request: PageRequest) -> web.Response:
    """Chat services open links to preview them, so a member's link is spent only by its button."""
    person = await request.sessions.link_owner(request.params["code"])
    if person and person.standing != "operator":
        return request.render("login", invited=person)
    if not person and await request.sessions.person(request.session):
        return redirect("/")
    return await by_link(request)


async def by_link(request: PageRequest) -> web.Response:
    session = await request.sessions.redeem(request.params["code"], request.field("nonce"))
    return _log_in(request, session) if session else _login_page(request, 401, "spent_link")


async def log_out(request: PageRequest) -> web.Response:
    await request.sessions.end(request.session)
    response = redirect("/login")
    response.del_cookie(request.cookie)
    return response


def _login_page(request: PageRequest, status: int, fault: str = "") -> web.Response:
    return request.render("login", status, invited=None, fault=fault, has_token=bool(request.bot.secret(TOKEN)))


def _log_in(request: PageRequest, session: str) -> web.Response:
    response = redirect(own_path(request.field("back") or request.http.cookies.get(_BACK_COOKIE, "")))
    url, http = request.web_settings.url, request.http
    is_https = url.startswith("https:") and url in (http.headers.get("Origin"), f"https://{http.host}")
    response.set_cookie(
        request.cookie, session, max_age=int(SESSION_LIFETIME), httponly=True, samesite="Lax", secure=is_https
    )
    response.del_cookie(_BACK_COOKIE)
    return response
