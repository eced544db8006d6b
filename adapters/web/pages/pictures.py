"""Serving a requirement's pictures, and storing those that a person attaches."""

import hashlib
import re

from aiohttp import web

from adapters.web.pages.request import PageError, PageRequest
from bot.app import queries
from bot.model.cards import Attachment
from bot.model.requirement import Line, Requirement
from bot.model.walkthroughs import all_pictures

_MOST_UPLOADS = 6
_SIGNATURES = {".png": rb"\x89PNG\r\n", ".jpg": rb"\xff\xd8\xff", ".gif": rb"GIF8[79]a", ".webp": rb"(?s)RIFF....WEBP"}
"""The formats that browsers and agents both read. None of them can hold a script."""


async def show(request: PageRequest) -> web.Response:
    r, id = await request.requirement(), request.params["picture"]
    if id not in _picture_ids(r, await queries.thread(request.store, r.id)):
        raise PageError(404, "no_picture")
    # A browser may keep it, but has to ask each time whether it may still show it.
    headers = {"ETag": f'"{id}"', "Cache-Control": "private, no-cache"}
    if request.http.headers.get("If-None-Match") == headers["ETag"]:
        return web.Response(status=304, headers=headers)
    if not (data := await request.store.get_blob(id)):
        raise PageError(404, "no_picture")
    kind = id.rpartition(".")[2].replace("jpg", "jpeg")
    return web.Response(body=data, content_type=f"image/{kind}", headers=headers)


async def store_uploads(request: PageRequest) -> list[Attachment]:
    suffixes = [_suffix(data) for _, data in request.uploads]
    if len(suffixes) > _MOST_UPLOADS or not all(suffixes):
        raise PageError(400, "picture", limit=_MOST_UPLOADS)
    attachments = []
    for (name, data), suffix in zip(request.uploads, suffixes, strict=True):
        key = hashlib.sha256(data).hexdigest() + suffix
        await request.store.put_blob(key, data)
        attachments.append(Attachment.stored(name.encode(errors="replace").decode()[-200:], key, len(data)))
    return attachments


def _picture_ids(r: Requirement, thread: list[Line]) -> set[str]:
    replays = [replay for row in r.delivery.evidence for replay in row.replays]
    posted = [picture for line in thread for picture in line.pictures]
    taken = {each.id for each in (*r.work.plan.pictures, *r.work.pictures, *all_pictures(replays), *posted)}
    return taken | {each.blob for line in thread for each in line.attachments}


def _suffix(data: bytes) -> str:
    return next((suffix for suffix, start in _SIGNATURES.items() if re.match(start, data)), "")
