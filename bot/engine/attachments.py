"""Downloads what people attached, for the agents to read."""

import asyncio
import hashlib
import re
from pathlib import Path

from bot.engine.attempt import Attempt
from bot.model.cards import Attachment
from bot.model.effects import StartTurn
from bot.model.settings import Settings
from bot.ports.errors import Gone, Refused, words_of
from bot.support import layout

_RETRY_FOR = 10
"""Seconds for which a turn waits for a file whose download keeps failing."""
_DOWNLOAD_SECONDS = 60
_SECOND_TRY_SECONDS = 5


def path_of(settings: Settings, requirement: str, attachment: Attachment) -> Path:
    name = re.sub(r"[^\w.-]+", "_", attachment.name)[-60:]
    digest = hashlib.sha256(attachment.ref.encode()).hexdigest()[:8]
    return layout.attachments(settings, requirement) / f"{digest}-{name}"


async def download(attempt: Attempt, effect: StartTurn) -> list[tuple[str, str]]:
    """Returns the names of the files that have just proved unreadable, each with the reason.
    A hidden file beside each records that: a refused one is never tried again, a failed one briefly in each turn."""
    bot, unreadable = attempt.bot, dict[Path, tuple[str, str]]()
    for attachment in effect.attachments:
        path = path_of(bot.settings, effect.requirement, attachment)
        part, refused, failed = (path.with_name(f".{path.name}.{end}") for end in ("part", "refused", "failed"))
        if path.exists() or refused.exists():
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            async with asyncio.timeout(_SECOND_TRY_SECONDS if failed.exists() else _DOWNLOAD_SECONDS):
                if not attachment.blob:
                    await bot.cards(effect.service).download(attachment, part)
                elif data := await bot.store.get_blob(attachment.blob):
                    part.write_bytes(data)
                else:
                    raise Gone("it is no longer kept")
            part.replace(path)
        except (Gone, Refused) as error:
            unreadable[refused] = attachment.name, str(error)
        except Exception as error:
            if failed.exists():
                continue
            if not attempt.again or bot.now() - attempt.job.at < _RETRY_FOR:
                raise
            unreadable[failed] = attachment.name, words_of(error)
    # Only now: if a later download raises, the agent is not told of these, and the next attempt must find them again.
    for marker in unreadable:
        marker.touch()
    return list(unreadable.values())
