"""For `doctor`: a requirement's git work, tried in a temporary folder."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from adapters.git import copy_files, lfs, submodules
from adapters.git.commands import GitError, fields, has_lfs
from adapters.git.folders import delete
from adapters.git.mirror import Source
from adapters.git.origin import DEFAULT_IDENTITY
from adapters.git.push import PUSH
from adapters.git.repository import Repository
from adapters.git.rewrite import signing_cure
from bot.model.settings import Repo, Settings
from bot.ports.errors import Refused
from bot.ports.plugin import Finding
from bot.support.secrets import mask

_CREDENTIALS = "Give the bot's user a key or a credential helper with which `git {}` works in {} without a prompt"


@asynccontextmanager
async def trial_repository(settings: Settings, name: str) -> AsyncIterator[Repository]:
    """With a data folder of its own. The real one is left as it is, and stays hidden in the sandbox."""
    folder = Path(tempfile.mkdtemp(prefix="reqbot-"))
    (folder / "empty").mkdir()
    elsewhere = settings.model_copy(update={"data_dir": folder / "data"})
    repository = Repository(name, lambda: elsewhere, hidden={settings.data_dir: folder / "empty"}, spares=0)
    try:
        yield repository
    finally:
        await repository.close()
        await asyncio.to_thread(delete, folder)


async def examine(settings: Settings, repo: Repo) -> list[Finding]:
    findings = []
    try:
        async with trial_repository(settings, repo.name) as repository:
            async for finding in _findings(repository):
                findings.append(finding)
    except Refused as error:
        findings.append(_finding(repo, False, str(error)))
    except GitError as error:
        findings.append(_finding(repo, False, str(error), _CREDENTIALS.format("fetch", repo.path)))
    return findings


async def _findings(repository: Repository) -> AsyncIterator[Finding]:
    repo, fetched = repository.settings, await repository.fetch()
    target = fetched.target()
    source, say = fetched.source(target), partial(_finding, repo)
    yield say(True, f"its origin can be fetched, and has the target {target}")
    yield await _push_rights(repo, source)
    if missing := [key for key in DEFAULT_IDENTITY if not source.origin.get(key)]:
        cure = "; ".join(f"git -C {repo.path} config {key} …" for key in missing)
        text = f"git has no {' or '.join(missing)} there, and many remotes refuse commits by reqbot@localhost"
        yield say(True, text, cure, warning=True)
    if source.origin.signs:
        yield await _signing(repo, source)
    if repo.copy_files:
        yield await _copy_files(repo, source)
    if not repo.check:
        cure = "Set `check` to the command that runs its tests"
        yield say(True, "it has no `check`, so the bot runs no tests before a draft opens", cure, warning=True)
    if (uses_lfs := await lfs.is_used(source, source.commit)) and not has_lfs():
        yield say(False, "it uses Git LFS, and git-lfs is not installed", lfs.INSTALL_IT)
    has_submodules = bool(await submodules.declared(source))
    if not (repo.setup or repo.check or uses_lfs or has_submodules):
        return
    async with repository.clean_checkout(target, use_cache=False) as clone:
        if has_submodules:
            yield say(True, "its submodules can be checked out")
        if uses_lfs and has_lfs() and (lost := await lfs.without_content(clone)):
            text = f"its origin has no LFS content for {len(lost)} files, such as {next(iter(lost.values()))}"
            yield say(True, text, "Run `git lfs push --all origin` in a clone that has it", warning=True)
        elif uses_lfs and has_lfs():
            yield say(True, "its LFS content can be fetched")
        if repo.setup:
            yield say(True, f"`setup` works on {target}")
        if repo.check and (checked := await clone.run(repo.check)).ok:
            yield say(True, f"`check` passes on {target}")
        elif repo.check:
            cure = "Mend the command or the target. Until then, a change that fails in the same way is only reported"
            yield say(False, f"`check` fails on {target}: {mask(checked.output)[-1000:]}", cure)


async def _push_rights(repo: Repo, source: Source) -> Finding:
    branch = repo.branch.format(id="R0", slug="doctor")
    tried = await source.origin.git(source.mirror.path, *PUSH, "--dry-run", f"{source.commit}:refs/heads/{branch}")
    if tried.ok:
        return _finding(repo, True, "its origin accepts a trial push, which sent nothing")
    return _finding(repo, False, f"cannot push: {tried.output}", _CREDENTIALS.format("push", repo.path))


async def _signing(repo: Repo, source: Source) -> Finding:
    identity = [part for key, value in source.origin.identity.items() for part in ("-c", f"{key}={value}")]
    command = (*identity, "commit-tree", "--gpg-sign", "-m", "doctor", f"{source.commit}^{{tree}}")
    if (signed := await source.origin.git(source.mirror.path, *command, deadline=20)).ok:
        return _finding(repo, True, "commits can be signed")
    return _finding(repo, False, f"cannot sign a commit: {signed.output}", signing_cure(source.origin))


async def _copy_files(repo: Repo, source: Source) -> Finding:
    copy_files.require_present(repo)
    listed = await source.mirror.git("ls-tree", "-z", "--name-only", source.commit, "--", *repo.copy_files)
    if tracked := ", ".join(fields(listed)):
        cure = "List only untracked files in `copy`: a commit that changes one of them stops the push"
        return _finding(repo, True, f"`copy` lists {tracked}, which git tracks", cure, warning=True)
    return _finding(repo, True, "its `copy` files are there")


def _finding(repo: Repo, ok: bool, text: str, cure: str = "", *, warning: bool = False) -> Finding:
    return Finding(f"repository {repo.name}", ok, mask(text), cure, warning)
