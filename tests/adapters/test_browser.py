import asyncio
import json
import os
import subprocess
import sys
import tempfile
import uuid
from contextlib import asynccontextmanager

import psutil
import pytest
from PIL import Image, PngImagePlugin

from adapters.browser import installation
from adapters.browser.adapter import BrowserAdapter
from adapters.browser.launching import confined_job
from bot.model.checkouts import Checkout
from bot.model.pictures import PictureFile
from bot.model.walkthroughs import Walkthrough
from bot.ports.errors import Refused
from bot.support import layout, programs, sandbox, secrets
from tests.adapters.browser_rig import NEW, OLD, PAGE, PYTHON, SERVER, Rig, block, needs_browser, page
from tests.fakes.host import until

pytestmark = needs_browser
HOME, EXPORT, HEADING = {"goto": "/"}, {"role": "button", "name": "导出"}, {"role": "heading", "name": "对账单"}
SEES_EXPORT = [HOME, {"expect": EXPORT}, {"picture": EXPORT, "caption": "对账单页"}]
either_way = pytest.mark.parametrize("confined", [True, False], ids=["sandbox", "no sandbox"])


def verdicts(replays):
    return [(each.verdict, each.before, each.reason) for each in replays]


def running(word):
    return [each for each in psutil.process_iter(["cmdline"]) if word in (each.info["cmdline"] or [])]


@asynccontextmanager
async def service():
    """A loopback port of this machine, with the first line of each request that reached it."""
    requests = []

    async def answer(reader, writer):
        requests.append((await reader.readline()).decode().strip())
        writer.write(b"HTTP/1.0 200 OK\r\n\r\nfrom the service")
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1], requests


async def test_each_criterion_gets_a_verdict_and_a_picture_of_before_and_after(tmp_path):
    rig = Rig(tmp_path)
    rig.write(
        "index.html", page(block("button", NEW, "导出") + '<link rel="stylesheet" href="/gone.css?k=1">'), "commit"
    )
    new, old, wrong = replays = await rig.verify(
        SEES_EXPORT, [{"expect": HEADING}], [HOME, {"click": {"role": "link", "name": "导出"}}, {"expect": HEADING}]
    )
    assert verdicts(replays) == [("passed", "failed", ""), ("passed", "passed", ""), ("failed", "failed", "")]
    [picture] = new.pictures
    assert (picture.kind, picture.caption) == ("before_after", "对账单页（之前和之后）")
    assert {PAGE, OLD, NEW} <= await rig.colours(picture)
    assert (await rig.image(picture)).size == (picture.width, picture.height) and picture.width == 960
    assert new.failed_requests == ["GET /gone.css: HTTP 404"]
    assert [each.kind for each in (*old.pictures, *wrong.pictures)] == ["before_after", "failure"]
    assert (wrong.failure.step, wrong.failure.path) == (2, "/") and 'button "导出"' in wrong.failure.snapshot


