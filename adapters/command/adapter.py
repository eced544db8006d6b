"""Runs each turn as one program under a launcher. All that it knows is in files, so a restart loses nothing."""

import asyncio

from adapters.command.presets import Preset, all_presets, preset_exit, preset_of, with_current_usage
from bot.model.agents import TurnExit
from bot.model.effects import TurnRef
from bot.model.settings import Agent, Settings
from bot.ports.agents import Asked, Briefing, Provider
from bot.ports.errors import Refused
from bot.ports.plugin import Host
from bot.support import programs, turns
from bot.support.agent_sandbox import AgentSandbox, require_store_out_of_reach, writable_folders
from bot.support.local_runtime import LocalAdapter, LocalRuntime
from bot.support.turns import Chat, TurnFolder


def adapter(host: Host) -> LocalAdapter:
    return LocalAdapter("command", CommandRuntime(host))


class CommandRuntime(LocalRuntime):
    def check_settings(self, agent: Agent) -> None:
        if agent.is_preset:
            preset_of(self.host.settings, agent)
            require_store_out_of_reach(self.host)

    async def check_login(self, agent: Agent) -> str:
        if agent.is_preset:
            preset = preset_of(self.host.settings, agent)
            if await preset.is_logged_in(self.host.settings) is False:
                return f"{agent.provider} is not logged in; run `{preset.sign_in}` as the user that runs reqbot"
        # A relative path starts in a worktree, which is not there yet.
        elif "/" not in (name := agent.command[0]) or name.startswith("/"):
            programs.require(name)
        return ""

    async def start(self, turn: TurnRef, briefing: Briefing) -> None:
        folder = self.folder(turn)
        if folder.started:
            return
        if briefing.agent.command:
            name, *options = briefing.agent.command
            attempt = turns.attempt([programs.require(name, briefing.cwd), *options], briefing.prompt)
            job = turns.job(turn, briefing, folder, [attempt])
        else:
            job = self._preset_job(turn, briefing, folder)
        await self.launchers.launch(job, folder)

    async def wait(self, turn: TurnRef, asked: Asked) -> TurnExit:
        folder = self.folder(turn)
        await folder.ended()
        if not (preset := all_presets(self.host.settings).get(turn.agent.key.partition(":")[2])):
            return folder.exit()
        # It starts from the chat as it was when the turn began, so that waiting twice gives the same answer.
        cli_folder = AgentSandbox(self.host.settings, preset, folder.agent_dir).folder
        exit, chat = preset_exit(folder, preset, cli_folder, Chat.read(folder.path))
        if exit.how == "finished":
            chat.write(folder.agent_dir)
        return exit

    async def answer(self, turn: TurnRef, request: str, allow: bool, text: str) -> None:
        """A program never asks."""

    async def providers(self) -> list[Provider]:
        presets = all_presets(self.host.settings)
        # What is installed is worth knowing even before the sandbox works.
        unconfined = self.host.settings.model_copy(update={"sandbox": False})
        installed = [name for name, preset in presets.items() if programs.find(preset.command[0])]
        return await asyncio.gather(*(_provider(name, presets[name], unconfined) for name in installed))

    def _preset_job(self, turn: TurnRef, briefing: Briefing, folder: TurnFolder) -> turns.Job:
        require_store_out_of_reach(self.host)
        agent, writable = briefing.agent, writable_folders(briefing)
        preset = preset_of(self.host.settings, agent)
        box = AgentSandbox(self.host.settings, preset, folder.agent_dir)
        command = box.command(preset.command, briefing.cwd, writable, briefing.readable)
        chat = with_current_usage(Chat.read(folder.agent_dir), preset, box.folder)
        chat.write(folder.path)
        attempts = [turns.attempt([*command, *preset.options(agent, "", writable)], briefing.prompt)]
        if chat.id and preset.resume:
            resume = [*command, *preset.options(agent, chat.id, writable)]
            attempts.insert(0, turns.attempt(resume, briefing.follow_up, preset.lost_chat_pattern(chat.id)))
        job = turns.job(turn, briefing, folder, attempts)
        job["events"], job["interrupt"] = preset.events, preset.interrupt
        job["done_event"], job["failure_event"] = preset.done_event, preset.failure_event
        box.add_to(job)
        return job


async def _provider(name: str, preset: Preset, settings: Settings) -> Provider:
    try:
        logged_in = await preset.is_logged_in(settings)
        note = f"not logged in; run `{preset.sign_in}`" if logged_in is False else ""
    except Refused as refusal:
        logged_in, note = False, str(refusal)
    except TimeoutError:
        logged_in, note = None, ""
    return Provider(name, logged_in, modes=preset.modes, unattended_mode="", note=note)
