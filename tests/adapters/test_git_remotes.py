"""Remotes that have rules, people who rewrite history, and settings that were corrected."""

import subprocess
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from adapters.git.commands import GitError
from adapters.git.refusals import read_refusal
from bot.model.checkouts import Checkout
from bot.ports.errors import Refused
from bot.support.programs import Finished
from tests.adapters.test_git import BRANCH, Work, home, needs_sandbox  # noqa: F401
from tests.fakes.repos import commit, git

TOKEN = "glpat-" + "aB3d" * 5
FEAT = "git log -1 --format=%s $commit | grep -q '^feat: '"


@pytest.fixture
async def work(tmp_path):
    made = Work(tmp_path, {"a.txt": "a"})
    made.checkout.token = "first"
    return made


def remote_log(work, branch=BRANCH, form="%s"):
    return git(work.repo.origin, "log", f"--format={form}", f"main..{branch}").splitlines()


def force(work, branch, commit):
    git(work.repo.origin, "update-ref", f"refs/heads/{branch}", commit)


@pytest.mark.parametrize("conflicts", [False, True])
async def test_a_commit_that_was_purged_from_the_target_is_not_pushed_again(work, conflicts):
    start = work.repo.branches()["main"]
    purged = work.repo.push({"prod.env": "a password of no known kind"})
    await work.prepare()
    commit(work.tree, {"prod.env" if conflicts else "b.txt": "b"})
    force(work, "main", start)
    assert (await work.push()).outcome == "diverged"
    await work.prepare()
    pushed = await work.push()
    if conflicts:
        assert (pushed.outcome, pushed.files) == ("guarded", [f"commit {purged[:7]}: was removed from the remote"])
    else:
        assert work.repo.files(BRANCH) == ["a.txt", "b.txt"]


async def test_a_released_secret_that_people_took_off_the_branch_stays_off(work):
    await work.prepare()
    kept = commit(work.tree, {"b.txt": "b"})
    work.checkout.released = commit(work.tree, {"key": TOKEN})
    await work.push()
    commit(work.tree, {"c.txt": "c"})
    work.repo.push()
    await work.prepare(merge_target=True)
    force(work, BRANCH, kept)
    assert (await work.push()).outcome == "diverged"
    await work.prepare()
    assert (await work.push()).outcome == "pushed"
    assert work.repo.files(BRANCH) == ["a.txt", "b.txt", "c.txt"]
    assert "A colleague's change" not in remote_log(work)


async def test_uncommitted_changes_that_do_not_fit_a_rewritten_branch_wait_in_the_stash(work):
    await work.prepare()
    kept = commit(work.tree, {"b.txt": "b"})
    commit(work.tree, {"half.txt": "half"})
    await work.push()
    (work.tree / "half.txt").write_text("more")
    assert not (await work.inspect()).has_stash
    force(work, BRANCH, kept)
    evidence = (await work.prepare()).evidence
    assert (evidence.head, evidence.uncommitted, git(work.tree, "show", "stash:half.txt")) == (kept, [], "more")
    assert evidence.has_stash
    git(work.tree, "pack-refs", "--all")
    assert (await work.inspect()).has_stash
    git(work.tree, "stash", "drop")
    assert not (await work.inspect()).has_stash


async def test_a_released_secret_needs_a_new_release_once_its_branch_was_deleted(work):
    await work.prepare()
    work.checkout.released = commit(work.tree, {"key": TOKEN})
    await work.push()
    git(work.repo.origin, "branch", "-D", BRANCH)
    commit(work.tree, {"c.txt": "c"})
    assert (await work.push()).files == ["key"]


async def test_a_reviewers_commit_is_never_the_work(work):
    await work.prepare()
    built = commit(work.tree, {"b.txt": "b"})
    await work.vcs.begin_turn("R1", "shop", is_review=True)
    reviewers = commit(work.tree, {"b.txt": "broken"})
    git(work.tree, "pack-refs", "--all")
    assert (await work.inspect()).head == built
    assert (await work.prepare()).evidence.head == built
    assert (work.tree / "b.txt").read_text() == "b" and git(work.tree, "branch", "--contains", reviewers)

    await work.vcs.begin_turn("R1", "shop", is_review=True)
    commit(work.tree, {"notes.txt": "x"})
    await work.vcs.begin_turn("R1", "shop", is_review=False)
    fixed = commit(work.tree, {"c.txt": "c"})
    assert [each.sha for each in (await work.prepare()).evidence.commits] == [built, fixed]


async def test_peoples_commits_are_marked_also_after_the_next_push(work):
    await work.prepare()
    commit(work.tree, {"b.txt": "b"})
    await work.push()
    theirs = work.repo.push({"theirs.txt": "x"}, BRANCH)
    await work.prepare()
    commit(work.tree, {"c.txt": "c"})
    await work.push()
    assert [each.sha for each in (await work.inspect()).commits if each.by_person] == [theirs]


