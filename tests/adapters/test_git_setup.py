"""Clean checkouts: `copy` files, reuse of `setup`, and preparing ahead."""

import asyncio
import shutil

import pytest

from adapters.git.copy_files import secret_values
from bot.model.checkouts import Checkout
from bot.ports.errors import Refused
from bot.support import secrets
from tests.adapters.test_git import Work, home, needs_sandbox  # noqa: F401
from tests.fakes.repos import commit, git
from tests.process.harness import until


def installing(root, script="mkdir -p deps; cp lock deps/", **more):
    """Its `setup` notes whether it ran from nothing."""
    noted = f"(test -d deps && echo again || echo nothing) >> {root}/runs; {script}"
    return Work(root, {"lock": "1", ".gitignore": "deps"}, setup=["sh", "-ec", noted], **more)


def runs(root):
    return (root / "runs").read_text().split()


async def check(work):
    await work.inspect()
    return await work.vcs.check("R1", work.checkout)


async def test_a_file_that_was_never_committed_does_not_make_the_check_pass(tmp_path):
    work = Work(tmp_path, check=["sh", "-c", "test ! -e app.py || test -e formats.py"])
    await work.prepare()
    commit(work.tree, {"app.py": "import formats"})
    (work.tree / "formats.py").touch()
    assert (await check(work)).outcome == "failed"


async def test_setup_runs_from_nothing_once_and_again_on_each_commit(tmp_path):
    work = installing(tmp_path, check=["sh", "-c", "echo lock $(cat deps/lock); grep -q 1 deps/lock"])
    await work.prepare()
    (work.tree / "deps/lock").write_text("an agent's")
    commit(work.tree, {"lock": "2"})
    result = await check(work)
    assert (result.outcome, result.output) == ("failed", "lock 2")
    await work.vcs.prepare("R2", Checkout("shop", "req/R2"))
    assert (work.tree.parents[1] / "R2/shop/deps/lock").read_text() == "1"
    assert runs(tmp_path) == ["nothing", "again"]

    work.repo.push({"lock": "3"})
    await work.vcs.prepare("R2", Checkout("shop", "req/R2"))
    assert (work.tree.parents[1] / "R2/shop/deps/lock").read_text() == "3"
    assert runs(tmp_path)[2:] == ["nothing"]


async def test_a_reused_setup_points_at_its_own_checkout(tmp_path):
    script = 'mkdir deps; echo "$PWD/lock" > deps/app.pth; ln -s "$PWD/lock" deps/link; git config core.hooksPath deps'
    work = installing(tmp_path, script)
    await work.prepare()
    async with work.vcs.clean_checkout("R1", work.checkout, "target") as path:
        assert (path / "deps/app.pth").read_text().strip() == str((path / "deps/link").readlink()) == f"{path}/lock"
        assert git(path, "config", "core.hooksPath") == "deps"
    assert runs(tmp_path) == ["nothing"]


@pytest.mark.parametrize(
    ("script", "expected"),
    [("mkdir deps; touch deps/a", ["again", "nothing"]), ('mkdir deps; printf "\\0$PWD" > deps/a.so', ["nothing"])],
)
async def test_a_setup_that_cannot_be_reused_runs_from_nothing(tmp_path, script, expected):
    work = installing(tmp_path, script, check=["true"])
    await work.prepare()
    commit(work.tree, {"a.txt": "a"})
    assert (await check(work)).outcome == "passed"
    assert runs(tmp_path)[1:] == expected


async def test_a_commit_that_breaks_setup_fails_its_check_but_a_broken_machine_is_a_problem(tmp_path):
    work = installing(tmp_path, f"mkdir -p deps; cp lock deps/; test ! -e {tmp_path}/offline", check=["true"])
    await work.prepare()
    commit(work.tree, {"lock": None})
    result = await check(work)
    assert (result.outcome, "`setup`" in result.output) == ("failed", True)
    (tmp_path / "offline").touch()
    with pytest.raises(Refused, match="`setup`"):
        await check(work)


async def test_a_worktree_that_was_prepared_early_serves_the_yes_under_its_final_name(tmp_path):
    work = installing(tmp_path, "true")
    work.vcs.prepare_early("R1", work.checkout)
    await asyncio.sleep(0)
    assert (await work.prepare(branch="req/R1-final")).branch == git(work.tree, "branch", "--show-current")
    assert runs(tmp_path) == ["nothing"]


async def test_cancelling_ends_an_early_setup_and_leaves_nothing(tmp_path):
    work = installing(tmp_path, "touch half; sleep 600")
    work.vcs.prepare_early("R1", work.checkout)
    async with asyncio.timeout(60):
        while not (work.tree / "half").exists():
            await asyncio.sleep(0.02)
    await work.vcs.remove("R1", work.checkout)
    await work.vcs.close()
    assert list(tmp_path.glob("data/**/R1")) + list(tmp_path.glob("data/git/scratch/*")) == []


async def test_a_check_that_outlasts_its_requirement_leaves_nothing(tmp_path):
    work = Work(tmp_path, check=["sh", "-c", f"cd {tmp_path}; touch began; until test -e go; do sleep 0.02; done"])
    await work.prepare()
    checking = asyncio.create_task(check(work))
    await until((tmp_path / "began").exists)
    await work.vcs.remove("R1", work.checkout)
    (tmp_path / "go").touch()
    await checking
    await work.vcs.close()
    assert list(tmp_path.glob("data/**/R1")) == []


