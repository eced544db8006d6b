"""For `doctor`: a rehearsal of a requirement's git work, in a temporary folder."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path

from adapters.git.check import target_checkout
from adapters.git.commands import GitError, fields, git
from adapters.git.folders import Scratch, delete
from adapters.git.mirror import Fetched, Mirror
from adapters.git.push import PUSH
from adapters.git.worktree_setup import require_copy_files, set_up
from bot.model.settings import Repo, Settings
from bot.ports.errors import Refused
from bot.ports.plugin import Finding
from bot.support.secrets import mask

_CREDENTIALS = "Give the bot's user a key or a credential helper with which `git {}` works in {} without a prompt"


async def examine(settings: Settings, repo: Repo) -> list[Finding]:
    subject, findings = f"repository {repo.name}", []
    folder = Path(tempfile.mkdtemp(prefix="reqbot-"))
    try:
        async for finding in _try_out(settings, repo, folder, subject):
            findings.append(finding)
    except Refused as error:
        findings.append(Finding(subject, False, str(error)))
    except GitError as error:
        findings.append(Finding(subject, False, str(error), _CREDENTIALS.format("fetch", repo.path)))
    finally:
        await asyncio.to_thread(delete, folder)
    return findings


async def _try_out(settings: Settings, repo: Repo, folder: Path, subject: str) -> AsyncIterator[Finding]:
    scratch = Scratch(folder / "scratch")
    mirror = Mirror(folder / "mirrors" / "mirror.git", scratch)
    fetched = await mirror.fetch(repo)
    target = fetched.target()
    yield Finding(subject, True, f"its origin can be fetched, and has the target {target}")
    yield await _push_rights(repo, mirror, fetched, subject)
    if repo.copy_files:
        yield await _copy_files(repo, mirror, fetched, subject)
    if not repo.setup and not repo.check:
        return
    # The sandbox keeps caches in the data folder, which `doctor` must leave as it is and still keep hidden.
    elsewhere = settings.model_copy(update={"data_dir": folder / "data"})
    (folder / "empty").mkdir()
    async with target_checkout(elsewhere, repo, mirror, scratch) as checkout:
        tree = replace(checkout, replaced={settings.data_dir: folder / "empty"})
        await set_up(tree, repo)
        if repo.setup:
            yield Finding(subject, True, f"`setup` works on {target}")
        if repo.check and (checked := await tree.run(repo.check)).ok:
            yield Finding(subject, True, f"`check` passes on {target}")
        elif repo.check:
            cure = "Mend the command or the target. Until then, a change that fails in the same way is only reported"
            yield Finding(subject, False, mask(f"`check` fails on {target}: {checked.output[-1000:]}"), cure)


async def _push_rights(repo: Repo, mirror: Mirror, fetched: Fetched, subject: str) -> Finding:
    branch = repo.branch.format(id="R0", slug="doctor")
    refspec = f"{fetched.heads[fetched.target()]}:refs/heads/{branch}"
    tried = await fetched.origin.git(mirror.path, *PUSH, "--dry-run", refspec)
    if tried.ok:
        return Finding(subject, True, "its origin accepts a trial push, which sent nothing")
    return Finding(subject, False, mask(f"cannot push: {tried.output}"), _CREDENTIALS.format("push", repo.path))


async def _copy_files(repo: Repo, mirror: Mirror, fetched: Fetched, subject: str) -> Finding:
    require_copy_files(repo)
    commit = fetched.heads[fetched.target()]
    listed = await git(f"--git-dir={mirror.path}", "ls-tree", "-z", "--name-only", commit, "--", *repo.copy_files)
    if tracked := ", ".join(fields(listed)):
        cure = "List only untracked files in `copy`: a commit that changes one of them stops the push"
        return Finding(subject, True, f"`copy` lists {tracked}, which git tracks", cure, warning=True)
    return Finding(subject, True, "its `copy` files are there")
