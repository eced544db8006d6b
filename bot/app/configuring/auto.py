"""`configure --auto`, and the steps that the wizard shares with it."""

from collections.abc import Callable
from pathlib import Path

from bot.app.agents import put_agents
from bot.app.config_edit import Edit
from bot.app.configuring import choosing, clones
from bot.app.errors import Mistake
from bot.model.settings import DEFAULT_LISTEN
from bot.support import sandbox, secrets

Say = Callable[[str], None]


async def configure(path: Path, folder: Path, say: Say) -> None:
    edit = Edit(path)
    before = choosing.settings_without_agents(edit)
    say("Looking for coding agents…")
    installed = await choosing.find_agents(before)
    for line in choosing.skipped(installed):
        say(f"  {line}")
    if not (choices := choosing.choose(installed, before.agents)):
        raise Mistake(
            f"no logged-in, unattended coding agent was found, so nothing was written; {choosing.WHAT_TO_INSTALL}"
        )
    for role, choice in choices.items():
        was = getattr(before.agents, role)
        instead = f" (it was {choosing.describe(was)})" if was and was != choice.agent else ""
        say(f"{role}: {choosing.describe(choice.agent)}{instead}\n  {choice.why}")
    put_agents(edit, {role: choice.agent for role, choice in choices.items()})
    try:
        await _add_repository(edit, await clones.clone_at(folder), say)
    except Mistake as mistake:
        if not before.repos:
            say(f"No repository yet: {mistake}. Run `reqbot configure --auto` again inside a clone.")
    finish(edit, say)


def finish(edit: Edit, say: Say) -> None:
    if "web" not in edit.table:
        edit.put(("web", "listen"), DEFAULT_LISTEN)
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


async def fill_project(edit: Edit, index: int) -> clones.Project | None:
    """Fills in a repository's GitLab project from its remote, unless it names one."""
    settings = edit.settings()
    repo, gitlab = settings.repos[index], settings.sections.get("gitlab")
    project = await clones.gitlab_project(repo.path, gitlab.url if gitlab else "")
    if project and not repo.gitlab_project:
        edit.put(("repos", index, "gitlab_project"), project.path)
    return project


async def _add_repository(edit: Edit, clone: Path, say: Say) -> None:
    if (index := clones.index_of(edit, clone)) is None:
        index = clones.add(edit, clone)
    project = await fill_project(edit, index)
    repo = edit.settings().repos[index]
    say(f"repository: {repo.name} ({clone})")
    # Without its token the section would stop `serve`, and every draft would fail.
    if project and project.url and secrets.secret("GITLAB_TOKEN"):
        edit.put(("gitlab", "url"), edit.table.get("gitlab", {}).get("url", project.url))
    if repo.gitlab_project and (gitlab := edit.settings().sections.get("gitlab")):
        say(f"  drafts open in {repo.gitlab_project} at {gitlab.url}")
    elif project and not project.url and not repo.merge_request.create:
        say(
            f"  if its origin is a GitLab, its project is {repo.gitlab_project}. Work ends in a pushed branch for now; "
            "for drafts, give GitLab's address to `reqbot configure`"
        )
    elif project and not repo.merge_request.create:
        say(
            f"  its GitLab project is {repo.gitlab_project} at {project.url}. Work ends in a pushed branch for now; "
            "for drafts, set GITLAB_TOKEN and run this again"
        )
    elif not repo.merge_request.create:
        say("  its origin is no GitLab that reqbot knows, so work ends in a pushed branch; `reqbot configure` asks")
    if not repo.setup and not repo.check:
        say("  it has no `setup` or `check` command; `reqbot configure` proposes them")
