"""Downloads what people attached, and uploads the bot's pictures."""

from pathlib import Path
from urllib.parse import urlsplit

import aiohttp

from adapters.slack.api import Api, SlackRefused
from adapters.slack.incoming import address_of
from bot.model.cards import Attachment
from bot.model.pictures import Picture
from bot.ports.errors import Gone, Refused
from bot.support.backoff import Backoff
from bot.support.http import require_attachment_fits, save_attachment

_FILE_HOSTS = ("files.slack.com", "files-origin.slack.com", "files.slack-gov.com")
_DOWNLOAD_DEADLINE = aiohttp.ClientTimeout(total=120, sock_read=30)


async def download(api: Api, attachment: Attachment, to: Path) -> None:
    name, address = attachment.name, attachment.ref
    require_attachment_fits(name, attachment.size)
    if address.isalnum():
        address = address_of((await api.get("files.info", file=address))["file"])
    if not is_slack_address(address, api.url):
        raise Refused(f"{name} is kept outside Slack")
    # aiohttp drops the token when a redirect leads to another host.
    token = {"Authorization": f"Bearer {api.bot_token}"}
    async with api.session.get(address, headers=token, proxy=api.sdk.proxy, timeout=_DOWNLOAD_DEADLINE) as response:
        if response.status in (404, 410):
            raise Gone(f"{name} was deleted")
        # Where the bot may not read a file, Slack sends it to a sign-in page and calls that success.
        is_page = response.ok and response.content_type == "text/html"
        is_expected = name.endswith((".html", ".htm")) and is_slack_address(str(response.url), api.url)
        if response.status in (401, 403) or (is_page and not is_expected):
            cure = "" if "files:read" in ((await api.sign_in()).scopes or ()) else "; the app needs files:read"
            raise Refused(f"Slack does not let the bot read {name}{cure}")
        if not response.ok:
            raise ConnectionError(f"Slack answered the download of {name} with HTTP {response.status}")
        await save_attachment(name, response.content.iter_any(), to)


async def upload(api: Api, picture: Picture, data: bytes) -> str:
    """With no channel the file stays private, until a post shows it. Returns its id."""
    name = f"{picture.kind}-{picture.id[-12:]}"
    try:
        found = await api.get("files.getUploadURLExternal", filename=name, length=len(data))
    except SlackRefused as error:
        if error.code != "missing_scope":
            raise
        raise Refused("the app lacks the scope files:write; add it, and install the app again") from None
    id = str(found["file_id"])
    async with api.session.post(found["upload_url"], data=data, proxy=api.sdk.proxy) as response:
        if not response.ok:
            raise ConnectionError(f"Slack answered a picture's upload with HTTP {response.status}")
    await api.send("files.completeUploadExternal", {"files": [{"id": id, "title": picture.caption or name}]})
    # Slack scans a file first, and until then refuses a post that shows it. The caller sets the deadline.
    backoff = Backoff(0.25, 2)
    while not (await api.get("files.info", file=id))["file"].get("mimetype"):
        await backoff.sleep()
    return id


def is_slack_address(address: str, api_url: str) -> bool:
    """Whoever shares a remote file chooses its address, and must not be sent the token."""
    found, own = urlsplit(address), urlsplit(api_url)
    allowed = {(own.scheme, own.hostname), *(("https", host) for host in _FILE_HOSTS)}
    return (found.scheme, found.hostname) in allowed and "@" not in found.netloc
