"""Worktrees, on real git."""

import asyncio
import shutil
import stat
import subprocess
import sys

import pytest
from msgspec.structs import replace

from adapters.git.adapter import GitAdapter
from adapters.git.commands import GitError
from bot.model.checkouts import Checkout
from bot.ports.errors import Refused
from bot.support import layout, sandbox
from tests.fakes.host import FakeHost
from tests.fakes.repos import Repository, commit, git

BRANCH = "req/R1-coupon"
needs_sandbox = pytest.mark.skipif(bool(sandbox.unavailable()), reason=str(sandbox.unavailable()))


class Work:
    """One requirement's git work, with the bookkeeping that the rules do."""

    def __init__(self, root, files=None, sandbox=False, **repo):
        self.repo = Repository(root, files=files)
        self.host = FakeHost(root / "data", repos=[self.repo.settings(**repo)], sandbox=sandbox)
        self.vcs = GitAdapter(self.host)
        self.checkout = Checkout("shop", BRANCH)
        self.tree = layout.worktrees(self.host.settings, "R1") / "shop"
        self.mirror = layout.mirrors(self.host.settings) / "shop.git"

    async def prepare(self, **changes):
        prepared = await self.vcs.prepare("R1", replace(self.checkout, **changes))
        self.checkout = replace(self.checkout, branch=prepared.branch, target=prepared.target)
        return prepared

    async def inspect(self, with_patch=False):
        self.checkout.evidence = await self.vcs.inspect("R1", self.checkout, with_patch)
        return self.checkout.evidence

    async def push(self):
        await self.inspect()
        pushed = await self.vcs.push("R1", self.checkout)
        if pushed.outcome == "pushed":
            self.checkout.pushed = self.checkout.evidence.head = pushed.commit
            self.checkout.branch, self.checkout.target = pushed.branch, pushed.target
        return pushed


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (folder := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return folder


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("confined", [False, pytest.param(True, marks=needs_sandbox)])
async def test_from_an_empty_commit_to_a_pushed_branch_in_awkward_folders(tmp_path, confined):
    work = Work(tmp_path / "我的 项目's: x", sandbox=confined)
    git(work.repo.clone, "remote", "set-url", "origin", "../shop.git")
    before = contents(work.repo.clone)

    prepared = await work.prepare()
    assert (prepared.branch, prepared.target, prepared.evidence.head) == (BRANCH, "main", work.repo.branches()["main"])
    first, second = commit(work.tree, {"优惠 券.txt": "a"}, "加优惠券"), commit(work.tree, {"b.txt": "b\n"}, "Add b")
    (work.tree / "notes.txt").write_text("half done")
    evidence = await work.inspect(with_patch=True)

    assert [(each.sha, each.subject) for each in evidence.commits] == [(first, "加优惠券"), (second, "Add b")]
    assert (evidence.head, evidence.files, evidence.uncommitted) == (second, ["b.txt", "优惠 券.txt"], ["notes.txt"])
    assert "+b\n" in evidence.patch
    assert [(await work.push()).outcome for _ in range(2)] == ["pushed", "pushed"]
    assert work.repo.branches()[BRANCH] == second
    assert (await work.prepare()).evidence.head == second
    assert contents(work.repo.clone) == before


async def test_a_worktree_borrows_objects_and_cannot_push(tmp_path):
    work = Work(tmp_path, {"a.txt": "a"})
    await work.prepare()
    assert git(work.tree, "count-objects").startswith("0 objects")
    commit(work.tree, {"b.txt": "b"})
    for remote in ("origin", work.mirror):
        assert subprocess.run(["git", "-C", work.tree, "push", remote, "HEAD"], capture_output=True).returncode
    assert list(work.repo.branches()) == await work.vcs.branches("shop") == ["main"]


async def test_commits_carry_the_users_name_when_there_is_one(tmp_path):
    work = Work(tmp_path)
    git(work.repo.clone, "config", "user.name", "林 Lin")
    await work.prepare()
    commit(work.tree)
    assert git(work.tree, "log", "-1", "--format=%an <%ae>") == "林 Lin <reqbot@localhost>"


async def test_the_conversation_sees_the_newest_target_and_no_copied_file(tmp_path, monkeypatch):
    work = Work(tmp_path, copy=[".env"], setup=["false"])
    (work.repo.clone / ".env").write_text("A=1")
    work.repo.push({"new.txt": "new"})
    await asyncio.gather(*(work.vcs.prepare_talk("R1", "shop") for _ in range(2)))
    talk = layout.talk_checkouts(work.host.settings, "R1")
    assert {file.name for file in (talk / "shop").iterdir()} == {".git", "new.txt"}

    monkeypatch.setenv("PATH", "")
    await work.vcs.prepare_talk("R1", "shop")
    await work.vcs.remove_talk("R1")
    await work.vcs.remove_talk("R1")
    assert not talk.exists()


async def test_somebody_elses_branch_of_the_same_name_is_left_alone(tmp_path):
    work = Work(tmp_path)
    work.repo.push({"theirs.txt": "x"}, BRANCH)
    names = [(await work.vcs.prepare("R1", work.checkout)).branch for _ in range(2)]
    assert names == [f"{BRANCH}-2"] * 2
    assert not (work.tree / "theirs.txt").exists()


async def test_another_machine_goes_on_from_the_pushed_branch(tmp_path):
    work = Work(tmp_path)
    work.checkout.pushed = work.repo.push({"done.txt": "x"}, BRANCH)
    prepared = await work.prepare()
    assert (prepared.branch, prepared.evidence.head, prepared.evidence.files) == (
        BRANCH,
        work.checkout.pushed,
        ["done.txt"],
    )


async def test_a_changed_target_gets_a_new_branch_and_the_old_work_is_kept(tmp_path):
    work = Work(tmp_path)
    release = work.repo.push({"release.txt": "x"}, "release/2.1")
    await work.prepare()
    old = commit(work.tree, {"old.txt": "x"})
    (work.tree / "draft.txt").write_text("uncommitted")

    prepared = await work.prepare(branch="req/R1-hotfix", target="release/2.1")

    assert (prepared.evidence.head, prepared.evidence.uncommitted) == (release, [])
    assert git(work.tree, "rev-parse", BRANCH) == old
    assert git(work.tree, "show", "stash:draft.txt") == "uncommitted"


async def test_an_agent_that_wandered_off_the_branch_loses_nothing(tmp_path):
    work = Work(tmp_path)
    await work.prepare()
    git(work.tree, "checkout", "-q", "--detach")
    loose = commit(work.tree, {"loose.txt": "x"})
    assert (await work.inspect()).commits == []
    await work.prepare()
    assert git(work.tree, "branch", "--show-current") == BRANCH
    assert git(work.tree, "branch", "--contains", loose).startswith("kept/")


async def test_a_colleagues_commit_is_never_overwritten_but_merged_in(tmp_path):
    work = Work(tmp_path)
    await work.prepare()
    commit(work.tree, {"a.txt": "a"})
    await work.push()
    theirs = work.repo.push({"theirs.txt": "x", ".gitlab-ci.yml": "their: job"}, BRANCH, "Fixes #3")
    assert (await work.push()).outcome == "pushed"

    commit(work.tree, {"b.txt": "b"})
    assert (await work.push()).outcome == "diverged"
    assert work.repo.branches()[BRANCH] == theirs
    assert (await work.prepare()).unmerged == []
    assert (await work.push()).outcome == "pushed"
    assert work.repo.files(BRANCH) == [".gitlab-ci.yml", "a.txt", "b.txt", "theirs.txt"]


async def test_the_target_is_merged_only_when_asked_and_a_conflict_is_left_to_a_worker(tmp_path):
    work = Work(tmp_path, {"price.txt": "1", "other.txt": "1"})
    await work.prepare()
    commit(work.tree, {"price.txt": "2"})
    work.repo.push({"news.txt": "x"})
    assert (await work.prepare()).target_moved
    merged = await work.prepare(merge_target=True)
    assert (merged.target_moved, merged.evidence.files) == (False, ["price.txt"])

    work.repo.push({"price.txt": "3"})
    (work.tree / "other.txt").write_text("uncommitted")
    stuck = await work.prepare(merge_target=True)
    assert (stuck.unmerged, stuck.evidence.head) == (["origin/main"], merged.evidence.head)
    assert stuck.evidence.uncommitted == ["other.txt"]

    subprocess.run(["git", "-C", work.tree, "merge", "origin/main"], capture_output=True)
    (work.tree / "price.txt").write_text("half resolved")
    assert (await work.prepare(merge_target=True)).unmerged == ["origin/main"]
    assert (work.tree / "price.txt").read_text() == "half resolved"


async def test_the_evidence_shows_whether_the_worker_merged_what_it_had_to(tmp_path):
    work = Work(tmp_path, {"price.txt": "1"})
    await work.prepare()
    commit(work.tree, {"price.txt": "2"})
    work.repo.push({"price.txt": "3"})
    work.checkout.unmerged = (await work.prepare(merge_target=True)).unmerged
    commit(work.tree, {"other.txt": "x"})
    assert (await work.inspect()).unmerged == ["origin/main"]
    git(work.tree, "merge", "-q", "--no-edit", "-Xours", "origin/main")
    assert (await work.inspect()).unmerged == []


async def test_a_commit_that_people_took_off_the_branch_does_not_come_back(tmp_path):
    work = Work(tmp_path)
    await work.prepare()
    kept = commit(work.tree, {"a.txt": "a"})
    commit(work.tree, {"dropped.txt": "x"})
    await work.push()
    git(work.repo.origin, "update-ref", f"refs/heads/{BRANCH}", kept)
    theirs = work.repo.push({"theirs.txt": "x"}, BRANCH)
    evidence = (await work.prepare()).evidence
    assert (evidence.head, evidence.files) == (theirs, ["a.txt", "theirs.txt"])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands the set-group-id bit down")
async def test_a_mirror_takes_its_rights_from_the_mirrors_folder(tmp_path):
    """The set-group-id bit is handed down as default ACLs are, and needs no second user."""
    work = Work(tmp_path)
    work.mirror.parent.mkdir(parents=True)
    work.mirror.parent.chmod(0o2755)
    await work.prepare()
    assert work.mirror.stat().st_mode & stat.S_ISGID


@pytest.mark.parametrize("touched", [False, True])
async def test_what_setup_left_is_not_work_to_keep(tmp_path, touched):
    work = Work(tmp_path, setup=["sh", "-c", "mkdir modules && echo x > modules/a"])
    await work.prepare()
    commit(work.tree, {"a.txt": "a"})
    await work.push()
    if touched:
        (work.tree / "modules/a").write_text("an agent's")
    await work.vcs.remove("R1", work.checkout)
    assert work.tree.exists() == touched


async def test_copy_files_stay_out_of_commits_and_setup_runs_until_it_has_worked_once(tmp_path):
    script = "test -f 'conf/本地 [1].ini' && grep -q ready .env && echo ran >> ../runs || { echo no luck; exit 1; }"
    work = Work(tmp_path, copy=[".env", "conf"], setup=["sh", "-c", script])
    (work.repo.clone / "conf").mkdir()
    (work.repo.clone / "conf/本地 [1].ini").write_text("x")
    with pytest.raises(Refused, match=r"has no \.env"):
        await work.prepare()
    (work.repo.clone / ".env").write_text("wrong")
    with pytest.raises(Refused, match="no luck"):
        await work.prepare()

    (work.repo.clone / ".env").write_text("ready")
    for _ in range(2):
        assert (await work.prepare()).evidence.uncommitted == []
    assert (work.tree.parent / "runs").read_text() == "ran\n"


async def test_a_link_in_the_repository_does_not_lead_a_copy_out_of_the_worktree(tmp_path):
    work = Work(tmp_path, copy=["conf/local.ini"])
    (outside := tmp_path / "outside").mkdir()
    (work.repo.colleague / "conf").symlink_to(outside)
    git(work.repo.colleague, "add", "conf")
    work.repo.push()
    (work.repo.clone / "conf").mkdir()
    (work.repo.clone / "conf/local.ini").write_text("x")
    with pytest.raises(Refused, match="link"):
        await work.prepare()
    assert not list(outside.iterdir())


async def test_what_a_crash_left_behind_is_cleared_by_running_again(tmp_path):
    work = Work(tmp_path)
    await work.prepare()
    mine = commit(work.tree, {"a.txt": "a"})
    work.repo.push({"news.txt": "x"})
    half_made = tmp_path / "data/git/scratch/tmp1/new"
    half_made.mkdir(parents=True)
    for lock in (work.mirror / "refs/heads/main.lock", work.tree / ".git/index.lock", work.tree / ".git/HEAD.lock"):
        lock.touch()

    work.vcs = GitAdapter(work.host)
    await work.vcs.start()
    prepared = await work.prepare(merge_target=True)

    assert (prepared.unmerged, prepared.target_moved, prepared.evidence.commits[0].sha) == ([], False, mine)
    assert not half_made.exists()


async def test_a_preparation_that_is_cut_off_at_any_moment_is_finished_by_the_next(tmp_path):
    work = Work(tmp_path, {"a.txt": "a"})
    for milliseconds in range(0, 60, 6):
        shutil.rmtree(tmp_path / "data", ignore_errors=True)
        cut_off = asyncio.create_task(work.prepare())
        await asyncio.wait([cut_off], timeout=milliseconds / 1000)
        cut_off.cancel()
        await asyncio.wait([cut_off])
        assert (await work.prepare()).evidence.head == work.repo.branches()["main"]
        assert git(work.tree, "status", "--porcelain") == ""


async def test_requirements_that_start_together_share_the_mirror_and_its_fetches(tmp_path):
    work = Work(tmp_path, {"a.txt": "a"}, target="main")
    git(work.repo.clone, "config", "remote.origin.uploadpack", f"echo >> {tmp_path}/fetches; git upload-pack")
    all_ = await asyncio.gather(*(work.vcs.prepare(f"R{n}", Checkout("shop", f"req/R{n}")) for n in range(6)))
    assert {each.evidence.head for each in all_} == {work.repo.branches()["main"]}
    assert (tmp_path / "fetches").read_text().count("\n") == 2


async def test_a_rewritten_remote_takes_no_object_from_a_worktree(tmp_path, monkeypatch):
    work = Work(tmp_path)
    work.repo.push({"base.txt": "x"}, "gone")
    await work.prepare(target="gone")
    git(work.repo.origin, "branch", "-D", "gone")
    assert await work.vcs.branches("shop") == ["main"]
    monkeypatch.setattr("adapters.git.mirror._MAX_OBJECT_FILES", -1)
    await work.vcs.remove("R2", work.checkout)
    assert not list(work.mirror.glob("objects/??/*"))
    assert git(work.tree, "show", "HEAD:base.txt") == "x"


async def test_branches_that_stay_on_the_remote_leave_no_file_each_and_can_still_go(tmp_path, monkeypatch):
    work = Work(tmp_path)
    work.repo.push(branch="req/R0")
    await work.prepare()
    monkeypatch.setattr("adapters.git.mirror._MAX_OBJECT_FILES", -1)
    await work.vcs.remove("R1", work.checkout)
    assert not [file for file in work.mirror.glob("refs/**/*") if file.is_file()]

    (work.mirror / "packed-refs.new").write_text("half written by a git that was killed")
    git(work.repo.origin, "branch", "-D", "req/R0")
    assert await work.vcs.branches("shop") == ["main"]


async def test_only_a_worktree_whose_work_was_all_pushed_is_removed(tmp_path):
    work = Work(tmp_path)
    await work.prepare()

    async def is_kept():
        await work.vcs.remove("R1", work.checkout)
        return work.tree.parent.exists()

    (work.tree / "a.txt").write_text("a")
    assert await is_kept()
    git(work.tree, "stash", "-u")
    assert await is_kept()
    git(work.tree, "stash", "drop")
    commit(work.tree, {"a.txt": "a"})
    assert await is_kept()
    await work.push()
    assert not await is_kept()
    assert not await is_kept()


async def test_mistakes_in_the_settings_name_their_cure(tmp_path):
    work = Work(tmp_path, target="develop")
    with pytest.raises(Refused, match=r"no branch develop.*set `target`"):
        await work.prepare()
    git(work.repo.clone, "remote", "set-url", "origin", tmp_path / "moved.git")
    with pytest.raises(GitError, match="could not fetch"):
        await work.prepare()
    git(work.repo.clone, "remote", "remove", "origin")
    with pytest.raises(Refused, match="git remote add origin"):
        await work.prepare()
    shutil.rmtree(work.repo.clone)
    with pytest.raises(Refused, match="set `path`"):
        await work.prepare()


async def test_the_target_is_the_remotes_default_branch_as_it_is_now(tmp_path):
    work = Work(tmp_path)
    work.repo.push(branch="develop")
    git(work.repo.origin, "symbolic-ref", "HEAD", "refs/heads/develop")
    assert (await work.prepare()).target == "develop"
    git(work.repo.origin, "symbolic-ref", "HEAD", "refs/heads/never-pushed")
    assert (await work.vcs.prepare("R2", Checkout("shop", "req/R2"))).target == "main"
