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
_ORPHAN_SECONDS = 15
"""A command outlives a bot that is killed, and gets this long to finish before another is started."""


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
        return Finding(
            subject, True, f"opened with {templates.create[0] if templates.create else 'the built-in command'}"
        )


class Attempt(msgspec.Struct):
    """The last run of `create`, noted before it starts."""

    at: float
    outcome: Literal["running", "unclear", "left_to_people", "opened"] = msgspec.field(default="running", name="fate")
    url: str = ""
    older: str = ""
    """The request that `find` printed before the run: one from an earlier use of the branch's name."""


ATTEMPTS = Note("mr_command", Attempt)


class Opener:
    def __init__(self, host: Host) -> None:
        self._host = host

    async def open(self, draft: Draft, forge: Forge | None, again: bool) -> Drafted:
        repo, earlier = self._host.settings.repo(draft.repo), await ATTEMPTS.get(self._host.store, _key(draft))
        found, older = await self._find(draft, forge, earlier)
        if found:
            return found
        if not (template := commands.create_template(self._host, repo, needs_token=True)):
            return Drafted(opened=False)
        can_find = bool(forge or repo.merge_request.find)
        if earlier:
            if earlier.outcome == "opened" or (earlier.outcome == "left_to_people" and not again and not can_find):
                return self._without_api(draft, earlier.url)
            if not can_find:
                raise await self._leave_to_people(draft)
            # GitLab and GitHub refuse a second open request themselves; another forge may not.
            is_recent = self._host.now() - earlier.at < _ORPHAN_SECONDS
            if repo.merge_request.create and earlier.outcome == "running" and is_recent:
                raise NotYet("merge_request.create may still be running from before the restart")

        # A renamed project takes writes only by its id.
        project = await forge.project_id(repo.name) if forge and not repo.merge_request.create else ""
        await self._save(draft, Attempt(self._host.now(), older=older))
        finished = await commands.run(self._host, template, draft, project)
        exists = not finished.ok and _EXISTS.search(finished.output)
        # The forge's own list says whose the existing request is, so nothing is taken on the command's word.
        attempt = None if exists and forge else self._attempt_from(finished, older)
        await self._save(draft, attempt)
        if found := (await self._find(draft, forge, attempt))[0]:
            return found
        if attempt and attempt.outcome == "opened":
            return self._without_api(draft, attempt.url)
        if attempt and not can_find:
            raise await self._leave_to_people(draft)
        if exists:
            raise Refused(f"{draft.branch} has an open request that is another requirement's; close it, then retry")
        if _NO_DRAFTS.search(finished.output):
            raise Refused(
                f"this repository's plan has no draft pull requests, and the bot never opens a ready one. "
                f"Open one for {draft.branch} by hand, then retry"
            )
        if _BRANCH_UNSEEN.search(finished.output):
            raise NotYet(f"the forge does not see the branch {draft.branch} yet")
        raise commands.CommandFailed("create", finished)

    def _attempt_from(self, finished: Finished, older: str) -> Attempt | None:
        """None where it plainly opened nothing."""
        now = self._host.now()
        if finished.ok:
            return Attempt(now, "opened", commands.url_in(finished.text), older)
        if _EXISTS.search(finished.output):
            return Attempt(now, "opened", commands.url_in(finished.output, only_requests=True))
        killed = finished.status is None or finished.status < 0
        return Attempt(now, "unclear", older=older) if killed or _ANSWER_LOST.search(finished.output) else None

    async def _find(self, draft: Draft, forge: Forge | None, attempt: Attempt | None) -> tuple[Drafted | None, str]:
        """The requirement's own request; failing that, the URL of an older one for the branch, if `find` prints one."""
        if forge:
            return await forge.find(draft), ""
        templates = self._host.settings.repo(draft.repo).merge_request
        if not templates.find or not (url := commands.url_in(output := await commands.find(self._host, draft))):
            return None, ""
        if draft.token and (tokens := forge_text.tokens_in(output)):
            is_own = draft.token in tokens
        elif attempt:
            is_own = url != attempt.older
        else:
            # With no `state` to ask, `create` is run, and the forge refuses it if the request is open.
            is_own = bool(templates.state) and await commands.state(self._host, draft) == "opened"
        return (self._without_api(draft, url), "") if is_own else (None, url)

    def _without_api(self, draft: Draft, url: str) -> Drafted:
        """If it has ended, the next run of `state` says so."""
        return Drafted(url=url, followed=bool(self._host.settings.repo(draft.repo).merge_request.state))

    async def _leave_to_people(self, draft: Draft) -> Refused:
        await self._save(draft, Attempt(self._host.now(), "left_to_people"))
        return Refused(
            f"merge_request.create gave no clear answer and may have opened a request for {draft.branch}, so it is not"
            " run again. Look on the forge and open the draft by hand if it is missing, then retry."
            " With a merge_request.find command the bot can look for itself."
        )

    async def _save(self, draft: Draft, attempt: Attempt | None) -> None:
        store = self._host.store
        await (ATTEMPTS.set(store, attempt, _key(draft)) if attempt else ATTEMPTS.pop(store, _key(draft)))


def _key(draft: Draft) -> str:
    return f"{draft.requirement}/{draft.repo}/{draft.branch}"
