"""Opens one draft for a branch, however often it is asked for, and watches drafts through a `state` command."""

import asyncio
import re
from typing import Literal

import msgspec

from adapters.mr_command import commands
from bot.model.drafts import DraftChanged
from bot.model.outcomes import Drafted
from bot.model.overview import OpenDraftView
from bot.model.problem import Problem
from bot.model.settings import Repo
from bot.ports.errors import NotYet, Refused, words_of
from bot.ports.forge import Draft, Forge
from bot.ports.plugin import Adapter, Finding, Host
from bot.support import forge_text, programs
from bot.support.notes import Note
from bot.support.programs import Finished

_BRANCH_UNSEEN = re.compile(
    r"source.branch\W.{0,80}does not exist|head (?:sha can't be blank|ref must be a branch)|field\W+head\W", re.I
)
_EXISTS = re.compile(r"(?:merge|pull) request.{0,300}already exists", re.I)
_NO_DRAFTS = re.compile(r"draft pull requests are not supported", re.I)
_ANSWER_LOST = re.compile(
    r"\b50[24]\b|bad gateway|timed? ?out|deadline exceeded|connection (?:reset|aborted)|\bEOF\b", re.I
)
_SETTLES_WITHIN = 15
"""Seconds for a forge to list a new request, and for a command that outlived a killed bot to finish."""


class MergeRequestCommands(Adapter):
    def __init__(self, host: Host) -> None:
        super().__init__(drafts=self)
        self._host = host

    async def open(self, draft: Draft, forge: Forge | None, again: bool) -> Drafted:
        return await _Opener(self._host, draft, forge).open(again)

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
        draft = Draft.of(view)
        try:
            state = await commands.state(self._host, draft)
            if state == "opened" or await self._is_followed_by_api(draft):
                return None
        except Exception as error:
            return Problem("service", f"merge_request ({view.repo})", words_of(error))
        await self._host.submit(DraftChanged(requirement=view.requirement, repo=view.repo, state=state))
        return None

    async def _is_followed_by_api(self, draft: Draft) -> bool:
        """Then the API decides. A command knows only the branch's name, which a fork's request can have too."""
        forges = (adapter.forge for adapter in self._host.adapters.values())
        return any([await forge.find(draft) for forge in forges if forge and forge.serves(draft.repo)])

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
        program = templates.create[0] if templates.create else "the built-in command"
        return Finding(subject, True, f"opened with {program}")


class Attempt(msgspec.Struct):
    """The last run of `create`. It is stored before the run starts, so that a restart knows of it."""

    at: float
    outcome: Literal["running", "unclear", "left_to_people", "opened"] = msgspec.field(default="running", name="fate")
    url: str = ""
    older: str = ""
    """The request that `find` printed before the run: one from an earlier use of the branch's name."""


ATTEMPTS = Note("mr_command", Attempt)


