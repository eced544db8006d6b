"""Submodules and Git LFS, on real git and git-lfs."""

import base64
import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from adapters.git.origin import Origin
from bot.ports.errors import Refused
from bot.support import layout
from tests.adapters.test_git import BRANCH, Work, contents, home, needs_sandbox  # noqa: F401
from tests.fakes.repos import Repository, commit, git

TOKEN = "glpat-" + "aB3d" * 5
ATTRIBUTES = "*.png filter=lfs diff=lfs merge=lfs -text\n"
CONFINED = pytest.mark.parametrize("confined", [False, pytest.param(True, marks=needs_sandbox)])


def link(repo, path, other, url):
    """The colleague links the newest commit of another repository."""
    git(repo.colleague, "config", "-f", ".gitmodules", f"submodule.{path}.path", path)
    git(repo.colleague, "config", "-f", ".gitmodules", f"submodule.{path}.url", url)
    git(repo.colleague, "add", ".gitmodules")
    git(repo.colleague, "update-index", "--add", "--cacheinfo", f"160000,{other.branches()['main']},{path}")
    commit(repo.colleague)
    git(repo.colleague, "push", "-q", "origin", "HEAD:main")


def with_submodules(root, **more):
    work = Work(root, **more)
    lib, deep = Repository(root, "lib", {"version": "1"}), Repository(root / "far", "deep", {"deep.txt": "deep"})
    link(lib, "deep", deep, "../far/deep.git")
    link(work.repo, "third party/lib.js", lib, "../lib.git")
    return work, lib, work.tree / "third party/lib.js"


def pointer(content):
    id = hashlib.sha256(content).hexdigest()
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{id}\nsize {len(content)}\n"


def stored(origin, content):
    id = hashlib.sha256(content).hexdigest()
    return origin / "lfs/objects" / id[:2] / id[2:4] / id


def with_lfs(root, **more):
    work = Work(root, {".gitattributes": ATTRIBUTES, "old.png": pointer(b"OLD")}, **more)
    stored(work.repo.origin, b"OLD").parent.mkdir(parents=True)
    stored(work.repo.origin, b"OLD").write_bytes(b"OLD")
    return work


@CONFINED
async def test_nested_submodules_with_relative_addresses_are_in_every_checkout(tmp_path, confined):
    setup = ["git", "submodule", "update", "--init", "--recursive"]
    check = ["grep", "deep", "third party/lib.js/deep/deep.txt"]
    work, _, inner = with_submodules(tmp_path, sandbox=confined, setup=setup, check=check)
    await work.vcs.prepare_talk("R1", "shop")
    assert list(layout.talk_checkouts(work.host.settings, "R1").rglob("deep.txt"))
    assert (await work.prepare()).evidence.uncommitted == []
    assert (inner / "deep/deep.txt").read_text() == "deep"
    commit(work.tree, {"a.txt": "a"})
    assert (await work.push()).outcome == (await work.vcs.check("R1", work.checkout)).outcome.replace(
        "passed", "pushed"
    )
    await work.vcs.remove("R1", work.checkout)
    assert not work.tree.exists()


async def test_a_commit_inside_a_submodule_stops_the_push_until_its_remote_has_it(tmp_path):
    work, lib, inner = with_submodules(tmp_path, check=["grep", "2", "third party/lib.js/version"])
    await work.prepare()
    made = commit(inner, {"version": "2"})
    await work.vcs.remove("R1", work.checkout)
    git(work.tree, "commit", "-am", "Use version 2")
    with pytest.raises(Refused, match=r"submodule third party/lib\.js .* kept in"):
        await work.push()
    assert "its own remote does not have" in (await work.vcs.check("R1", work.checkout)).output
    await work.prepare()
    assert git(inner, "rev-parse", "HEAD") == made and BRANCH not in work.repo.branches()

    git(inner, "push", lib.origin, "HEAD:refs/heads/two")
    assert (await work.push()).outcome == "pushed"
    assert (await work.vcs.check("R1", work.checkout)).outcome == "passed"