@pytest.mark.parametrize("has_moved", [False, True])
async def test_a_spare_checkout_is_brought_up_to_date(tmp_path, monkeypatch, has_moved):
    monkeypatch.setattr("adapters.git.spares._LARGE_INDEX_BYTES", 0)
    monkeypatch.setattr("adapters.git.spares._MIN_FREE_BYTES", 0)
    work = Work(tmp_path, {"old.txt": "x"}, check=["test", "-e", "built.txt"])
    await work.vcs.prepare_talk("R1", "shop")
    if has_moved:
        work.repo.push({"old.txt": None, "new.txt": "x"})
    await work.prepare()
    evidence = await work.inspect()
    assert (evidence.head, evidence.commits, evidence.uncommitted) == (work.repo.branches()["main"], [], [])
    assert {file.name for file in work.tree.iterdir()} == {".git", "new.txt" if has_moved else "old.txt"}
    commit(work.tree, {"built.txt": "x"})
    assert (await check(work)).outcome == "passed"
    await work.vcs.close()


@pytest.mark.parametrize("head", ["", "1" * 40])
async def test_a_commit_that_the_worktree_lacks_neither_passes_its_check_nor_is_pushed(tmp_path, head):
    work = Work(tmp_path, check=["true"])
    await work.prepare()
    (await work.inspect()).head = head
    result = await work.vcs.check("R1", work.checkout)
    assert (result.outcome, "no longer has this commit" in result.output) == ("failed", True)
    if head:
        assert (await work.vcs.push("R1", work.checkout)).outcome == "diverged"


@pytest.mark.parametrize("deleted", ["", ".git"])
async def test_a_deleted_worktree_is_made_again_before_the_next_turn(tmp_path, deleted):
    work = Work(tmp_path)
    await work.prepare()
    pushed = commit(work.tree, {"a.txt": "a"})
    await work.push()
    shutil.rmtree(work.tree / deleted)
    assert (await work.vcs.push("R1", work.checkout)).outcome == "diverged"
    await work.vcs.begin_turn("R1", "shop", is_review=False)
    assert (await work.inspect()).head == pushed
    assert len(list(tmp_path.glob("data/kept/*/shop/a.txt"))) == bool(deleted)


async def test_what_check_leaves_in_the_worktree_does_not_keep_it(tmp_path):
    work = Work(tmp_path, check=["touch", "coverage.xml"])
    await work.prepare()
    commit(work.tree, {"a.txt": "a"})
    (work.tree / "coverage.xml").touch()
    await check(work)
    await work.push()
    await work.vcs.remove("R1", work.checkout)
    assert not work.tree.exists()


async def test_links_in_a_copied_folder_lead_to_the_checkouts_own_files(tmp_path):
    work = Work(tmp_path, copy=["deps"])
    (deps := work.repo.clone / "deps/store/pad").mkdir(parents=True)
    (deps / "index.js").write_text("pad")
    (work.repo.clone / "deps/relative").symlink_to("store/pad")
    (work.repo.clone / "deps/absolute").symlink_to(deps)
    (work.repo.clone / "deps/loop").symlink_to(".")
    (work.repo.clone / "untracked.ini").write_text("settings")
    (work.repo.clone / "deps/local.ini").symlink_to("../untracked.ini")
    await work.prepare()
    assert (work.tree / "deps/local.ini").read_text() == "settings"
    assert {(work.tree / "deps" / name).resolve() for name in ("relative", "absolute")} == {
        work.tree / "deps/store/pad"
    }


async def test_a_copied_secret_is_masked_in_what_check_prints_and_from_then_on(tmp_path, monkeypatch):
    monkeypatch.setattr(secrets, "_masked", [])
    work = Work(tmp_path, copy=[".env"], check=["sh", "-c", "cut -d= -f2 .env; false"])
    (work.repo.clone / ".env").write_bytes(b"\xef\xbb\xbfDB_PASSWORD=hunter22\r\nMODE=development\r\n")
    await work.prepare()
    commit(work.tree)
    assert (await check(work)).output.split() == ["[secret]", "development"]
    assert secrets.mask("it was hunter22") == "it was [secret]"


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ('export API_KEY="two words here" # ours\nPORT=3000\nHOST=db.internal.example.com', {"two words here"}),
        ("DATABASE_URL=postgres://app:s3cr!t@db/app\nDB_PASSWORD=postgres\nKEY=${OTHER}", {"s3cr!t"}),
        ("STRIPE=rk_51Hh3kLm9QzXw2Vb7Tn4\nNAME=my_application_2024", {"rk_51Hh3kLm9QzXw2Vb7Tn4"}),
        ('{"db":{"password":"p@ss,word"},"name":"shop"}', {"p@ss,word"}),
        ("db:\n  secret_key_base: abc-def-ghi\n<password>pa55word</password>", {"abc-def-ghi", "pa55word"}),
        ("0123456789abcdef0123456789abcdef\n", {"0123456789abcdef0123456789abcdef"}),
    ],
)
def test_which_values_of_a_copied_file_are_secret(content, values):
    assert secret_values(content.encode()) == values


async def test_a_file_of_the_target_is_read_in_any_letter_case(tmp_path):
    work = Work(tmp_path, {"docs/Default.md": "\ufeff## 风险"})
    assert await work.vcs.read_file("shop", "main", ["none.md", "docs/default.md"]) == "## 风险"
    assert await work.vcs.read_file("shop", "main", ["docs"]) == ""
    (work.repo.colleague / "link.md").symlink_to("docs/Default.md")
    git(work.repo.colleague, "add", "link.md")
    work.repo.push({"a.md": "first by name", "z.md": "asked for first"})
    await work.vcs.branches("shop")
    assert await work.vcs.read_file("shop", "main", ["link.md", "z.md", "a.md"]) == "asked for first"