async def test_a_requirement_of_an_emptied_store_gets_neither_the_old_worktree_nor_its_branch(work, tmp_path):
    await work.prepare()
    commit(work.tree, {"old.txt": "x"})
    await work.push()
    (work.tree / "half.txt").write_text("half done")
    work.checkout = Checkout("shop", BRANCH, token="second")
    prepared = await work.prepare()
    assert (prepared.branch, prepared.evidence.commits, prepared.evidence.uncommitted) == (f"{BRANCH}-2", [], [])
    assert [file.read_text() for file in tmp_path.glob("data/kept/R1-*/shop/half.txt")] == ["half done"]


async def test_after_a_restore_the_branch_whose_draft_has_the_token_is_continued(work):
    async def is_own(draft):
        return (draft.branch, draft.token) == ("req/R1-other-words", "first")

    forge = SimpleNamespace(serves=lambda repo: True, is_own=is_own)
    work.host.adapters["forge"] = SimpleNamespace(forge=forge)
    work.repo.push({"stranger.txt": "x"}, BRANCH)
    work.repo.push({"ours.txt": "x"}, "req/R1-other-words")
    assert (await work.prepare()).evidence.files == ["ours.txt"]
    commit(work.tree, {"more.txt": "x"})
    assert (await work.push()).branch == "req/R1-other-words"


@pytest.mark.parametrize(
    ("theirs", "ours"), [("req", "req-R1-coupon"), (BRANCH, f"{BRANCH}-2"), (f"{BRANCH}/x", f"{BRANCH}-2")]
)
async def test_a_branch_that_appears_in_the_way_is_left_alone(work, theirs, ours):
    await work.prepare()
    made, tip = commit(work.tree, {"b.txt": "b"}), work.repo.push({"theirs.txt": "x"}, theirs)
    await work.inspect()
    assert [(await work.vcs.push("R1", work.checkout)).branch for _ in range(2)] == [ours, ours]
    assert (work.repo.branches()[ours], work.repo.branches()[theirs]) == (made, tip)
    assert git(work.tree, "branch", "--show-current") == ours


async def test_a_corrected_branch_pattern_takes_the_work_along(work):
    work.repo.require("echo $ref | grep -q /feature/", "Branch name '$ref' does not follow the pattern 'feature/.*'")
    await work.prepare()
    made = commit(work.tree, {"b.txt": "b"})
    with pytest.raises(Refused, match=r"`branch` in reqbot\.toml"):
        await work.push()
    await work.prepare(branch="feature/R1")
    await work.push()
    assert work.repo.branches()["feature/R1"] == made


@pytest.mark.parametrize("was_pushed", [False, True])
async def test_a_corrected_target_gets_the_work_without_the_old_targets_commits(work, was_pushed):
    work.repo.push({"develop.txt": "x"}, "develop")
    await work.prepare(target="develop")
    commit(work.tree, {"b.txt": "b"})
    await (work.push() if was_pushed else work.inspect())
    work.checkout.pushed = ""
    assert (await work.prepare(target="main")).evidence.files == ["b.txt"]
    assert work.repo.files((await work.push()).branch) == ["a.txt", "b.txt"]


async def test_a_renamed_default_branch_is_followed_but_a_target_from_the_summary_is_not_replaced(work):
    await work.prepare()
    commit(work.tree, {"b.txt": "b"})
    git(work.repo.origin, "branch", "-m", "main", "trunk")
    with pytest.raises(Refused, match="no branch main"):
        await work.prepare(target_is_named=True)
    assert (await work.push()).target == "trunk"
    assert (await work.prepare()).evidence.files == ["b.txt"]


async def test_a_corrected_identity_reaches_commits_that_exist_already(work):
    work.repo.require("git log -1 --format=%ae%ce $commit | grep -q corp.*corp", "Author's email is not allowed")
    await work.prepare()
    commit(work.tree, {"b.txt": "b"})
    with pytest.raises(Refused, match=r"`user\.email`"):
        await work.push()
    git(work.repo.clone, "config", "user.name", "林")
    git(work.repo.clone, "config", "user.email", "lin@corp.test")
    await work.push()
    assert remote_log(work, form="%an %ae %ce") == ["林 lin@corp.test lin@corp.test"]


async def test_a_message_rule_goes_to_a_worker_and_the_bots_own_merge_obeys_it(work):
    await work.prepare()
    work.repo.push({"news.txt": "x"})
    work.repo.require(FEAT, "Commit message does not follow the pattern '^feat: '")
    commit(work.tree, {"b.txt": "b"})
    refused = await work.push()
    assert (refused.outcome, refused.curable, "^feat: " in refused.reason) == ("refused", True, True)
    git(work.tree, "commit", "--amend", "-m", "feat: coupons")
    await work.push()
    await work.prepare(merge_target=True)
    assert (await work.push()).outcome == "pushed"
    assert remote_log(work) == ["feat: coupons"] * 2 and "news.txt" in work.repo.files(BRANCH)


