"""Pictures as files, for readers who cannot be sent bytes: agents, and people at a terminal."""

from collections.abc import Iterable
from pathlib import Path

from bot.model.pictures import Picture
from bot.model.settings import Settings
from bot.ports.store import Store
from bot.support import layout
from bot.support.files import write_whole


def folder(settings: Settings, requirement: str) -> Path:
    """Among the attachments, which the requirement's agents can read and which are deleted with them."""
    return layout.attachments(settings, requirement) / "pictures"


async def as_files(
    settings: Settings, store: Store, requirement: str, pictures: Iterable[Picture]
) -> list[tuple[Picture, Path]]:
    """Leaves out those that have been pruned."""
    files = [(picture, folder(settings, requirement) / picture.id) for picture in pictures]
    for picture, path in files:
        if not path.exists() and (data := await store.get_blob(picture.id)):
            write_whole(path, data)
    return [(picture, path) for picture, path in files if path.exists()]
