"""Logging in and out."""

from aiohttp import web

from adapters.web.logins import SESSION_LASTS, TOKEN
from adapters.web.pages.visit import Refusal, Visit, redirect


async def show(visit: Visit) -> web.Response:
    return _login_page(visit, 200)


async def by_token(visit: Visit) -> web.Response:
    session = await visit.server.logins.with_token(visit.field("token").strip())
    return _enter(visit, session) if session else _login_page(visit, 401, "wrong_token")


async def follow_link(visit: Visit) -> web.Response:
    """Chat services open links to preview them, so a member's link is spent only by its button."""
    logins = visit.server.logins
    person = await logins.invited(visit.request.match_info["code"])
    if person and person.standing != "operator":
        return visit.render("login", invited=person)
    if not person and await logins.person(visit.session):
        return redirect("/")
    return await by_link(visit)


async def by_link(visit: Visit) -> web.Response:
    session = await visit.server.logins.redeem(visit.request.match_info["code"])
    return _enter(visit, session) if session else _login_page(visit, 401, "spent_link")


async def log_out(visit: Visit) -> web.Response:
    await visit.server.logins.end(visit.session)
    response = redirect("/login")
    response.del_cookie(visit.cookie)
    return response


async def not_found(visit: Visit) -> web.Response:
    raise Refusal(404, "no_page")


def _login_page(visit: Visit, status: int, fault: str = "") -> web.Response:
    return visit.render("login", status, invited=None, fault=fault, has_token=bool(visit.bot.secret(TOKEN)))


def _enter(visit: Visit, session: str) -> web.Response:
    response = redirect(visit.back)
    url, request = visit.server.settings.url, visit.request
    is_https = url.startswith("https:") and url in (request.headers.get("Origin"), f"https://{request.host}")
    response.set_cookie(
        visit.cookie, session, max_age=int(SESSION_LASTS), httponly=True, samesite="Lax", secure=is_https
    )
    return response
