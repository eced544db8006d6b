"""Puts pictures into the store: the replayer's, and those that an agent took itself."""

import hashlib
import sys
from pathlib import Path

from adapters.browser import installation
from adapters.browser.jobs import PictureOutput
from bot.model.pictures import FILE_BYTES, FILE_PIXELS, Picture, PictureFile, PictureKind
from bot.ports.errors import Refused
from bot.ports.plugin import Host
from bot.support import programs, sandbox
from bot.support.files import read_regular
from bot.support.secrets import mask

_DECODING_SECONDS = 60


async def store_pictures(host: Host, outputs: list[PictureOutput]) -> list[Picture]:
    """Leaves out each one whose page showed a secret."""
    return [
        await _store(host, Path(each.file).read_bytes(), Path(each.file).suffix, each.kind, each.caption, each.size)
        for each in outputs
        if not shows_a_secret(each)
    ]


def shows_a_secret(picture: PictureOutput) -> bool:
    text = Path(f"{picture.file}.txt").read_text("utf-8")
    return mask(text) != text


async def import_picture(host: Host, folder: Path, file: PictureFile) -> Picture:
    path = folder / file.file
    if path.parent != folder or path.name == "..":
        raise Refused("it is not directly in the result's folder")
    if not installation.has_pillow():
        raise Refused(f"this machine cannot read pictures; {installation.INSTALL_EXTRA}")
    try:
        data = read_regular(path, FILE_BYTES)
        if path.lstat().st_nlink > 1:
            raise Refused("it is a link")
    except ValueError as error:
        raise Refused(str(error)) from None
    except OSError as error:
        raise Refused("it is a link" if path.is_symlink() else str(error.strerror)) from None
    command = [sys.executable, "-P", str(Path(__file__).with_name("images.py")), str(FILE_PIXELS)]
    if not sandbox.unavailable():
        # Picture decoders have a long record of memory faults.
        readable = installation.python_files()
        command = sandbox.confine(host.settings, command, cwd=Path("/"), writable=[], readable=readable)
    finished = await programs.run(command, deadline=_DECODING_SECONDS, stdin=data, keep=FILE_BYTES)
    if not finished.ok:
        raise Refused(finished.output[-200:])
    head, _, encoded = finished.stdout.partition(b"\n")
    suffix, width, height = head.split()
    return await _store(
        host, encoded, ".png" if suffix == b"png" else ".jpg", "agent", file.caption, (int(width), int(height))
    )


async def _store(
    host: Host, data: bytes, suffix: str, kind: PictureKind, caption: str, size: tuple[int, int]
) -> Picture:
    id = hashlib.sha256(data).hexdigest() + suffix
    await host.store.put_blob(id, data)
    # The caption says what kind of picture it is, since a service may show the caption alone.
    return Picture(id, kind, host.text(f"pictures.caption.{kind}", caption=" ".join(caption.split())), *size)
