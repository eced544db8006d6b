"""`configure` with questions. It asks only for what `--auto` cannot find, and then offers to go through all of it."""

import asyncio
import shlex
from contextlib import suppress
from functools import partial
from pathlib import Path

from bot.app import agents
from bot.app.agents import ROLES, InstalledAgent, put_agents
from bot.app.config_edit import Edit
from bot.app.configuring import auto, clones, services
from bot.app.configuring.dialog import NOTHING, Dialog, pick_by_number, split_names
from bot.app.configuring.people import People
from bot.app.configuring.proposals import arguments, propose
from bot.app.errors import Mistake
from bot.model.settings import Agent

_OWN_COMMAND = "a command of your own"


def configure(path: Path, folder: Path, dialog: Dialog) -> None:
    """Not a coroutine: inside an event loop, Ctrl-C would not end a question."""
    edit = Edit(path)
    dialog.say(f"Enter takes what is in brackets, and {NOTHING} means none. {path} is written only at the end.")
    auto.choose_language(edit, dialog.say)
    _find_agents(dialog, edit)
    with suppress(Mistake):
        asyncio.run(auto.add_repository(edit, asyncio.run(clones.clone_at(folder)), dialog.say))
    if not edit.settings().repos:
        _ask_repository(dialog, edit, folder)
    chosen = _ask_services_and_people(dialog, edit)
    dialog.say("")
    if dialog.confirm("Change any of this, or set more (models, other repositories, alerts, members)?", False):
        dialog.asks_all = True
        _ask_agents(dialog, edit)
        question = "The language of the bot's messages (zh-CN, zh-TW, en)"
        dialog.fill(edit, ("language",), question, edit.table.get("language", ""))
        dialog.heading("Repositories")
        while _ask_repository(dialog, edit, folder):
            pass
        for index in range(len(edit.settings().repos)):
            _ask_commands(dialog, edit, index)
        chosen = _ask_services_and_people(dialog, edit)
    _say_what_is_left(dialog, chosen)
    auto.finish(edit, dialog.say)


def _find_agents(dialog: Dialog, edit: Edit) -> None:
    builder = agents.settings_without_agents(edit).agents.builder
    try:
        if not builder:
            asyncio.run(auto.choose_agents(edit, dialog.say))
        edit.settings()
    except Mistake:  # none was found, or one in the file has a fault
        _ask_agents(dialog, edit)


def _ask_services_and_people(dialog: Dialog, edit: Edit) -> list[services.Service]:
    suggested, owners = dict[str, dict[str, str]](), dict[str, list[str]]()
    for index, repo in enumerate(edit.settings().repos):
        if (project := asyncio.run(auto.find_project(edit, index))) and project.url:
            suggested.setdefault(project.service, project.section)
        owners[repo.name] = asyncio.run(propose(repo.path)).reviewers
    chosen = services.set_up(dialog, edit, suggested)
    if chosen or edit.settings().people:
        dialog.heading("People")
        People(dialog, edit, chosen).ask_all(owners)
    return chosen


def _ask_agents(dialog: Dialog, edit: Edit) -> None:
    before = agents.settings_without_agents(edit)
    dialog.heading("Agents")
    installed = asyncio.run(agents.find_agents(before))
    for line in agents.skipped(installed):
        dialog.say(f"  {line}")
    found = [each for each in installed.agents if each.is_usable]
    current = {role: getattr(before.agents, role) for role in ROLES}
    # Those of the file stay on offer, also while their runtime is down.
    own = [agent for agent in current.values() if agent and not any(each.runs(agent) for each in found)]
    options: list[InstalledAgent | Agent] = [*found, *(each for n, each in enumerate(own) if each not in own[:n])]
    if not options:
        dialog.say(f"  No logged-in coding agent was found. Give a command of your own, or {agents.WHAT_TO_INSTALL}.")
        put_agents(edit, dict.fromkeys(ROLES) | {"builder": _own_command(dialog)})
        return
    dialog.list_numbered([*map(_label, options), _OWN_COMMAND])
    automatic = {role: choice.agent for role, choice in agents.choose(installed, before.agents).items()}
    for role, agent in (current if before.agents.builder else current | automatic).items():
        default = next((str(n) for n, each in enumerate(options, 1) if agent and _is(each, agent)), NOTHING)
        pick = dialog.ask_until_valid(f"The {role}", default, partial(_pick, dialog, options, role))
        put_agents(edit, {role: _with_model(dialog, pick, agent) if isinstance(pick, InstalledAgent) else pick})


