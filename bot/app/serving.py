"""Puts the settings, the store, the adapters and the engine together."""

import asyncio
import ctypes
import gc
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import structlog

from bot.app import hardening, machine, plugins, stores
from bot.app.errors import Mistake
from bot.app.settings import load
from bot.engine import codec
from bot.engine.host import Bot
from bot.engine.other_cards import most_alike
from bot.engine.server import Server
from bot.model.cards import CardRef
from bot.model.problem import Problem
from bot.model.settings import Settings
from bot.ports.plugin import Manifest
from bot.ports.store import StoreError
from bot.support import rendering
from bot.text.replies import read_reply

log = structlog.get_logger()

_WATCH_EVERY = 0.25
_M_ARENA_MAX = -8
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
"""Well above what one commit has in flight, nearly all of which dies without the collector."""
_FIXED_UNTIL_RESTART = ("data_dir", "store", "machine", "chats")


@asynccontextmanager
async def assembled(settings: Settings, manifests: list[Manifest], *, to_serve: bool = False) -> AsyncIterator[Bot]:
    """A bot with these adapters, which is not serving."""
    plugins.take_secrets(settings)
    async with AsyncExitStack() as stack:
        bot = Bot(settings, await stores.open_store(settings, to_serve=to_serve))
        stack.push_async_callback(bot.store.close)
        for manifest in manifests:
            adapter = bot.adapters[manifest.name] = plugins.build(manifest, bot)
            stack.push_async_callback(plugins.close, adapter)
        yield bot


@asynccontextmanager
async def serving(settings: Settings, *, leave_out: tuple[str, ...] = ()) -> AsyncIterator[Bot]:
    """Serves until the block ends. Workers are left running, and the next start finds them again."""
    hardening.make_undumpable()
    _share_one_heap()
    plugins.take_secrets(settings)
    hardening.wipe_taken_variables()
    manifests = [each for each in plugins.wanted(settings) if each.name not in leave_out]
    _require_what_work_needs(settings, manifests)
    async with assembled(settings, manifests, to_serve=True) as bot:
        with machine.serving(settings.data_dir):
            server = Server(bot, machine.identify(settings.data_dir))
            await server.claim()
            for adapter in bot.adapters.values():
                await adapter.start()
            await _warm_up(bot)
            gc.freeze()  # what start-up made lives for good, and need not be walked at each collection
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
            async with asyncio.TaskGroup() as tasks:
                running = [tasks.create_task(server.run())]
                await server.ready.wait()
                running.append(tasks.create_task(_follow_settings(bot, server)))
                log.info("serving", machine=settings.machine, adapters=" ".join(bot.adapters))
                yield bot
                for task in running:
                    task.cancel()


def _share_one_heap() -> None:
    """glibc would give each thread a heap of its own, and Python's threads do not run at the same time anyway."""
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


async def _warm_up(bot: Bot) -> None:
    """Load what a reply needs on its way to the agent, so that the first one is as quick as the rest."""
    rendering.compile_ahead(bot.settings.language, "prompts/conversation.md", "status.line")
    codec.prepare_decoders()
    read_reply("export" if bot.settings.language == "en" else "導出")
    places = {(name, place) for repo in bot.settings.repos for name, each in repo.places.items() for place in each}
    with suppress(StoreError, *codec.UNDECODABLE):  # a damaged store gets its alert once the bot serves
        for service, place in places:
            await most_alike(bot, CardRef(service, place, ""), "")


def _require_what_work_needs(settings: Settings, manifests: list[Manifest]) -> None:
    for manifest in manifests:
        if missing := plugins.missing_secrets(manifest):
            raise Mistake(
                f"[{manifest.section}] needs {' and '.join(missing)} in the environment; set it, or remove that section"
            )
    if not settings.agents.builder:
        raise Mistake(f"{settings.file} names no agents.builder; run `reqbot configure --auto`")
    if not settings.repos:
        raise Mistake(f"{settings.file} has no [[repos]]; run `reqbot configure --auto` inside a git clone")


async def _follow_settings(bot: Bot, server: Server) -> None:
    """A broken file leaves the old settings in force, and is a problem until it is mended."""
    if not (path := bot.settings.file):
        return
    await bot.report("settings")
    loaded = last = _stamp(path)
    while True:
        await asyncio.sleep(_WATCH_EVERY)
        before, last = last, _stamp(path)
        if last == loaded:
            continue
        try:
            fresh = load(path)
            _require_what_work_needs(fresh, [])
        except Mistake as mistake:
            if last == before:  # otherwise an editor may be halfway through saving it
                loaded = last
                await bot.report("settings", Problem("settings", path.name, str(mistake)))
            continue
        old = bot.settings
        kept = {key: getattr(old, key) for key in _FIXED_UNTIL_RESTART}
        sections = {name: fresh.sections.get(name, section) for name, section in old.sections.items()}
        if fresh.sections.keys() != sections.keys() or any(getattr(fresh, key) != kept[key] for key in kept):
            log.warning("services, data_dir, store and machine change only at a restart")
        plugins.take_secrets(fresh)
        bot.settings = fresh.model_copy(update=kept | {"sections": sections})
        with suppress(Exception):
            await server.announce()
            await bot.report("settings")
            loaded = last


def _stamp(path: Path) -> tuple[int, int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_mtime_ns, status.st_size, status.st_ino
    return None
