"""A repository's `check`, and what `doctor` says of a repository."""

from pathlib import Path

import pytest

from adapters.git.check import fails_alike
from bot.support.programs import Finished
from tests.adapters.test_git import Work, contents, home, needs_sandbox  # noqa: F401
from tests.fakes.repos import commit, git

CHECK = ["sh", "-c", 'test -f ready && ! grep -r --include="*.txt" broken "$PWD" || { echo "took 0.$$s"; exit 1; }']


@pytest.mark.parametrize(
    ("on_target", "on_branch", "outcome"),
    [
        ("fine", "fine", "passed"),
        ("fine", "broken", "failed"),
        ("broken", "fine", "target_fails_too"),
        ("broken", "broken", "failed"),
    ],
)
async def test_only_a_failure_that_the_target_lacks_is_the_branchs(tmp_path, on_target, on_branch, outcome):
    work = Work(tmp_path, {"old.txt": on_target}, setup=["touch", "ready"], check=CHECK)
    await work.prepare()
    commit(work.tree, {"new.txt": on_branch})
    await work.inspect()
    result = await work.vcs.check("R1", work.checkout)
    assert (result.outcome, "broken" in result.output) == (outcome, outcome != "passed")
    await work.vcs.close()
    assert not list((tmp_path / "data/git/scratch").iterdir())


def pytest_output(folder, passed, failed, line, seconds):
    return (
        f"rootdir: {folder}\ncollected {passed + len(failed)} items\n\n"
        f"tests/test_cart.py {'.' * passed}{'F' * len(failed)}    [100%]\n"
        + "".join(f"tests/test_cart.py:{line}: AssertionError\nFAILED tests/test_cart.py::{name}\n" for name in failed)
        + f"{'=' * passed} \x1b[31m{len(failed)} failed\x1b[0m, {passed} passed in {seconds}s ====="
    )


@pytest.mark.parametrize(
    ("ours", "theirs", "alike"),
    [
        (pytest_output("/a", 9, ["test_tax"], 40, 1.5), pytest_output("/b", 4, ["test_tax"], 31, 0.25), True),
        (pytest_output("/a", 4, ["test_tax", "test_new"], 31, 1), pytest_output("/b", 4, ["test_tax"], 31, 1), False),
        (pytest_output("/a", 4, ["test_new"], 31, 1), pytest_output("/b", 4, ["test_tax"], 31, 1), False),
        ("ok  \tshop/new\t0.2s\n--- FAIL: TestTax (0.31s)", "--- FAIL: TestTax (0.02s)", True),
        ("2027-01-01T10:00:09Z no database at 0x7f0011aa", "2027-01-01T10:01:33Z no database at 0x7f00ffbb", True),
        ("✓ adds (3 ms)\nTests: 1 failed, 5 passed, 6 total", "Tests: 1 failed, 4 passed, 5 total", True),
        ("a.py:1:1: unused import\na.py:9:1: unused import", "a.py:1:1: unused import", False),
        ("expected 3, got 4", "expected 3, got 5", False),
    ],
)
def test_times_paths_and_passing_tests_make_no_difference(ours, theirs, alike):
    failures = [Finished("check", 1, text.encode(), b"") for text in (ours, theirs)]
    assert fails_alike(failures[0], Path("/a"), failures[1], Path("/b")) is alike


@needs_sandbox
async def test_doctor_try_outs_in_the_sandbox_and_changes_nothing(tmp_path):
    blind = f"test -f .env && test ! -e {tmp_path}/shop/.git/config && touch ready"
    work = Work(tmp_path, sandbox=True, copy=[".env"], setup=["sh", "-c", blind], check=CHECK)
    (work.repo.clone / ".env").write_text("A=1")
    before = contents(tmp_path)
    findings = await work.vcs.examine()
    assert [finding.ok for finding in findings] == [True] * 6
    assert contents(tmp_path) == before
    assert not (tmp_path / "data").exists()


async def test_doctor_names_what_is_wrong(tmp_path):
    work = Work(tmp_path, {"old.txt": "broken"}, copy=["old.txt"], setup=["touch", "ready"], check=CHECK)
    git(work.repo.clone, "config", "remote.origin.receivepack", "echo read-only key >&2; false")
    _, push, _, copy, _, check = await work.vcs.examine()
    assert (push.ok, "read-only key" in push.text, "git push" in push.cure) == (False, True, True)
    assert (copy.warning, "git tracks" in copy.text) == (True, True)
    assert (check.ok, "old.txt:broken" in check.text) == (False, True)

    (work.repo.clone / "old.txt").unlink()
    assert "has no old.txt" in (await work.vcs.examine())[-1].text
    git(work.repo.clone, "remote", "set-url", "origin", tmp_path / "moved.git")
    [unreachable] = await work.vcs.examine()
    assert (unreachable.ok, "git fetch" in unreachable.cure) == (False, True)
