"""Picking the agents for the three roles from those that were found."""

from dataclasses import dataclass

from bot.app import plugins
from bot.app.agents import ON_PATH, ROLES, InstalledAgent, Inventory, inventory
from bot.app.config_edit import Edit
from bot.app.read_only import read_only_bot
from bot.app.settings import SettingsError, salvage
from bot.model.settings import Agent, Agents, Settings

WHAT_TO_INSTALL = (
    "install one and log in: Claude Code (`npm install -g @anthropic-ai/claude-code`, `claude auth login`), "
    "Codex (`npm install -g @openai/codex`, `codex login`) or OpenCode (`npm install -g opencode-ai`, "
    "`opencode auth login`); or an ACP agent such as Qwen Code; or start Paseo"
)
_PREFERRED = ("claude", "codex", "opencode")


@dataclass(frozen=True, slots=True)
class Choice:
    agent: Agent | None
    why: str


def settings_without_agents(edit: Edit) -> Settings:
    """A fault among the agents does not count, since they are about to be chosen afresh."""
    settings, faults = salvage(edit.text, edit.path)
    if others := [fault for fault in faults if not fault.startswith("agents.")]:
        raise SettingsError(edit.path, others)
    return settings


async def find_agents(settings: Settings) -> Inventory:
    """As if no agent had been chosen yet, so that a daemon which is not in use is looked for too."""
    return await available_agents(settings.model_copy(update={"agents": Agents()}))


async def available_agents(settings: Settings) -> Inventory:
    async with read_only_bot(settings) as bot:
        for manifest in plugins.wanted(settings):
            if manifest.runtime:
                bot.add(manifest)
        return await inventory(bot)


def choose(installed: Inventory, before: Agents) -> dict[str, Choice]:
    """By role; empty where no agent can work unattended."""
    candidates = [each for each in installed.agents if not why_not_automatic(each)]
    if not candidates:
        return {}
    builder, *others = sorted((each for each in candidates if _where(each) == _where(candidates[0])), key=_rank)
    picks = [(builder, f"the first choice {_where(builder)}")]
    if not others:
        picks.append((builder, "it is the only vendor here, so it reviews its own work"))
    else:
        picks.append((others[0], "another vendor, so that the review is independent"))
        third = len(others) > 1
        picks.append((others[1], "a third choice") if third else (others[0], "there is no third vendor"))
    choices = {
        role: Choice(_agent(found, getattr(before, role)), f"{why}; {_state(found)}")
        for role, (found, why) in zip(ROLES, picks, strict=False)
    }
    if before.fallback and before.fallback.command:
        return choices | {"fallback": Choice(before.fallback, "your own command stays")}
    return choices | {"fallback": choices.get("fallback", Choice(None, "it takes a second vendor"))}


def _agent(found: InstalledAgent, before: Agent | None) -> Agent:
    """An agent that stays keeps its model, and a restricted mode is never widened unasked."""
    return before if before and found.runs(before) else found.agent


def why_not_automatic(found: InstalledAgent) -> str:
    """Why `configure --auto` does not pick this agent; empty if it may."""
    if not found.is_usable:
        return found.provider.note or "not logged in"
    if found.provider.unattended_mode is None:
        return (
            "it has no unattended mode; to use it all the same, run "
            f"`reqbot api set-agents --builder {found.runtime}:{found.provider.name}`"
        )
    return ""


def skipped(installed: Inventory) -> list[str]:
    return [
        *(f"{runtime} was passed over: {why}" for runtime, why in installed.unreachable.items()),
        *(
            f"{each.agent.ref.label} was passed over: {why}"
            for each in installed.agents
            if (why := why_not_automatic(each))
        ),
    ]


def describe(agent: Agent | None) -> str:
    if not agent:
        return "none"
    more = [f"{key} {value}" for key, value in (("model", agent.model), ("mode", agent.mode)) if value]
    return ", ".join([agent.ref.label, *more])


def _rank(found: InstalledAgent) -> tuple[bool, bool, int]:
    name = found.provider.name
    return not found.provider.logged_in, _is_spent(found), (*_PREFERRED, name).index(name)


def _is_spent(found: InstalledAgent) -> bool:
    return any(window.used >= 1 for window in found.provider.windows)


def _where(found: InstalledAgent) -> str:
    return "on PATH" if found.runtime in ON_PATH else f"on {found.runtime}"


def _state(found: InstalledAgent) -> str:
    login = "it is logged in" if found.provider.logged_in else "its login cannot be checked before its first turn"
    return f"{login}, but its quota is spent for now" if _is_spent(found) else login