async def test_each_walkthrough_starts_logged_in_and_on_fresh_data(tmp_path):
    seed = [*PYTHON, "-c", "open('/tmp/count', 'w').write('0')"]
    login = [{"goto": "/login.html"}, {"fill": {"label": "Name"}, "value": "mei"}, {"press": "Enter"}]
    rig = Rig(tmp_path, {"seed": seed, "login": login, "viewport": "phone"})
    rig.write(
        "login.html", page('<form onsubmit="document.cookie = n.value"><label>Name <input id="n"></label></form>')
    )
    counting = """
import http.server, os
class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path != "/add":
            return super().do_GET()
        count = int(open("/tmp/count").read()) + 1
        open("/tmp/count", "w").write(str(count))
        self.wfile.write(f"HTTP/1.0 200 OK\\r\\n\\r\\n{self.headers['Cookie']} has {count}".encode())
http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
    rig.write("app.py", counting)
    steps = [{"goto": "/add"}, {"expect": {"text": "mei has 1"}}, {"picture": None}]
    replays = await rig.verify(steps, steps)
    assert verdicts(replays) == [("passed", "passed", "")] * 2
    assert replays[0].pictures[0].height < 1.8 * replays[0].pictures[0].width


@pytest.mark.parametrize(
    ("file", "sides", "verdict"),
    [
        ("app.py", ("commit",), ("failed", "failed", "")),
        ("app.py", ("commit", "target"), ("not_checked", "not_checked", "no_start")),
        ("app.py", ("target",), ("passed", "not_checked", "")),
        ("setup-fails", ("commit",), ("failed", "not_checked", "")),
        ("setup-fails", ("commit", "target"), ("not_checked", "not_checked", "no_start")),
    ],
)
async def test_an_app_that_does_not_start_fails_only_if_the_commit_broke_it(file, sides, verdict, tmp_path):
    rig = Rig(tmp_path)
    rig.write(file, "raise SystemExit('no such package')", *sides)
    [replay] = await rig.verify(SEES_EXPORT)
    assert verdicts([replay]) == [verdict]
    assert "commit" not in sides or "no such package" in replay.failure.error + replay.failure.output


@either_way
async def test_an_app_that_forks_and_never_listens_or_floods_is_ended_whole(confined, tmp_path):
    rig, word = Rig(tmp_path, {"start_timeout": "2s"}, sandbox=confined), uuid.uuid4().hex
    sleeper = [*PYTHON, "-c", "import time; time.sleep(99)", word]
    detached = f"import subprocess; subprocess.Popen({sleeper}, start_new_session=True)"
    rig.write("app.py", f"{detached}\nimport time; time.sleep(99)", "commit")
    rig.write("app.py", f"{detached}\nwhile True: print('x' * 9999)", "target")
    replays = await rig.verify(SEES_EXPORT, SEES_EXPORT)
    assert verdicts(replays) == [("not_checked", "not_checked", "no_start")] * 2
    assert "within 2 s" in replays[1].failure.error
    assert not running(word)


@either_way
async def test_cancelling_leaves_no_process(confined, tmp_path):
    word = uuid.uuid4().hex
    rig = Rig(tmp_path, {"command": [*PYTHON, "-c", "import time; time.sleep(99)", word]}, sandbox=confined)
    verifying = asyncio.create_task(rig.verify(SEES_EXPORT))
    await until(lambda: running(word), 60)
    started = psutil.Process().children(recursive=True)
    verifying.cancel()
    await asyncio.gather(verifying, return_exceptions=True)
    await until(lambda: not any(each.is_running() and each.status() != "zombie" for each in started), 30)


async def test_a_start_deletes_the_temporary_folder_of_a_killed_bot_and_no_other_bots(tmp_path, monkeypatch):
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    (tmp_path / "killed").mkdir(), (tmp_path / "other").mkdir()
    killed, other = Rig(tmp_path / "killed"), Rig(tmp_path / "other")
    async with confined_job(other.host, None, None, None) as others, confined_job(killed.host, None, None, None):
        assert len(list(temporary.iterdir())) == 2
        await BrowserAdapter(killed.host).start()
        assert list(map(str, temporary.iterdir())) == [others.folder]


@either_way
async def test_the_browser_reaches_only_the_app(confined, tmp_path):
    async with service() as (port, requests):
        rig, other = Rig(tmp_path, sandbox=confined), f"127.0.0.1:{port}"
        script = f'<script>fetch("http://localhost:{port}/f"); new WebSocket("ws://{other}/w")</script>'
        rig.write("index.html", page(f'<img src="http://{other}/i">{script}<a href="http://{other}/a">out</a>'))
        stays, leaves = await rig.verify(
            [{"expect": HEADING}], [{"click": {"text": "out"}}, {"expect": {"text": "service"}}]
        )
    assert (stays.verdict, leaves.verdict, requests) == ("passed", "failed", [])
    assert f"GET http://{other}/i: refused, since it is outside the app" in stays.failed_requests


async def test_the_app_reaches_only_its_host_ports_and_writes_only_its_checkout(tmp_path):
    async with service() as (allowed, reached), service() as (other, not_reached):
        rig = Rig(tmp_path, {"host_ports": [allowed]})
        (tmp_path / "data").mkdir()
        (tmp_path / "data/reqbot.db").write_text("the store")
        probe = f"""
import glob, os, socket
def ask(port):
    try:
        with socket.create_connection(("127.0.0.1", port)) as line:
            line.sendall(b"hello\\n")
            return line.makefile().read().split()[-1]
    except OSError:
        return "nothing"
