"""Checks of a request's host and origin, and the security headers of every response."""

import socket
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import web

from adapters.web.settings import WebSettings

BODY_TIMEOUT = 30
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers["Content-Security-Policy"] = _POLICY
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["X-Frame-Options"] = "DENY"
    # Under `no-referrer`, browsers send the console's own forms with `Origin: null`.
    response.headers["Referrer-Policy"] = "same-origin"
    response.headers["Server"] = "reqbot"
    response.headers.setdefault("Cache-Control", "no-store")


def is_own_host(settings: WebSettings, header: str) -> bool:
    """Guards against DNS rebinding: a name that someone else controls can be pointed at this machine."""
    try:
        name = urlsplit(f"//{header}").hostname
    except ValueError:
        return False
    if not name or "@" in header:
        return False
    with suppress(ValueError):
        if ip_address(name).is_loopback or settings.is_everywhere:
            return True
    machine = socket.gethostname().lower() if settings.is_everywhere else None
    return name in ("localhost", settings.host, urlsplit(settings.url).hostname, machine)


def is_cross_site(settings: WebSettings, request: web.Request) -> bool:
    """Another port of this machine counts too: an agent may serve pages there."""
    if request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
        return True
    origin = request.headers.get("Origin")
    own = (f"http://{request.host}".lower(), f"https://{request.host}".lower(), settings.url or None)
    return origin is not None and origin.lower() not in own


def bearer(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
