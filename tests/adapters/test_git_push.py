"""The push, its guard, and the way to the remote."""

import base64
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from adapters.git.commands import GitError
from bot.ports.errors import Refused
from bot.support import secrets
from tests.adapters.test_git import BRANCH, Work, contents, home, needs_sandbox  # noqa: F401
from tests.fakes.host import FakeHost
from tests.fakes.repos import commit, git

ENV = "DEBUG=1\nPAY_SECRET=correct-horse-battery\n"
TOKEN = "glpat-" + "aB3d" * 5
PRIVATE_KEY = "-----BEGIN RSA " + "PRIVATE KEY-----\n" + "QUJD" * 16 + "\n"
OWN = "the-bots-own-password"
CI = "include:\n  - local: /pipelines/build.yml\n"


@pytest.fixture
async def work(tmp_path, monkeypatch):
    monkeypatch.setattr(secrets, "_masked", [])
    monkeypatch.setattr(secrets, "_own", set())
    secrets.hide(OWN)
    made = Work(tmp_path, {".gitlab-ci.yml": CI, "tests/key.pem": PRIVATE_KEY}, copy=[".env"], target="main")
    (made.repo.clone / ".env").write_text(ENV)
    await made.prepare()
    return made


async def test_the_guard_names_each_file_that_must_not_leave_and_no_other(work):
    guarded = {
        "own.txt": f"password = {OWN}",
        "图 片.bin": b"\0\xff" + TOKEN.encode(),
        "id_rsa": PRIVATE_KEY,
        ".env": "changed",
        "saved.env": ENV.replace("\n", "\r\n"),
        "pay.py": "SECRET = 'correct-horse-battery'",
        ".gitlab-ci.yml": None,
        ".github/workflows/test.yml": "on: push",
        "pipelines/build.yml": "build: {}",
    }
    harmless = {
        "tests/key.pem": f"# only for tests\n{PRIVATE_KEY}",
        "README.md": "Set DEBUG=1 and a token such as glpat-" + "x" * 20 + ", or AKIAIOSFODNN7EXAMPLE",
        "compose.yml": "services: {}",
        "empty": "",
    }
    commit(work.tree, guarded | harmless, "Fix the prefix #12 and close the dialog")
    pushed = await work.push()
    assert (pushed.outcome, sorted(pushed.files)) == ("guarded", sorted(guarded))
    assert BRANCH not in work.repo.branches()
    assert subprocess.run(["git", "-C", work.mirror, "cat-file", "-e", work.checkout.head]).returncode


async def test_a_secret_stays_guarded_when_a_later_commit_deletes_it_but_a_ci_change_can_be_undone(work):
    commit(work.tree, {"a.txt": TOKEN, ".gitlab-ci.yml": "other: job"})
    commit(work.tree, {"a.txt": None, ".gitlab-ci.yml": CI})
    assert (await work.push()).files == ["a.txt"]


async def test_a_release_covers_that_commit_and_nothing_after_it(work):
    work.checkout.released = commit(work.tree, {"a.txt": TOKEN, ".gitlab-ci.yml": "one: job"})
    assert (await work.push()).outcome == "pushed"
    commit(work.tree, {"b.txt": "b"})
    assert (await work.push()).outcome == "pushed"
    commit(work.tree, {".gitlab-ci.yml": "two: job"})
    assert (await work.push()).files == [".gitlab-ci.yml"]


async def test_a_history_that_was_rewritten_without_the_secret_goes_out(work):
    work.checkout.released = commit(work.tree, {"a.txt": TOKEN})
    git(work.tree, "reset", "--hard", "HEAD~")
    commit(work.tree, {"a.txt": "clean", "Jenkinsfile": "x"})
    assert (await work.push()).files == ["Jenkinsfile"]
    commit(work.tree, {"Jenkinsfile": None})
    assert (await work.push()).outcome == "pushed"


async def test_a_merge_answers_only_for_what_it_adds_itself(work):
    commit(work.tree, {"a.txt": "a"})
    work.repo.push({".gitlab-ci.yml": "new: job", "theirs.txt": TOKEN}, message="Closes #4")
    await work.prepare(merge_target=True)
    (work.tree / "slipped in.txt").write_text(PRIVATE_KEY)
    git(work.tree, "add", "--all")
    git(work.tree, "commit", "--amend", "--no-edit")
    assert (await work.push()).files == ["slipped in.txt"]


async def test_a_commit_message_that_closes_an_issue_or_holds_a_secret_is_named(work):
    closing = ["Closes #12", "fixed: team/shop#3", "Implementing issue https://gitlab.example.com/a/b/-/issues/7"]
    named = [
        f"commit {commit(work.tree, message=f'Add coupons{chr(10) * 2}{words}')[:7]}: {words}" for words in closing
    ]
    named.append(f"commit {commit(work.tree, message=f'Use {OWN}')[:7]}: [secret]")
    commit(work.tree, message="Related to #12")
    assert (await work.push()).files == named


async def test_large_commits_are_read_in_parts_and_a_file_too_large_to_read_is_named(work, monkeypatch):
    monkeypatch.setattr("adapters.git.commands.MAX_OUTPUT_BYTES", 5000)
    commit(work.tree, {"a": "a" * 3000, "b": "b " * 1500 + TOKEN, "c": "c" * 3000, "huge": "h" * 6000})
    assert (await work.push()).files == ["b", "huge"]


