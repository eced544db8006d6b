"""What HTTP answers say in the same way for every service."""

import asyncio
import json
import time
from collections.abc import AsyncIterable
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec

from bot.model.limits import ATTACHMENT_BYTES
from bot.ports.errors import Refused
from bot.support.files import write_whole

Json = dict[str, Any]
_SKEW_NOTICED = 3
"""Seconds. The Date header is cut to whole ones, and takes time to arrive."""


def parse_json(data: str | bytes) -> Any:
    """Raises ValueError. Half an emoji, which is left where a service cuts a text short, becomes a question mark:
    it is valid JSON, but msgspec can neither read nor store it."""
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError:
        return json.loads(json.dumps(json.loads(data), ensure_ascii=False).encode(errors="replace"))


def clock_lead(date: str) -> float:
    """How far the clock behind a Date header that has just come is ahead of ours."""
    lead = parsedate_to_datetime(date).timestamp() - time.time()
    return lead if abs(lead) > _SKEW_NOTICED else 0


def seconds_to_wait(header: str | None, default: int) -> int:
    """From Retry-After or its like. At least one, so that a zero does not make the caller spin."""
    return max(int(header), 1) if header and header.isdecimal() else default


def proxy_for(url: str) -> str | None:
    """From the environment. aiohttp's `trust_env` would find it too, but also sends the passwords in ~/.netrc."""
    from urllib.request import getproxies, proxy_bypass  # slow to import

    parts = urlsplit(url)
    # NO_PROXY may name the host with its port or without. A login in the URL is no part of either.
    is_direct = proxy_bypass(parts.hostname or "") or proxy_bypass(parts.netloc.rpartition("@")[2])
    return None if is_direct else getproxies().get(parts.scheme)


def require_attachment_fits(name: str, size: int | None) -> None:
    if (size or 0) > ATTACHMENT_BYTES:
        raise Refused(f"{name} is larger than {ATTACHMENT_BYTES // 1024**2} MB")


async def save_attachment(name: str, chunks: AsyncIterable[bytes], to: Path) -> None:
    """Stops reading at the size limit. The file appears whole or not at all."""
    data = bytearray()
    async for chunk in chunks:
        data += chunk
        require_attachment_fits(name, len(data))
    await asyncio.to_thread(write_whole, to, bytes(data))