files = os.path.exists({str(tmp_path / "data/reqbot.db")!r}), bool(glob.glob("/tmp/reqbot-*/browser*"))
open("index.html", "w").write(f"{{ask({allowed})}} {{ask({other})}} {{any(files)}}")
"""
        rig.write("app.py", probe + SERVER)
        [replay] = await rig.verify([{"expect": {"text": "service nothing False"}}])
    assert (replay.verdict, reached, not_reached) == ("passed", ["hello"] * 2, [])


async def test_a_page_that_shows_a_secret_gives_no_picture(tmp_path):
    rig = Rig(tmp_path)
    secrets.hide("shown-on-the-page")
    rig.write("field.html", page('<input value="shown-on-the-page">'), "commit")
    rig.write("frame.html", page('<iframe src="/field.html"></iframe>'), "commit")
    field, frame = await rig.verify(*([{"goto": f"/{name}.html"}, {"expect": HEADING}] for name in ("field", "frame")))
    assert [(each.verdict, each.pictures, each.withheld) for each in (field, frame)] == [("passed", [], True)] * 2


async def test_a_command_runs_confined_on_both_sides_without_an_app(tmp_path):
    rig = Rig(tmp_path, app=None)
    (private := tmp_path / "private").write_text("x")
    commands = [["grep", "button", "index.html"], ["sh", "-c", "echo two is not three; exit 3"], ["cat", str(private)]]
    *replays, steps = await rig.verify(*({"run": command} for command in commands), SEES_EXPORT)
    assert verdicts(replays) == [("passed", "failed", ""), ("failed", "failed", ""), ("failed", "failed", "")]
    assert (replays[1].failure.error, replays[1].failure.output) == (
        "the command exited with status 3",
        "two is not three",
    )
    assert verdicts([steps]) == [("not_checked", "not_checked", "no_app")]


async def test_a_command_runs_in_the_repository_that_it_names_or_else_in_one_that_changed(tmp_path):
    rig = Rig(tmp_path, app=None)
    [shop] = (settings := rig.host.settings).repos
    rig.host.settings = settings.model_copy(update={"repos": [shop, shop.model_copy(update={"name": "api"})]})
    checkouts = [Checkout("shop", "b"), Checkout("api", "b", pushed="abc")]
    for name in ("shop", ""):
        await rig.adapter.verify("R1", checkouts, [Walkthrough(1, run=["true"], repo=name)])
    assert rig.host.adapters["git"].vcs.repos == ["shop", "shop", "api", "api"]


async def test_a_login_that_fails_on_both_sides_checks_nothing(tmp_path):
    [replay] = await Rig(tmp_path, {"login": [{"goto": "/login"}]}).verify(SEES_EXPORT)
    assert verdicts([replay]) == [("not_checked", "not_checked", "no_login")]
    assert replay.failure.error == "step 1 of `login`: GET /login: HTTP 404"


async def test_a_command_cannot_change_what_the_browser_is_shown(tmp_path):
    rig = Rig(tmp_path)
    replays = await rig.verify({"run": ["sh", "-c", "rm index.html"]}, [{"expect": HEADING}])
    assert [each.verdict for each in replays] == ["passed", "passed"]


async def test_a_missing_or_broken_browser_checks_nothing_and_doctor_names_the_cure(tmp_path, monkeypatch):
    rig = Rig(tmp_path)
    for program, reason in [(None, "no_browser"), ("/bin/false", "browser_fault")]:
        monkeypatch.setattr(installation, "browser", lambda program=program: program)
        assert verdicts(await rig.verify(SEES_EXPORT)) == [("not_checked", "not_checked", reason)]
        pictures, [_] = await rig.render({"html": "<h1>x</h1>"})
        [finding] = await rig.adapter.examine()
        assert (pictures, finding.ok, finding.cure) == ([], False, installation.INSTALL_BROWSER)


async def test_doctor_takes_a_picture_and_names_a_missing_font_and_a_broken_app(tmp_path, monkeypatch):
    rig = Rig(tmp_path)
    [finding] = await rig.adapter.examine()
    with Image.open(file := finding.text.split()[-1]) as image:
        assert finding.ok and OLD in {colour for _, colour in image.getcolors(10**6)}
    os.unlink(file)  # noqa: PTH108
    rig.write("app.py", "raise SystemExit('no database')")
    (tmp_path / "fonts.conf").write_text("<fontconfig><dir>/usr/share/fonts/truetype/dejavu</dir></fontconfig>")
    monkeypatch.setenv("FONTCONFIG_FILE", str(tmp_path / "fonts.conf"))
    rig.host.settings = rig.host.settings.model_copy(update={"sandbox": False})
    app, font = await rig.adapter.examine()
    assert not app.ok and "no database" in app.text
    assert (font.ok, font.cure) == (False, installation.INSTALL_FONT)


async def test_mock_ups_go_into_the_real_page_or_stand_alone_and_run_no_script(tmp_path):
    rig, paint = Rig(tmp_path), "document.body.style.background = 'blue'"
    rig.write("site.css", f"body {{ background: rgb{PAGE} }}")
    html = block("button", NEW, "导出") + f'<img src="/x" onerror="{paint}"><script>{paint}</script>'
    pictures, problems = await rig.render(
        {"caption": "对账单页", "html": html, "after": HEADING},
        {"html": f'<link rel="stylesheet" href="/site.css">{html}'},
        {"html": html, "steps": [{"goto": "/nowhere"}], "after": HEADING},
    )
    found = [await rig.colours(each) & {PAGE, OLD, NEW, (0, 0, 255)} for each in pictures]
    assert found == [{PAGE, OLD, NEW}, {PAGE, NEW}, {NEW}]
    assert pictures[0].caption == "效果图，还没开发：对账单页"
    assert problems == [
        "mock-up 3 was drawn without the app: step 1 of its `steps` and `after`: GET /nowhere: HTTP 404"
    ]


async def test_a_worker_tries_its_steps_inside_its_own_sandbox(tmp_path):
    rig = Rig(tmp_path)
    settings = rig.host.settings
    worktree, results = layout.worktrees(settings, "R1") / "shop", layout.results(settings, "T1")
    worktree.parent.mkdir(parents=True)
    (tmp_path / "commit").rename(worktree)
    command = rig.adapter.worker_tools("R1", ["shop"], results)
    written = [{"criterion": 1, "steps": SEES_EXPORT}, {"criterion": 2, "steps": [{"goto": "/no"}, {"expect": EXPORT}]}]
    (results / "result.json").write_text(json.dumps({"status": "done", "walkthroughs": written}))
    confined = sandbox.confine(
        settings, [command.replay], cwd=worktree, writable=[worktree, results], readable=command.readable
    )
    finished = await programs.run(confined, deadline=120)
    assert finished.status == 1, finished.output
    assert "criterion 1: passed\n  picture: " in finished.text
    assert 'criterion 2: FAILED\n  step 1, on /no: {"goto":"/no"}\n  GET /no: HTTP 404' in finished.text


async def test_an_agents_picture_keeps_its_pixels_and_nothing_else(tmp_path):
    rig, notes = Rig(tmp_path), PngImagePlugin.PngInfo()
    notes.add_text("Comment", "hidden words")
    Image.new("RGB", (3000, 1000), NEW).save(tmp_path / "a.png", pnginfo=notes)
    with (tmp_path / "a.png").open("ab") as file:
        file.write(b"hidden words")
    picture = await rig.adapter.import_picture(tmp_path, PictureFile("a.png", "手机\n首页"))
    assert (picture.width, picture.height, await rig.colours(picture)) == (1500, 500, {NEW})
    assert picture.caption == "AI 自己截的图，没核对过：手机 首页"
    assert b"hidden" not in await rig.host.store.get_blob(picture.id)


async def test_what_is_not_a_plain_picture_in_the_results_folder_is_refused(tmp_path):
    rig, folder = Rig(tmp_path), tmp_path / "result"
    (folder / "sub").mkdir(parents=True)
    for path in (tmp_path / "private.png", folder / "sub/a.png"):
        Image.new("RGB", (9, 9)).save(path)
    (folder / "link.png").symlink_to(tmp_path / "private.png")
    (folder / "hard.png").hardlink_to(tmp_path / "private.png")
    os.mkfifo(folder / "pipe.png")
    (folder / "drawing.png").write_text("<svg/>")
    (folder / "large.png").write_bytes(bytes(11 * 1024**2))
    Image.new("1", (6000, 5000)).save(folder / "wide.png")
    refusals = {
        **dict.fromkeys(["../private.png", str(tmp_path / "private.png"), "sub/a.png", ".."], "not directly in"),
        "link.png": "a link",
        "hard.png": "a link",
        "pipe.png": "not a regular file",
        "gone.png": "No such file",
        "drawing.png": "not a whole PNG",
        "large.png": "larger than",
        "wide.png": "25,000,000 pixels",
        "\0": "null",
    }
    for name, words in refusals.items():
        with pytest.raises(Refused, match=words):
            await rig.adapter.import_picture(folder, PictureFile(name))


def test_the_bots_own_process_loads_no_browser_code():
    script = "import sys, adapters.browser.adapter; print({'playwright', 'PIL'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