async def test_exactly_the_reviewed_commit_is_pushed(work, home):  # noqa: F811
    (home / ".gitconfig").write_text("[push]\nfollowTags = true\npushOption = merge_request.auto_merge\n")
    with pytest.raises(Refused, match="no commit"):
        await work.vcs.push("R1", work.checkout)
    reviewed = commit(work.tree, {"a.txt": "a"})
    git(work.tree, "tag", "-m", "v1", "v1")
    await work.inspect()
    commit(work.tree, {"later.txt": "x"})
    assert (await work.vcs.push("R1", work.checkout)).outcome == "pushed"
    assert work.repo.branches()[BRANCH] == reviewed
    assert git(work.repo.origin, "tag") == ""


async def test_a_refused_push_says_why_and_works_later(work):
    commit(work.tree, {"a.txt": "a"})
    work.repo.refuse_pushes("frozen for the release")
    refused = await work.push()
    assert (refused.outcome, refused.curable, "frozen for the release" in refused.reason) == ("refused", False, True)
    work.repo.accept_pushes()
    assert (await work.push()).outcome == "pushed"


@needs_sandbox
async def test_a_worktrees_own_git_settings_act_only_inside_the_sandbox(tmp_path):
    work = Work(tmp_path, {"a.txt": "a"}, sandbox=True)
    await work.prepare()
    commit(work.tree, {".gitattributes": "*.txt filter=format", "b.txt": "b"})
    inside, outside = work.tree.parent / "ran", tmp_path / "data/ran"
    git(work.tree, "config", "filter.format.clean", f"touch {inside} {outside}; cat")
    (work.tree / "a.txt").write_text("A")
    assert (await work.push()).outcome == "pushed"
    assert (inside.exists(), outside.exists()) == (True, False)


async def test_without_a_sandbox_git_still_serves_agents_that_have_the_users_rights(tmp_path, monkeypatch):
    monkeypatch.setattr("bot.support.sandbox.unavailable", lambda: "bubblewrap is not installed")
    work = Work(tmp_path, sandbox=True, check=["true"])
    await work.prepare()
    commit(work.tree, {"a.txt": "a"})
    assert (await work.push()).outcome == "pushed"
    with pytest.raises(Refused, match="sandbox = false"):
        await work.vcs.check("R1", work.checkout)

    preset = {"builder": {"runtime": "command", "provider": "claude"}}
    work.host.settings = FakeHost(tmp_path / "data", repos=[work.repo.settings()], agents=preset).settings
    with pytest.raises(Refused, match="sandbox = false"):
        await work.inspect()


async def test_the_clones_ssh_command_rewriting_and_push_url_are_used(tmp_path):
    work = Work(tmp_path)
    git(tmp_path, "clone", "--bare", work.repo.origin, "pushed.git")
    (work.repo.clone / "local-ssh").write_text('cd .. && eval "$2"')
    for key, value in {
        "core.sshCommand": "sh ./local-ssh",
        "ssh.variant": "simple",
        "url.forge.invalid:.insteadOf": "short:",
        "remote.origin.url": "short:shop.git",
        "remote.origin.pushurl": "short:pushed.git",
    }.items():
        git(work.repo.clone, "config", key, value)
    await work.prepare()
    made = commit(work.tree)
    await work.push()
    assert git(tmp_path / "pushed.git", "rev-parse", BRANCH) == made
    assert BRANCH not in work.repo.branches()


@pytest.fixture
def http_origin(tmp_path):
    """git's own server, behind a password."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.headers.get_all("Authorization") != [f"Basic {base64.b64encode(b'bot:hunter22').decode()}"]:
                self.wfile.write(b"HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Basic\r\n\r\n")
                return
            path, _, query = self.path.partition("?")
            env = {"GIT_PROJECT_ROOT": str(tmp_path), "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "bot"}
            env |= {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command}
            env |= {"CONTENT_TYPE": self.headers.get("Content-Type", ""), "PATH": os.environ["PATH"]}
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = subprocess.run(["git", "http-backend"], env=env, input=body, capture_output=True)
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer.stdout)

        def do_POST(self):
            self.do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}/shop.git"
        server.shutdown()


@pytest.mark.parametrize("kept_in", ["url", "helper", "global header", "conditional include"])
async def test_a_credential_is_used_and_never_stored(tmp_path, home, http_origin, kept_in, monkeypatch):  # noqa: F811
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    work = Work(tmp_path, target="main")
    git(work.repo.clone, "remote", "set-url", "origin", f"http://bot:wrong-one@{http_origin}")
    with pytest.raises(GitError, match="Authentication failed") as raised:
        await work.prepare()
    assert "wrong-one" not in str(raised.value)

    git(work.repo.clone, "remote", "set-url", "origin", f"http://{'bot:hunter22@' * (kept_in == 'url')}{http_origin}")
    header = f"[http]\nextraHeader = Authorization: Basic {base64.b64encode(b'bot:hunter22').decode()}\n"
    if kept_in == "helper":
        git(work.repo.clone, "config", "credential.helper", "!echo username=bot; echo password=hunter22; :")
    elif kept_in == "global header":
        (home / ".gitconfig").write_text(header)
    elif kept_in == "conditional include":
        (home / "work").write_text(header)
        (home / ".gitconfig").write_text(f'[includeIf "gitdir:{work.repo.clone}/"]\npath = work\n')
    await work.prepare()
    made = commit(work.tree, {"a.txt": "a"})
    await work.push()
    assert work.repo.branches()[BRANCH] == made
    stored = b"".join(contents(tmp_path / "data").values())
    assert [each for each in (b"hunter22", b"Basic", http_origin.encode()) if each in stored] == []
