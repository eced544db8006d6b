"""Files that people attach on GitHub. The API has no call for them, and a private one needs a short-lived link."""

import html
import re
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from adapters.github.api import Api
from bot.model.cards import Attachment
from bot.ports.errors import Gone
from bot.support.forges.client import ignoring

_FILE_NAME = re.compile(r"[^.]\.[A-Za-z]\w{0,7}$")
_ALT = r"(?:!\[([^][\n]{1,100})]\()?"
_PATH = (
    r"/(?:user-attachments/(?:assets|files/\d+)|[\w.-]+/[\w.-]+/assets/\d+|storage/user/\d+/files)/([\w%+-][\w.%+-]*)"
)


def found_in(text: str, web_url: str, source: str) -> list[Attachment]:
    """`source` is the API's path of the issue or comment that holds the text."""
    found = []
    for link in re.finditer(_ALT + f"({re.escape(web_url)}{_PATH})", text, re.ASCII):
        alt, url, last = link.groups("")
        # A picture's address does not name its file, but its alternative text often does.
        names = (PurePosixPath(name.replace("\0", "")).name for name in (unquote(last), alt, f"{last[:8]}-picture.png"))
        found.append(Attachment(next(filter(_FILE_NAME.search, names)), f"{source} {url}"))
    return list(dict.fromkeys(found))


async def download(api: Api, attachment: Attachment, size: int) -> bytes:
    source, url = attachment.ref.split(" ")
    with ignoring(401, 403, 404):
        rendered = await api.getitem(f"{api.settings.url}{source}", accept="application/vnd.github.html+json")
        links = map(html.unescape, re.findall(r'<img [^>]*?\bsrc="([^"]+)"', rendered.get("body_html") or ""))
        signed = (link for link in links if url.rpartition("/")[2] in link and _is_githubs(link, api.settings.web_url))
        data = await api.download(next(signed, url), size)
        # Enterprise Server answers with its sign-in page.
        if attachment.name.endswith((".html", ".htm")) or not data.lstrip().lower().startswith(b"<!doctype html"):
            return data
    raise Gone(
        f"GitHub does not let the bot download {attachment.name}; in a private repository only pictures are read"
    )


def _is_githubs(link: str, web_url: str) -> bool:
    return f".{urlsplit(link).netloc}".endswith((f".{urlsplit(web_url).netloc}", ".githubusercontent.com"))
