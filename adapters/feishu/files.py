"""Downloads what people attached. The SDK would read all of a file, up to 100 MB, before its size is known."""

import asyncio
from pathlib import Path
from urllib.parse import quote

import aiohttp

from adapters.feishu.api import Api
from adapters.feishu.errors import checked
from bot.model.cards import Attachment
from bot.support.files import write_whole
from bot.support.http import require_attachment_fits


async def download(api: Api, attachment: Attachment, to: Path) -> None:
    message, kind, key = (quote(part, safe="") for part in attachment.ref.split("/", 2))
    address = f"{api.domain}/open-apis/im/v1/messages/{message}/resources/{key}?type={kind}"
    headers, data = {"Authorization": f"Bearer {await api.token()}"}, bytearray()
    async with (
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=120, sock_read=30), trust_env=True) as session,
        session.get(address, headers=headers) as answer,
    ):
        if answer.status != 200:
            checked(answer.status, {name.lower(): value for name, value in answer.headers.items()}, await answer.read())
        async for chunk in answer.content.iter_any():
            data.extend(chunk)
            require_attachment_fits(attachment.name, max(len(data), answer.content_length or 0))
    await asyncio.to_thread(write_whole, to, bytes(data))