async def test_a_merge_of_the_target_moves_the_submodule(tmp_path):
    work, lib, inner = with_submodules(tmp_path)
    await work.prepare()
    commit(work.tree, {"a.txt": "a"})
    lib.push({"version": "2"})
    link(work.repo, "third party/lib.js", lib, "../lib.git")
    assert (await work.prepare(merge_target=True)).evidence.uncommitted == []
    assert (inner / "version").read_text() == "2"


async def test_a_repository_that_was_committed_as_a_link_is_not_delivered(tmp_path):
    work = Work(tmp_path)
    await work.prepare()
    git(work.tree, "clone", Repository(tmp_path, "app").origin, "app")
    git(work.tree, "add", "app")
    commit(work.tree)
    with pytest.raises(Refused, match="submodule app"):
        await work.push()


async def test_addresses_come_only_from_the_target(tmp_path):
    work, _, _ = with_submodules(tmp_path, check=["grep", "1", "third party/lib.js/version"])
    await work.prepare()
    elsewhere = (work.tree / ".gitmodules").read_text().replace("../lib.git", "../nowhere.git")
    commit(work.tree, {".gitmodules": elsewhere, ".lfsconfig": f"[lfs]\nurl = file://{tmp_path}/nowhere\n"})
    assert (await work.push()).files == [".gitmodules", ".lfsconfig"]
    assert (await work.vcs.check("R1", work.checkout)).outcome == "passed"


async def test_a_submodule_that_cannot_be_fetched_names_its_cure(tmp_path):
    work, lib, _ = with_submodules(tmp_path)
    link(work.repo, "local", lib, str(lib.origin))
    await work.vcs.prepare_talk("R1", "shop")
    with pytest.raises(Refused, match=r"(?s)not allowed.*submodule\.local\.update none"):
        await work.prepare()
    git(work.repo.clone, "config", "submodule.local.update", "none")
    assert (await work.prepare()).evidence.uncommitted == []


@pytest.mark.parametrize(
    ("origin", "url", "resolved"),
    [
        ("git@forge:team/shop.git", "../lib.git", "git@forge:team/lib.git"),
        ("git@forge:team/shop.git", "../../other/lib", "git@forge:other/lib"),
        ("https://u:p@forge/team/shop/", "./lib", "https://u:p@forge/team/shop/lib"),
    ],
)
def test_a_relative_address_counts_from_the_origins(tmp_path, origin, url, resolved):
    assert Origin(tmp_path, [("remote.origin.url", origin)]).of_submodule(url).get("remote.origin.url") == resolved


@CONFINED
async def test_lfs_content_is_fetched_checked_and_pushed(tmp_path, confined):
    check = ["sh", "-c", 'test "$(cat old.png 图/new.png)" = OLDNEW']
    work = with_lfs(tmp_path, sandbox=confined, check=check)
    assert (await work.prepare()).evidence.uncommitted == []
    assert (work.tree / "old.png").read_bytes() == b"OLD"
    commit(work.tree, {"图/new.png": b"NEW", "empty.png": b"", "docs/pointer.txt": pointer(b"an example")})
    await work.inspect()
    assert (await work.vcs.check("R1", work.checkout)).outcome == "passed"
    assert (await work.push()).outcome == "pushed"
    assert stored(work.repo.origin, b"NEW").read_bytes() == b"NEW"
    await work.vcs.remove("R1", work.checkout)
    assert not work.tree.exists()
    await work.prepare()
    assert (work.tree / "图/new.png").read_bytes() == b"NEW"


async def test_the_targets_lfsconfig_says_where_content_goes(tmp_path):
    work, store = with_lfs(tmp_path), Repository(tmp_path, "store").origin
    shutil.move(work.repo.origin / "lfs", store)
    work.repo.push({".lfsconfig": f"[lfs]\nurl = {store.as_uri()}\n"})
    await work.prepare()
    commit(work.tree, {"new.png": b"NEW"})
    await work.push()
    assert stored(store, b"NEW").exists() and (work.tree / "old.png").read_bytes() == b"OLD"


