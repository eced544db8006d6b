"""The `store` setting. No message here repeats it, since it may hold a password."""

import re
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from bot.ports.store import StoreError

_OPTIONS = {"redis": (), "rediss": ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile"), "unix": ("db",)}
_FORM = "`store` is not a Redis address; write it as redis://HOST:PORT/0, rediss://HOST:PORT/0 or unix:///PATH"


class Address(NamedTuple):
    url: str
    """As the client library takes it."""
    place: str
    prefix: str


def parse(url: str) -> Address:
    # Not by the parser, which takes a password with a slash in it for a port and a path.
    if re.search(r"://[^/@]*:.*@|[?&]password=", url):
        raise StoreError("`store` holds a password; take it out and set REDIS_PASSWORD in the environment instead")
    try:
        parts = urlsplit(url)
        options = dict(parse_qsl(parts.query, keep_blank_values=True))
        place = parts.path if parts.scheme == "unix" else f"{parts.hostname}:{parts.port or 6379}"
    except ValueError:
        raise StoreError(_FORM) from None
    database = options.get("db", "") if parts.scheme == "unix" else parts.path.removeprefix("/")
    has_place = parts.path if parts.scheme == "unix" else parts.hostname
    if parts.scheme not in _OPTIONS or not has_place or parts.fragment or not re.fullmatch(r"[0-9]*", database):
        raise StoreError(_FORM)
    if not options.keys() <= set(known := ("prefix", *_OPTIONS[parts.scheme])):
        raise StoreError(f"`store` has an option that {parts.scheme}:// does not take; it takes {', '.join(known)}")
    prefix = options.pop("prefix", "reqbot").rstrip(":")
    if not re.fullmatch(r"[\w.:-]+", prefix):
        raise StoreError("the prefix in `store` must be made of letters, digits and . : _ -")
    return Address(f"{parts.scheme}://{parts.netloc}{parts.path}?{urlencode(options)}", place, f"{prefix}:")
