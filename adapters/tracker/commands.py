"""Running one tracker's commands."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from adapters.tracker.parsing import TrackerCard, read_card, read_ids
from adapters.tracker.settings import TrackerSettings
from bot.model.limits import HTTP_BODY_BYTES
from bot.model.placeholders import fill, names_in
from bot.ports.errors import Gone, Refused
from bot.ports.plugin import Host
from bot.support import programs
from bot.support.secrets import mask

T = TypeVar("T")
_MOST_PAGES = 50
_ARGUMENT_BYTES = 120_000
"""Linux refuses an argument of 128 KB."""
_SHOWN_CHARACTERS = 300
_NOT_TEXT = ("-", "@")
"""Programs read an argument that begins so as an option or a file's name."""


class TrackerError(Exception):
    """A command failed, hung, or printed something that cannot be used."""


def configured(host: Host) -> dict[str, TrackerSettings]:
    return {tracker.name: tracker for tracker in host.settings.sections.get("trackers", [])}


class Commands:
    def __init__(self, host: Host, name: str) -> None:
        self._host, self.name = host, name

    @property
    def settings(self) -> TrackerSettings:
        if not (settings := configured(self._host).get(self.name)):
            raise Refused(f"the tracker {self.name} is no longer in the settings; put it back under [[trackers]]")
        return settings

    async def ids(self) -> list[str]:
        """Pages are read until one brings nothing new, since some trackers answer past the end with the last."""
        found: dict[str, None] = {}
        for page in range(1, _MOST_PAGES + 1 if "page" in names_in(self.settings.list) else 2):
            ids = await self._read_json("list", partial(read_ids, self.settings.fields), page=str(page))
            if found.keys() >= set(ids):
                break
            found |= dict.fromkeys(ids)
        return list(found)

    async def read(self, id: str) -> TrackerCard:
        return await self._read_json(
            "read", partial(read_card, self.settings, id, zone=self._host.settings.zone), id=id
        )

    async def write(self, id: str, text: str) -> None:
        name = "comment" if self.settings.comment else "describe"
        if "text" in names_in(getattr(self.settings, name)) and len(text.encode()) > _ARGUMENT_BYTES:
            raise Refused(f"the text of {id} is too long for an argument; use {{text_file}} in {self.name}'s `{name}`")
        with tempfile.TemporaryDirectory(prefix="reqbot-") as folder:
            file = Path(folder, "text.md")
            file.write_bytes(text.encode())
            await self._run(name, id=id, text=f"\n{text}" if text.startswith(_NOT_TEXT) else text, text_file=str(file))

    async def set_status(self, id: str, status: str) -> None:
        await self._run("status", id=id, status=status)

    async def _read_json(self, name: str, read: Callable[[Any], T], **values: str) -> T:
        finished = await self._run(name, **values)
        try:
            if finished.cut:
                raise ValueError(f"it is above {HTTP_BODY_BYTES // 1024**2} MB")
            return read(msgspec.json.decode(finished.stdout.decode("utf-8-sig")))
        except UnicodeDecodeError:
            cause = "it is not UTF-8"
        except (ValueError, msgspec.DecodeError) as error:
            cause = mask(str(error))[:_SHOWN_CHARACTERS]
        shown = mask(finished.output)[:_SHOWN_CHARACTERS] or "nothing"
        raise TrackerError(f"cannot use the output of {_title(name, values)}: {cause}. It printed: {shown}")

    async def _run(self, name: str, **values: str) -> programs.Finished:
        settings, file = self.settings, self._host.settings.file
        if values.get("id", "").startswith(_NOT_TEXT):
            raise TrackerError(f"the id {values['id']!r} would be read as an option or a file; filter it out")
        arguments, folder = fill(getattr(settings, name), values), file.parent if file else None
        finished = await programs.run(arguments, deadline=settings.timeout, cwd=folder, keep=HTTP_BODY_BYTES)
        if finished.ok:
            return finished
        if name == "read" and settings.not_found and settings.not_found in finished.output:
            raise Gone(f"{self.name} no longer has the card {values['id']}")
        raise TrackerError(f"{_title(name, values)} failed: {mask(finished.output)[-_SHOWN_CHARACTERS:]}")


def _title(name: str, values: dict[str, str]) -> str:
    return f"`{name}` for {values['id']}" if "id" in values else f"`{name}`"