async def test_the_guard_reads_lfs_content_and_a_pointer_to_nothing_stays_in(tmp_path):
    work = with_lfs(tmp_path)
    await work.prepare()
    commit(work.tree, {"key.png": TOKEN})
    assert (await work.push()).files == ["key.png"]
    assert not stored(work.repo.origin, TOKEN.encode()).exists()
    stored(work.tree / ".git", TOKEN.encode()).write_text(TOKEN[::-1])
    refused = await work.push()
    assert (refused.outcome, "key.png" in refused.reason) == ("refused", True)
    assert BRANCH not in work.repo.branches()


async def test_without_git_lfs_doctor_says_so_and_no_such_file_goes_out(tmp_path, monkeypatch):
    work = with_lfs(tmp_path)
    real = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, **more: None if name == "git-lfs" else real(name, **more))
    assert ["git-lfs" in each.cure for each in await work.vcs.examine() if not each.ok] == [True]
    await work.prepare()
    commit(work.tree, {"a.txt": "a"})
    assert (await work.push()).outcome == "pushed"
    commit(work.tree, {"new.png": b"NEW"})
    with pytest.raises(Refused, match=r"new\.png.*Install git-lfs"):
        await work.push()


@pytest.fixture
def lfs_server():
    """The batch API with basic transfers, behind a password. It takes files of up to ten bytes."""
    objects = {hashlib.sha256(b"OLD").hexdigest(): b"OLD"}

    class Handler(BaseHTTPRequestHandler):
        def answer(self, status, body=b""):
            self.send_response(status)
            self.send_header("Content-Type", "application/vnd.git-lfs+json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def body(self):
            return self.rfile.read(int(self.headers["Content-Length"]))

        def do_POST(self):
            batch = json.loads(self.body())
            if self.headers["Authorization"] != f"Basic {base64.b64encode(b'bot:hunter22').decode()}":
                return self.answer(401, b'{"message": "Log in"}')
            for each in batch["objects"]:
                if each["size"] > 10:
                    each["error"] = {"code": 422, "message": "Size must be less than or equal to 10"}
                elif batch["operation"] == "download" and each["oid"] not in objects:
                    each["error"] = {"code": 404, "message": "Object does not exist on the server"}
                else:
                    each["actions"] = {batch["operation"]: {"href": f"http://{self.headers['Host']}/{each['oid']}"}}
            return self.answer(200, json.dumps({"objects": batch["objects"]}).encode())

        def do_GET(self):
            self.answer(200, objects[self.path[1:]])

        def do_PUT(self):
            objects[self.path[1:]] = self.body()
            self.answer(200)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}", objects
        server.shutdown()


async def test_an_lfs_server_gets_the_clones_credentials_and_no_checkout_does(tmp_path, lfs_server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    address, objects = lfs_server
    work = with_lfs(tmp_path)
    work.repo.push({"lost.png": pointer(b"LOST")})
    git(work.repo.clone, "config", "lfs.url", f"http://{address}/lfs")
    git(work.repo.clone, "config", "credential.helper", "!echo username=bot; echo password=hunter22; :")
    assert any(each.warning and "lost.png" in each.text for each in await work.vcs.examine())
    await work.prepare()
    commit(work.tree, {"new.png": b"NEW"})
    assert (await work.push()).outcome == "pushed"
    assert ((work.tree / "old.png").read_bytes(), b"NEW" in objects.values()) == (b"OLD", True)
    commit(work.tree, {"large.png": b"more than ten bytes"})
    refused = await work.push()
    assert (refused.outcome, "less than or equal to 10" in refused.reason) == ("refused", True)
    await work.vcs.close()
    everything = b"".join(contents(tmp_path / "data").values())
    assert b"hunter22" not in everything and address.encode() not in everything
