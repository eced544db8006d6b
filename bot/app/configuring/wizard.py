"""`configure` with questions. Each default is what the file has, or else what `--auto` would take."""

import asyncio
import shlex
from functools import partial
from pathlib import Path

from bot.app.agents import ROLES, InstalledAgent, put_agents
from bot.app.config_edit import Edit
from bot.app.configuring import auto, choosing, clones, services
from bot.app.configuring.dialog import NOTHING, Dialog, pick_by_number, split_names
from bot.app.configuring.people import People
from bot.app.configuring.proposals import propose
from bot.app.errors import Mistake
from bot.model.settings import Agent

_SHELL_WORDS = {"&&", "||", "|", ";", ">", "2>&1"}


def configure(path: Path, folder: Path, dialog: Dialog) -> None:
    """Not a coroutine: inside an event loop, Ctrl-C would not end a question."""
    edit = Edit(path)
    dialog.say(f"Enter takes what is in brackets, and {NOTHING} means none. {path} is written only at the end.")
    _ask_agents(dialog, edit)
    dialog.fill(edit, ("language",), "The language of the bot's messages (zh-CN, zh-TW, en)", edit.settings().language)
    dialog.heading("Repositories")
    _ask_repositories(dialog, edit, folder)
    suggested, owners = dict[str, dict[str, str]](), dict[str, list[str]]()
    for index, repo in enumerate(edit.settings().repos):
        if (project := asyncio.run(auto.fill_project(edit, index))) and project.url:
            suggested.setdefault("gitlab", {"url": project.url})
        owners[repo.name] = _ask_commands(dialog, edit, index)
    chosen = services.set_up(dialog, edit, suggested)
    if chosen or edit.settings().people:
        dialog.heading("People")
        People(dialog, edit, chosen).ask_all(owners)
    _say_what_is_left(dialog, chosen)
    auto.finish(edit, dialog.say)


def _ask_agents(dialog: Dialog, edit: Edit) -> None:
    before = choosing.settings_without_agents(edit)
    dialog.heading("Agents")
    installed = asyncio.run(choosing.find_agents(before))
    for line in choosing.skipped(installed):
        dialog.say(f"  {line}")
    found = [each for each in installed.agents if each.is_usable]
    current = {role: getattr(before.agents, role) for role in ROLES}
    # Those of the file stay on offer, also while their runtime is down.
    own = [agent for agent in current.values() if agent and not any(each.runs(agent) for each in found)]
    options: list[InstalledAgent | Agent] = [*found, *(each for n, each in enumerate(own) if each not in own[:n])]
    if not options:
        raise Mistake(f"no logged-in coding agent was found, so nothing was written; {choosing.WHAT_TO_INSTALL}")
    dialog.list_numbered([_label(each) for each in options])
    automatic = {role: choice.agent for role, choice in choosing.choose(installed, before.agents).items()}
    for role, agent in (current if before.agents.builder else current | automatic).items():
        default = next((str(n) for n, each in enumerate(options, 1) if agent and _is(each, agent)), NOTHING)
        pick = dialog.ask_until_valid(f"The {role}", default, partial(_pick, options, role))
        put_agents(edit, {role: _with_model(dialog, pick, agent) if isinstance(pick, InstalledAgent) else pick})


def _label(option: InstalledAgent | Agent) -> str:
    if isinstance(option, Agent):
        return f"{choosing.describe(option)}, from the settings"
    asks = option.provider.unattended_mode is None
    return choosing.describe(option.agent) + ("; it will stop to ask approvers for permission" if asks else "")


def _is(option: InstalledAgent | Agent, agent: Agent) -> bool:
    return option.runs(agent) if isinstance(option, InstalledAgent) else option == agent


def _pick(options: list[InstalledAgent | Agent], role: str, answer: str) -> InstalledAgent | Agent | None:
    return pick_by_number(answer, options) if answer or role == "builder" else None


def _with_model(dialog: Dialog, found: InstalledAgent, before: Agent | None) -> Agent:
    agent = before if before and found.runs(before) else found.agent
    if not found.provider.models:
        return agent
    question = f"  Its model ({', '.join(found.provider.models[:8])}; {NOTHING} follows its default)"
    return agent.model_copy(update={"model": dialog.ask_until_valid(question, agent.model or NOTHING, str)})


def _ask_repositories(dialog: Dialog, edit: Edit, folder: Path) -> None:
    for repo in edit.settings().repos:
        dialog.say(f"  {repo.name} ({repo.path})")
    try:
        here = asyncio.run(clones.clone_at(folder))
        default = str(here) if clones.index_of(edit, here) is None else ""
    except Mistake:
        default = ""

    def add(answer: str) -> bool:
        if answer:
            path = Path(answer).expanduser() if answer.startswith("~/") else folder / answer
            if clones.index_of(edit, clone := asyncio.run(clones.clone_at(path))) is None:
                clones.add(edit, clone)
        return bool(answer)

    while dialog.ask_until_valid("A clone to add" if default else "A clone to add (Enter to go on)", default, add):
        default = ""


def _ask_commands(dialog: Dialog, edit: Edit, index: int) -> list[str]:
    """Returns the reviewers to propose, once people can be looked up."""
    repo = edit.settings().repos[index]
    proposal = asyncio.run(propose(repo.path))
    for key, question, command in (
        ("setup", "what prepares a fresh checkout", repo.setup or proposal.setup),
        ("check", "what must pass after a change", repo.check or proposal.check),
    ):
        dialog.fill(edit, ("repos", index, key), f"{repo.name}: {key}, {question}", shlex.join(command), _arguments)
    question = f"{repo.name}: copy, untracked files that a checkout needs (agents can read them)"
    dialog.fill(edit, ("repos", index, "copy"), question, ", ".join(repo.copy_files or proposal.copy), split_names)
    return proposal.reviewers


def _arguments(line: str) -> list[str]:
    """Commands never pass through a shell, so one that needs it has to name it."""
    words = shlex.split(line)
    return ["sh", "-c", line] if _SHELL_WORDS & set(words) or (words and "=" in words[0]) else words


def _say_what_is_left(dialog: Dialog, chosen: list[services.Service]) -> None:
    if not chosen:
        return
    dialog.heading("Secrets")
    dialog.say("None is saved. Put these in the environment of `reqbot doctor` and `reqbot serve`:")
    for service in chosen:
        dialog.say(f"  export {' '.join(f'{name}=…' for name in service.manifest.secrets)}")
    dialog.say("Under systemd, they go in the unit's EnvironmentFile, which only root should be able to read.")
    for line in (line for service in chosen if service.listing for line in service.listing.advice):
        dialog.say(line)
