"""The bot's secrets: taken out of the environment once, kept from children, and masked in all that is shown."""

import os
import re
from collections.abc import Iterable
from urllib.parse import quote

MASK = "[secret]"
_SHORTEST = 6
"""Masking anything shorter would garble ordinary words."""
_TOKENS = re.compile(
    r"\b(?:xox[abeprs]-[\w-]{10,}|xapp-\d-[\w-]{10,}|glpat-[\w.-]{16,}|gh[opsu]_\w{30,}|sk-(?:ant|proj)-[\w-]{20,})"
    # A URL's password, which reaches neither past the end of a JSON string nor into the Chinese after a port.
    r"|(?<=://)[\w.~%+-]{0,100}:[!#-.0-?A-Z^-~]{1,200}(?=@)",
    re.ASCII,
)

# One process has one environment, and everything that logs or posts has to mask the same values.
_values: dict[str, str] = {}
_masked: list[str] = []


def take(names: Iterable[str]) -> None:
    """Move these variables out of the environment, so that no child inherits them."""
    for name in names:
        if name and (value := os.environ.pop(name, "").strip()):
            _values[name] = value
            hide(value)


def hide(value: str) -> None:
    if len(value) >= _SHORTEST:
        _masked[:] = sorted({*_masked, value, quote(value, safe="")}, key=len, reverse=True)


def secret(name: str) -> str:
    return _values.get(name, "")


def mask(text: str) -> str:
    for value in _masked:
        text = text.replace(value, MASK)
    return _TOKENS.sub(MASK, text)


def holds_own_secret(data: bytes) -> bool:
    return any(value.encode() in data for value in _masked)
