"""Downloads what people attached."""

import asyncio
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp

from adapters.slack.api import Api
from adapters.slack.incoming import address_of
from bot.model.cards import Attachment
from bot.ports.errors import Gone, Refused
from bot.support.files import write_whole
from bot.support.http import require_attachment_fits

_FILE_HOSTS = ("files.slack.com", "files-origin.slack.com", "files.slack-gov.com")
_DEADLINE = aiohttp.ClientTimeout(total=120, sock_read=30)


async def download(api: Api, attachment: Attachment, to: Path) -> None:
    name, address = attachment.name, attachment.ref
    require_attachment_fits(name, attachment.size)
    if address.isalnum():
        address = address_of((await api.get("files.info", file=address))["file"])
    if not is_slacks(address, api.url):
        raise Refused(f"{name} is kept outside Slack")
    data = bytearray()
    # aiohttp drops the token when a redirect leads to another host.
    token = {"Authorization": f"Bearer {api.bot_token}"}
    async with api.session.get(address, headers=token, proxy=api.sdk.proxy, timeout=_DEADLINE) as response:
        if response.status in (404, 410):
            raise Gone(f"{name} was deleted")
        # Without the scope Slack sends its sign-in page, and calls that success.
        is_sign_in = response.ok and response.content_type == "text/html" and not name.endswith((".html", ".htm"))
        if response.status in (401, 403) or is_sign_in:
            raise Refused(f"Slack does not let the bot read {name}; the app needs the scope files:read")
        if not response.ok:
            raise ConnectionError(f"Slack answered the download of {name} with HTTP {response.status}")
        async for chunk in response.content.iter_any():
            data += chunk
            require_attachment_fits(name, len(data))
    await asyncio.to_thread(write_whole, to, bytes(data))


def is_slacks(address: str, api_url: str) -> bool:
    """Whoever shares a remote file chooses its address, and must not be sent the token."""
    found, own = urlsplit(address), urlsplit(api_url)
    allowed = {(own.scheme, own.hostname), *(("https", host) for host in _FILE_HOSTS)}
    return (found.scheme, found.hostname) in allowed and "@" not in found.netloc
