"""`configure --auto`: all that can be found without asking. The wizard starts from it too."""

import os
import re
import shlex
from collections.abc import Callable
from pathlib import Path

from bot.app import agents
from bot.app.agents import put_agents
from bot.app.config_edit import Edit
from bot.app.configuring import clones
from bot.app.configuring.proposals import propose, propose_app
from bot.app.errors import Mistake
from bot.model.settings import DEFAULT_LISTEN
from bot.support import sandbox, secrets

Say = Callable[[str], None]
_LANGUAGES = {r"zh[_-](TW|HK|MO|Hant)": "zh-TW", r"zh\b|zh_": "zh-CN", r"en\b|en_": "en"}
_FORGES = {"gitlab": "GitLab", "github": "GitHub"}


async def configure(path: Path, folder: Path, say: Say) -> None:
    edit = Edit(path)
    choose_language(edit, say)
    await choose_agents(edit, say)
    try:
        await add_repository(edit, await clones.clone_at(folder), say)
    except Mistake as mistake:
        if not edit.settings().repos:
            say(f"No repository yet: {mistake}. Run `reqbot configure --auto` again inside a clone.")
    finish(edit, say)


def choose_language(edit: Edit, say: Say) -> None:
    """Only on the first run: later, one person's locale must not change the language for the whole team."""
    locale = next(filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), "")
    language = next((language for pattern, language in _LANGUAGES.items() if re.match(pattern, locale)), "")
    if language and not edit.table.keys() & {"language", "agents"}:
        edit.put(("language",), language)
        say(f"language: {language}, as in your locale")


async def choose_agents(edit: Edit, say: Say) -> None:
    before = agents.settings_without_agents(edit)
    say("Looking for coding agents…")
    installed = await agents.find_agents(before)
    for line in agents.skipped(installed):
        say(f"  {line}")
    if not (choices := agents.choose(installed, before.agents)):
        raise Mistake(
            f"no logged-in, unattended coding agent was found, so nothing was written; {agents.WHAT_TO_INSTALL}"
        )
    for role, choice in choices.items():
        was = getattr(before.agents, role)
        instead = f" (it was {agents.describe(was)})" if was and was != choice.agent else ""
        say(f"{role}: {agents.describe(choice.agent)}{instead}\n  {choice.why}")
    put_agents(edit, {role: choice.agent for role, choice in choices.items()})


async def add_repository(edit: Edit, clone: Path, say: Say) -> None:
    """Keys that its entry has already stay as they are, empty ones too."""
    if (index := clones.index_of(edit, clone)) is None:
        index = clones.add(edit, clone)
    say(f"repository: {edit.settings().repos[index].name} ({clone})")
    proposal = await propose(clone)
    for key, value in {"setup": proposal.setup, "check": proposal.check, "copy": proposal.copy}.items():
        if value and key not in edit.table["repos"][index]:
            edit.put(("repos", index, key), value)
            say(f"  {key}: {shlex.join(value)}{' (agents can read these)' if key == 'copy' else ''}")
    if "app" not in edit.table["repos"][index] and (app := propose_app(clone)):
        edit.put(("repos", index, "app"), app)
        say(f"  app, for pictures: {shlex.join(app['command'])}")
    if "check" not in edit.table["repos"][index]:
        say("  no test command was found; set `check` so that the bot runs your tests")
    await _add_forge(edit, index, say)


def finish(edit: Edit, say: Say) -> None:
    if "web" not in edit.table:
        edit.put(("web", "listen"), DEFAULT_LISTEN)
        say("console: on, for this machine only; `reqbot console` opens it")
    is_changed, backup = edit.is_changed, edit.save()
    say(f"\nWrote {edit.path}" if is_changed else f"\n{edit.path} needed no change")
    if backup:
        say(f"The old file is kept as {backup.name}")
    settings = edit.settings()
    if "language" not in edit.table:
        say('Messages are in Simplified Chinese. For others, put language = "en" or "zh-TW" at the top of the file.')
    presets = [agent for agent in settings.agents.by_role.values() if agent.is_preset]
    is_needed = presets or any(repo.setup or repo.check for repo in settings.repos)
    if settings.sandbox and is_needed and (reason := sandbox.unavailable()):
        say(f"No work can start yet. {reason}. Otherwise, {sandbox.WITHOUT_IT}.")
    say('Next: `reqbot doctor`, then `reqbot new "…"` or `reqbot serve`.')


async def find_project(edit: Edit, index: int) -> clones.Project | None:
    settings = edit.settings()
    urls = (section.url if (section := settings.sections.get(name)) else "" for name in _FORGES)
    return await clones.project(settings.repos[index].path, *urls)


async def _add_forge(edit: Edit, index: int, say: Say) -> None:
    project, repo = await find_project(edit, index), edit.settings().repos[index]
    if project and not (repo.gitlab_project or repo.github_repo):
        edit.put(("repos", index, project.key), project.path)
    token = f"{project.service.upper()}_TOKEN" if project else ""
    # Without its token the section would stop `serve`, and every draft would fail.
    if project and project.url and secrets.secret(token) and project.service not in edit.table:
        edit.put((project.service,), project.section)
    repo = edit.settings().repos[index]
    if service := next((name for name in _FORGES if repo.places.get(name) and name in edit.table), ""):
        say(f"  drafts open in {repo.places[service][0]} on {_FORGES[service]}")
    elif repo.merge_request.create:
        say("  drafts open with your own `merge_request` command")
    elif project and project.url:
        say(f"  it is {project.path} on {_FORGES[project.service]}; for drafts, set {token}")
    elif project:
        say(f"  if its origin is a GitLab, it is {project.path} there; for drafts, give that GitLab's address")
    else:
        say("  its origin is no GitLab or GitHub that reqbot knows, so work ends in a pushed branch")
