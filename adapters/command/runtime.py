"""Runs each turn as one program under a launcher. All that it knows is in files, so a restart loses nothing."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

import msgspec

from adapters.command import jobs
from adapters.command.confinement import require_store_out_of_reach
from adapters.command.endings import Chat, plain_ending, preset_ending
from adapters.command.launcher.recording import put
from adapters.command.launching import Launchers
from adapters.command.logins import logged_in
from adapters.command.presets import Preset, all_presets
from adapters.command.turn_folder import TurnFolder
from bot.model.agents import AgentRequest, TurnExit
from bot.model.effects import TurnRef
from bot.ports.agents import Briefing, Provider
from bot.ports.errors import Refused
from bot.ports.plugin import Host
from bot.support import layout
from bot.support.secrets import mask

_CHAT = "chat.json"


class CommandRuntime:
    def __init__(self, host: Host, launchers: Launchers) -> None:
        self._host, self._launchers = host, launchers

    async def start(self, turn: TurnRef, briefing: Briefing) -> None:
        folder = self._folder(turn)
        if folder.started:
            return
        briefing.result.parent.mkdir(parents=True, exist_ok=True)
        if briefing.agent.command:
            job = jobs.custom_job(turn, briefing, folder.path)
            folder.prepare()
        else:
            settings, own = self._host.settings, self._own(turn)
            require_store_out_of_reach(settings, self._host.secret("REDIS_PASSWORD"))
            chat = _read_chat(own)
            job = jobs.preset_job(settings, turn, briefing, folder.path, own, chat.id)
            folder.prepare()
            _write_chat(folder.path, chat)
        await self._launchers.launch(job)
        if not folder.started:
            raise OSError(f"the launcher ended before it started the turn; is {folder.path} full or read-only?")

    async def is_running(self, turn: TurnRef) -> bool:
        return self._folder(turn).running

    async def wait(self, turn: TurnRef, asked: Callable[[AgentRequest | None], Awaitable[None]]) -> TurnExit:
        folder = self._folder(turn)
        await folder.ended()
        preset = all_presets(self._host.settings).get(turn.agent.key.partition(":")[2])
        if not preset:
            return plain_ending(folder)
        # From the chat as it was when the turn began, so that waiting twice gives the same answer.
        ending, chat = preset_ending(folder, preset, _read_chat(folder.path))
        if ending.how == "finished":
            _write_chat(self._own(turn), chat)
        return ending

    async def answer(self, turn: TurnRef, request: str, allow: bool, text: str) -> None:
        """A program never asks."""

    async def stop(self, turn: TurnRef) -> None:
        await self._folder(turn).stop()

    async def release(self, turn: TurnRef) -> None:
        """Nothing runs between turns."""

    async def output(self, turn: TurnRef) -> str:
        return mask(self._folder(turn).output())

    async def providers(self) -> list[Provider]:
        found = await asyncio.gather(*(_provider(*each) for each in all_presets(self._host.settings).items()))
        return [provider for provider in found if provider]

    def _folder(self, turn: TurnRef) -> TurnFolder:
        return TurnFolder(layout.turns(self._host.settings) / turn.id)

    def _own(self, turn: TurnRef) -> Path:
        return layout.turns(self._host.settings) / f"{turn.agent_id}.{turn.agent.key.partition(':')[2]}"


async def _provider(name: str, preset: Preset) -> Provider | None:
    try:
        jobs.find_program(preset.command[0], Path("/"))
    except Refused:
        return None
    try:
        login = await logged_in(preset)
        note = f"not logged in; run `{preset.sign_in}`" if login is False else ""
    except Refused as refusal:
        login, note = False, str(refusal)
    return Provider(name, login, modes=preset.modes, unattended_mode="", note=note)


def _read_chat(folder: Path) -> Chat:
    try:
        return msgspec.json.decode((folder / _CHAT).read_bytes(), type=Chat)
    except (FileNotFoundError, msgspec.DecodeError):
        return Chat()


def _write_chat(folder: Path, chat: Chat) -> None:
    """Not synced: a chat that is forgotten only means that the next turn starts a new one."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    put(str(folder / _CHAT), msgspec.json.encode(chat))