@pytest.mark.parametrize("kind", ["ssh", "openpgp"])
async def test_signing_keeps_the_files_and_happens_once(work, kind, home, monkeypatch, tmp_path_factory):  # noqa: F811
    await work.prepare()
    commit(work.tree, {"b.txt": "b"}, "加优惠券")
    commit(work.tree, {"c.txt": "c"})
    key = str(home / "key") if kind == "ssh" else "bot@corp.test"
    monkeypatch.setenv("GNUPGHOME", str(tmp_path_factory.mktemp("gpg")))
    for name, value in {"gpg.format": kind, "user.signingkey": key, "commit.gpgSign": "yes"}.items():
        git(work.repo.clone, "config", name, value)
    try:
        with pytest.raises(Refused, match=r"`user\.signingkey`"):
            await work.push()
        make = ["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key]
        gpg = ["gpg", "--batch", "--passphrase=", "--quick-generate-key", key, "ed25519"]
        subprocess.run(make if kind == "ssh" else gpg, check=True, capture_output=True)
        unsigned = replace(work.checkout, evidence=replace(await work.inspect()))
        signed = (await work.push()).commit
        assert (await work.vcs.push("R1", unsigned)).commit == signed == work.repo.branches()[BRANCH]
        evidence = (await work.prepare()).evidence
        assert (evidence.head, evidence.tree, evidence.uncommitted) == (signed, unsigned.evidence.tree, [])
        commit(work.tree, {"d.txt": "d"})
        await work.push()
    finally:
        subprocess.run(["gpgconf", "--kill", "all"])
    commits = remote_log(work, form="%H")
    assert commits[1] == signed and remote_log(work)[-1] == "加优惠券"
    assert ["\ngpgsig " in git(work.repo.origin, "cat-file", "commit", each) for each in commits] == [True] * 3
    await work.vcs.remove("R1", work.checkout)
    assert not work.tree.exists()


async def test_a_remote_that_is_away_is_an_error_to_retry(work):
    await work.prepare()
    commit(work.tree, {"b.txt": "b"})
    work.repo.refuse_pushes("GitLab: Internal API unreachable")
    with pytest.raises(GitError, match="unreachable"):
        await work.push()


@pytest.mark.parametrize(
    ("words", "cured_by", "names"),
    [
        ("GitLab: Commit message does not follow the pattern 'timeout|e-mail'", "worker", ""),
        ("GitLab: Commit message must contain a DCO signoff", "worker", ""),
        ('GitLab: File "author.zip" is larger than the allowed size of 1 MiB. Use Git LFS', "worker", ""),
        ('GitLab: File name src/email/author.exe was prohibited by the pattern "exe$".', "worker", ""),
        ("error: GH001: Large files detected. You may want to try Git Large File Storage", "worker", ""),
        ("提交信息不符合规范", "worker", ""),
        ("GitLab: Committer's email 'a@b' does not follow the pattern '@corp'", "settings", "user.email"),
        ("GitLab: Author 'a@b' is not a member of team", "settings", "user.email"),
        ("GitLab: Commit must be signed with a GPG key", "settings", "commit.gpgsign"),
        ("- Commits must have verified signatures.", "settings", "commit.gpgsign"),
        ("GitLab: Branch name 'req/R1-timeout' does not follow the pattern 'feature/.*'", "settings", "`branch`"),
        ("GitLab: You are not allowed to push code to protected branches on this project.", "settings", "`branch`"),
        ("refusing to allow a Personal Access Token to create or update workflow", "settings", "token"),
        ("GitLab: 502 Bad Gateway", "time", ""),
        ("computer says no", "unknown", ""),
    ],
)
def test_a_refusal_is_sorted_by_who_can_cure_it(words, cured_by, names):
    status = b"!\tabc:refs/heads/req/R1-email\t[remote rejected] (pre-receive hook declined)\n"
    refusal = read_refusal(Finished("git", 1, status, f"remote: {words}    \nerror: failed to push".encode()))
    assert (refusal.cured_by, words in refusal.words, names in refusal.cure) == (cured_by, True, True)


@pytest.mark.parametrize(
    ("words", "cured_by"),
    [
        ("git@forge: Permission denied (publickey).", "settings"),
        ("fatal: unable to access 'https://forge/': The requested URL returned error: 403", "settings"),
        ("fatal: unable to access 'https://forge/': The requested URL returned error: 503", "time"),
        (
            "ssh: connect to host forge port 22: Connection refused\nmake sure you have the correct access rights",
            "time",
        ),
        ("remote: You can't push code to a read-only GitLab instance.\nfatal: returned error: 403", "time"),
        ("error: RPC failed; HTTP 413 curl 22", "worker"),
    ],
)
def test_a_push_that_never_got_to_the_rules(words, cured_by):
    assert read_refusal(Finished("git", 128, b"", words.encode())).cured_by == cured_by
