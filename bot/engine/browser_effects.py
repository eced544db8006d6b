"""Carries out what the rules want tried or drawn in a browser, and takes in the pictures that an agent names."""

import json
from pathlib import Path
from typing import Any

import msgspec

from bot.engine.attempt import Attempt
from bot.engine.host import Bot
from bot.model.effects import RenderMockups, Verify
from bot.model.events import Event
from bot.model.outcomes import MockupsRendered, Verified
from bot.model.pictures import Picture, PictureFiles
from bot.model.walkthroughs import Replay, all_pictures
from bot.ports.browser import WorkerTools
from bot.ports.errors import Refused
from bot.support import pictures


async def verify(attempt: Attempt, effect: Verify) -> list[Event]:
    bot = attempt.bot
    if not bot.browser:
        return [Verified(replays=[Replay(each, "not_checked", reason="no_browser") for each in effect.walkthroughs])]
    replays = await bot.browser.verify(effect.requirement, effect.checkouts, effect.walkthroughs)
    await pictures.as_files(bot.settings, bot.store, effect.requirement, all_pictures(replays))
    return [Verified(replays=replays)]


async def render_mockups(attempt: Attempt, effect: RenderMockups) -> list[Event]:
    if not (browser := attempt.bot.browser):
        return [MockupsRendered()]
    drawn, problems = await browser.render(effect.requirement, effect.checkouts, effect.mockups)
    return [MockupsRendered(pictures=drawn, problems=problems)]


async def collect_pictures(bot: Bot, folder: Path, result: str | None) -> tuple[list[Picture], list[str]]:
    """The pictures that a result names, and why others were left out. The rules deal with a result that is invalid."""
    try:
        files = msgspec.convert(json.loads(result or "")["pictures"], PictureFiles)
    except (ValueError, LookupError, TypeError, RecursionError, msgspec.ValidationError):
        return [], []
    if not bot.browser:
        return [], []
    taken, refused = [], []
    for file in files:
        try:
            taken.append(await bot.browser.import_picture(folder, file))
        except Refused as refusal:
            refused.append(f"{file.file[:100]}: {refusal}")
    return taken, refused


def prepare_worker(
    bot: Bot, requirement: str, step: str, repos: list[str], folder: Path
) -> tuple[dict[str, Any], WorkerTools]:
    """The values for walkthroughs/prompt.md, and the worker's means to try its steps. `folder` holds its result."""
    settings, builds = bot.settings, step in ("build", "fix")
    tools = bot.browser.worker_tools(requirement, repos if builds else [], folder) if bot.browser else WorkerTools()
    apps = [{"repo": name, **app.model_dump()} for name in repos if tools.can_draw and (app := settings.repo(name).app)]
    saved = pictures.folder(settings, requirement)
    values = {"can_draw": tools.can_draw, "apps": apps, "replay": str(tools.replay or "")}
    return values | {"pictures": str(saved) if saved.exists() else ""}, tools