class _Opener:
    def __init__(self, host: Host, draft: Draft, forge: Forge | None) -> None:
        self._host, self._draft, self._forge = host, draft, forge
        self._repo = host.settings.repo(draft.repo)
        self._can_find = bool(forge or self._repo.merge_request.find)
        self._key = f"{draft.requirement}/{draft.repo}/{draft.branch}"

    async def open(self, again: bool) -> Drafted:
        earlier = await ATTEMPTS.get(self._host.store, self._key)
        found, older = await self._find(earlier)
        if found:
            return found
        if not (template := commands.create_template(self._host, self._repo, needs_token=True)):
            return Drafted(opened=False)
        if earlier:
            was_retried_by_a_person = earlier.outcome == "left_to_people" and not again
            if earlier.outcome == "opened" or (was_retried_by_a_person and not self._can_find):
                return self._as_printed(earlier)
            if not self._can_find:
                raise await self._leave_to_people()
            # GitLab and GitHub refuse a second open request themselves; another forge may not.
            if self._repo.merge_request.create and earlier.outcome == "running" and self._is_recent(earlier):
                raise NotYet("merge_request.create may still be running from before the restart")
        return await self._create(template, older)

    async def _create(self, template: list[str], older: str) -> Drafted:
        forge, repo = self._forge, self._repo
        # A renamed project takes writes only by its id.
        project = await forge.project_id(repo.name) if forge and not repo.merge_request.create else ""
        await ATTEMPTS.set(self._host.store, Attempt(self._host.now(), older=older), self._key)
        finished = await commands.run(self._host, template, self._draft, project)
        if attempt := self._attempt_from(finished, older):
            await ATTEMPTS.set(self._host.store, attempt, self._key)
        else:
            await ATTEMPTS.pop(self._host.store, self._key)
        found, _ = await self._find(attempt)
        if found:
            return found
        if attempt and attempt.outcome == "opened":
            return self._as_printed(attempt)
        if attempt and not self._can_find:
            raise await self._leave_to_people()
        raise _failure(finished, self._draft.branch)

    def _attempt_from(self, finished: Finished, older: str) -> Attempt | None:
        """None where it plainly opened nothing."""
        now = self._host.now()
        if finished.ok:
            return Attempt(now, "opened", commands.url_in(finished.text), older)
        if _EXISTS.search(finished.output):
            # Where there is an API, that says whose the existing request is.
            return None if self._forge else Attempt(now, "opened", commands.url_in(finished.output, only_requests=True))
        killed = finished.status is None or finished.status < 0
        return Attempt(now, "unclear", older=older) if killed or _ANSWER_LOST.search(finished.output) else None

    async def _find(self, attempt: Attempt | None) -> tuple[Drafted | None, str]:
        """The requirement's own request; failing that, the URL of an older one for the branch, if `find` prints one."""
        draft, templates = self._draft, self._repo.merge_request
        if self._forge:
            return await self._forge.find(draft), ""
        if not templates.find or not (url := commands.url_in(output := await commands.find(self._host, draft))):
            return None, ""
        if draft.token and (tokens := forge_text.tokens_in(output)):
            is_own = draft.token in tokens
        elif attempt:
            is_own = url != attempt.older
        else:
            # With no `state` to ask, `create` is run, and the forge refuses it if the request is open.
            is_own = bool(templates.state) and await commands.state(self._host, draft) == "opened"
        return (Drafted(url=url, followed=bool(templates.state)), "") if is_own else (None, url)

    def _as_printed(self, attempt: Attempt) -> Drafted:
        """Takes `create` at its word. If the request has ended since, the next run of `state` says so."""
        is_in_project = f"/{self._repo.gitlab_project or self._repo.github_repo}/" in attempt.url
        if self._forge and is_in_project and self._is_recent(attempt):
            # Going on now would leave the draft without the API for good.
            raise NotYet(f"the forge does not list the draft for {self._draft.branch} yet")
        return Drafted(url=attempt.url, followed=bool(self._repo.merge_request.state))

    def _is_recent(self, attempt: Attempt) -> bool:
        return self._host.now() - attempt.at < _SETTLES_WITHIN

    async def _leave_to_people(self) -> Refused:
        await ATTEMPTS.set(self._host.store, Attempt(self._host.now(), "left_to_people"), self._key)
        return Refused(
            f"merge_request.create gave no clear answer and may have opened a request for {self._draft.branch}, so it"
            " is not run again. Look on the forge and open the draft by hand if it is missing, then retry."
            " With a merge_request.find command the bot can look for itself."
        )


def _failure(create: Finished, branch: str) -> Exception:
    if _EXISTS.search(create.output):
        return Refused(f"{branch} has an open request that is another requirement's; close it, then retry")
    if _NO_DRAFTS.search(create.output):
        return Refused(
            f"this repository's plan has no draft pull requests, and the bot never opens a ready one. "
            f"Open one for {branch} by hand, then retry"
        )
    if _BRANCH_UNSEEN.search(create.output):
        return NotYet(f"the forge does not see the branch {branch} yet")
    return commands.CommandFailed("create", create)