def _label(option: InstalledAgent | Agent) -> str:
    if isinstance(option, Agent):
        return f"{agents.describe(option)}, from the settings"
    asks = option.provider.unattended_mode is None
    return agents.describe(option.agent) + ("; it will stop to ask approvers for permission" if asks else "")


def _is(option: InstalledAgent | Agent, agent: Agent) -> bool:
    return option.runs(agent) if isinstance(option, InstalledAgent) else option == agent


def _pick(
    dialog: Dialog, options: list[InstalledAgent | Agent], role: str, answer: str
) -> InstalledAgent | Agent | None:
    if not answer and role != "builder":
        return None
    return pick_by_number(answer, [*options, None]) or _own_command(dialog)


def _own_command(dialog: Dialog) -> Agent:
    """docs/agents.md says what such a program is given, and what it has to write."""
    question = "  The command"
    if not (command := dialog.ask_until_valid(question, "", arguments)):
        raise Mistake("no agent was chosen, so nothing was written")
    question = "  Does it speak the Agent Client Protocol? If not, it reads each prompt and runs with your own rights"
    return Agent(runtime="acp" if dialog.confirm(question, False) else "command", command=command)


def _with_model(dialog: Dialog, found: InstalledAgent, before: Agent | None) -> Agent:
    agent = before if before and found.runs(before) else found.agent
    if not found.provider.models:
        return agent
    question = f"  Its model ({', '.join(found.provider.models[:8])}; {NOTHING} follows its default)"
    return agent.model_copy(update={"model": dialog.ask_until_valid(question, agent.model or NOTHING, str)})


def _ask_repository(dialog: Dialog, edit: Edit, folder: Path) -> bool:
    """Whether one was added."""

    def add(answer: str) -> bool:
        if answer:
            path = Path(answer).expanduser() if answer.startswith("~/") else folder / answer
            asyncio.run(auto.add_repository(edit, asyncio.run(clones.clone_at(path)), dialog.say))
        return bool(answer)

    return dialog.ask_until_valid("A clone to add (Enter to go on)", "", add)


def _ask_commands(dialog: Dialog, edit: Edit, index: int) -> None:
    repo = edit.settings().repos[index]
    for key, about, now, read in (
        ("setup", "what prepares a fresh checkout", shlex.join(repo.setup), arguments),
        ("check", "what must pass after a change", shlex.join(repo.check), arguments),
        (
            "copy",
            "untracked files that a checkout needs (agents can read them)",
            ", ".join(repo.copy_files),
            split_names,
        ),
    ):
        keys = ("repos", index, key)
        dialog.fill(edit, keys, f"{repo.name}: {key}, {about}", now, read)
        if now and key not in edit.table["repos"][index]:
            # An empty list keeps the next run from proposing it again.
            edit.put(keys, [])


def _say_what_is_left(dialog: Dialog, chosen: list[services.Service]) -> None:
    if not chosen:
        return
    dialog.heading("Secrets")
    dialog.say("None is saved. Put these in the environment of `reqbot doctor` and `reqbot serve`:")
    for service in chosen:
        dialog.say(f"  export {' '.join(f'{name}=…' for name in service.manifest.secrets)}")
    dialog.say("Under systemd, they go in the unit's EnvironmentFile, which only root should be able to read.")
    if any(service.manifest.alert_key for service in chosen):
        dialog.say("In a public channel, an approver lets a colleague open cards with `*allow @name`.")
    for line in (line for service in chosen if service.listing for line in service.listing.advice):
        dialog.say(line)
