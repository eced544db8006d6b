"""Secrets: the bot's own, well-known kinds of token, and the values in `copy` files. All are masked in what is shown.

The push guard looks for the same ones.
"""

import json
import os
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

MASK = "[secret]"
SHORTEST = 6
"""Masking anything shorter would garble ordinary words."""

# Each pattern opens with fixed text, so that searching a large file for it is fast.
_PUBLISHING_TOKENS = (
    r"xox[abeprs]-[\w-]{10,}",
    r"xapp-\d-[\w-]{10,}",
    r"hooks\.slack\.com/services/T\w+/B\w+/\w{20,}",
    r"gl(?:pat|dt|rtr?|ptt|cbt|oas|agent|imt|ft|soat|ffct)-[\w-]{16,}(?:\.[\w-]+)*",
    r"gh[opsur]_[A-Za-z0-9]{30,}",
    r"github_pat_\w{50,}",
    r"npm_[A-Za-z0-9]{36}\b",
    r"pypi-AgE[\w-]{50,}",
)
_TOKENS = (
    *_PUBLISHING_TOKENS,
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----[\s\S]{0,200}?[A-Za-z0-9+/]{40,}"
    r"(?:(?:\s|\\[rn])+[A-Za-z0-9+/=]{16,})*",
    r"sk-(?<![A-Za-z]sk-)(?:(?:ant|proj|svcacct)-[\w-]{20,}|[A-Za-z0-9]{32,})",
    r"sk_live_[A-Za-z0-9]{24,}",
    r"AKIA(?<![\w+/]AKIA)[A-Z2-7]{16}(?![\w+/])",
    r"LTAI(?<![\w+/]LTAI)[A-Za-z0-9]{12,20}(?![\w+/])",
    r"AIza(?<![\w+/]AIza)[\w-]{35}(?![\w+/])",
)
_PLACEHOLDER = re.compile(rb"EXAMPLE$|[xX0]{12}$|^x[a-z]+-(?:1-)?\D+$")
_TOKEN_PATTERNS = [re.compile(pattern.encode()) for pattern in _TOKENS]
_ANY_TOKEN = re.compile("|".join(_TOKENS), re.ASCII)
_ANY_PUBLISHING_TOKEN = re.compile("|".join(_PUBLISHING_TOKENS).encode())
# These two are masked but stop no push, since code is full of addresses such as postgres://app:app@localhost.
# Neither reaches past a closing quote, or into the Chinese that follows an address.
_URL_PASSWORD = re.compile(r"://[\w.~%+-]{0,100}:[!#-.0-?A-Z^-~]{1,200}@", re.ASCII)
_URL = re.compile(r"://[!-~]+")
_URL_PARAMETER = re.compile(
    r"([?&](?:(?:[a-z]{1,20}[_-]?)?(?:token|secret|password)|(?:api|access)[_-]?key|sig|signature)=)[\w.~%+/=-]{6,}"
    r"|([?&]key=)[\w.~%+/=-]{20,}",
    re.ASCII | re.IGNORECASE,
)

# One process has one environment, and everything that logs or posts has to mask the same values.
_values: dict[str, str] = {}
_masked: list[str] = []
_own: set[bytes] = set()


def take(names: Iterable[str]) -> None:
    """Move these variables out of the environment, so that no child inherits them."""
    for name in names:
        if name and (value := os.environ.pop(name, "").strip()):
            _values[name] = value
            hide(value)


def secret(name: str) -> str:
    return _values.get(name, "")


def hide(value: str) -> None:
    """Mask one of the bot's own secrets from now on, and stop any push that holds it."""
    _own.update(spelling.encode() for spelling in _spellings(value))
    mask_from_now_on([value])


def mask_from_now_on(values: Iterable[str]) -> None:
    new = {spelling for value in values for spelling in _spellings(value)}
    _masked[:] = sorted({*_masked, *new}, key=len, reverse=True)


def mask(text: str) -> str:
    """For plain text. In JSON, escapes hide where a secret begins and ends, so use `mask_json` or `mask_strings`."""
    for value in _masked:
        text = text.replace(value, MASK)
    text = _ANY_TOKEN.sub(MASK, text)
    if "://" not in text:
        return text
    text = _URL_PASSWORD.sub(f"://{MASK}@", text)
    return _URL.sub(lambda url: _URL_PARAMETER.sub(rf"\1\2{MASK}", url[0]), text)


def mask_strings(value: Any) -> Any:
    """Mask every string in nested lists and dictionaries."""
    match value:
        case str():
            return mask(value)
        case list() | tuple():
            return [mask_strings(each) for each in value]
        case dict():
            return {mask_strings(key): mask_strings(each) for key, each in value.items()}
    return value


def mask_json(text: str) -> str:
    """Mask the text of each string in JSON. All else stays as it was written, so broken JSON keeps its error."""
    parts = re.split(r'("(?:[^"\\\n]|\\.)*+"?)', text)
    return "".join(_mask_json_string(part) if number % 2 else mask(part) for number, part in enumerate(parts))


def tokens_in(data: bytes) -> set[bytes]:
    """The well-known kinds of token, without placeholders such as glpat-xxxxxxxxxxxxxxxxxxxx."""
    return {token for pattern in _TOKEN_PATTERNS for token in pattern.findall(data) if not _PLACEHOLDER.search(token)}


def holds_own_secret(data: bytes) -> bool:
    return any(value in data for value in _own)


def without_publishing_tokens(data: bytes) -> bytes:
    """Removes the tokens of forges, chats and registries. A model vendor's key stays."""
    return _ANY_PUBLISHING_TOKEN.sub(b"withheld", data)


def _spellings(value: str) -> set[str]:
    """As it is, in an address, and in JSON that a program printed."""
    if len(value) < SHORTEST:
        return set()
    return {value, quote(value, safe=""), json.dumps(value)[1:-1]}


def _mask_json_string(literal: str) -> str:
    try:
        text = json.loads(literal)
    except ValueError:
        return mask(literal)
    return literal if (masked := mask(text)) == text else json.dumps(masked, ensure_ascii=False)
