"""The adapter: opens drafts, and watches those whose repository has a `state` command."""

import asyncio

from adapters.mr_command import commands
from adapters.mr_command.opening import Opener
from bot.model.drafts import DraftChanged
from bot.model.overview import OpenDraftView
from bot.model.problem import Problem
from bot.model.settings import Repo
from bot.ports.forge import Draft
from bot.ports.plugin import Adapter, Finding, Host
from bot.support import programs


class MergeRequestCommands(Adapter):
    def __init__(self, host: Host) -> None:
        super().__init__(drafts=Opener(host))
        self._host = host

    async def poll(self) -> None:
        while True:
            problems: dict[str, Problem] = {}
            for view in await self._host.open_drafts():
                if problem := await self._follow(view):
                    problems.setdefault(view.repo, problem)
            await self._host.report("mr_command", *problems.values())
            await asyncio.sleep(self._host.settings.health.every)

    async def _follow(self, view: OpenDraftView) -> Problem | None:
        repo = next((repo for repo in self._host.settings.repos if repo.name == view.repo), None)
        if not repo:
            text = f"the settings no longer have the repository {view.repo}, which has an open draft"
            return Problem("service", f"repository {view.repo}", text, cure="forge.cure.renamed")
        if not repo.merge_request.state:
            return None
        try:
            state = await commands.state(self._host, Draft(view.requirement, view.repo, view.branch, view.target))
        except (commands.CommandFailed, ValueError) as error:
            return Problem("service", f"merge_request ({view.repo})", str(error))
        if state != "opened":
            await self._host.submit(DraftChanged(requirement=view.requirement, repo=view.repo, state=state))
        return None

    async def examine(self) -> list[Finding]:
        return [self._examine(repo) for repo in self._host.settings.repos]

    def _examine(self, repo: Repo) -> Finding:
        subject, templates = f"merge requests ({repo.name})", repo.merge_request
        if not commands.create_template(self._host, repo):
            cure = "set gitlab_project and [gitlab], github_repo and [github], or merge_request.create"
            return Finding(subject, True, "branches are pushed, but no draft is opened", cure, warning=True)
        for name, template in templates:
            if template and not programs.find(template[0], repo.path):
                cure = "install it, or give its full path"
                return Finding(subject, False, f"merge_request.{name} needs {template[0]}, which is not found", cure)
        has_api = commands.service_of(self._host.settings, repo)
        if not has_api and not templates.find:
            text = "if the command's answer is lost, a person has to look for the draft"
            return Finding(subject, True, text, "add merge_request.find", warning=True)
        if not has_api and not templates.state:
            text = "a merge is not noticed, so *accept completes a requirement"
            return Finding(subject, True, text, "add merge_request.state", warning=True)
        return Finding(
            subject, True, f"opened with {templates.create[0] if templates.create else 'the built-in command'}"
        )
