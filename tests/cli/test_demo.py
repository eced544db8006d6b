import http.cookiejar
import re
import signal
import subprocess
import time
import urllib.request

import pytest

from bot.cli.demo import language_of_locale
from tests.adapters.browser_rig import needs_browser
from tests.cli.terminal import run, terminal


@pytest.fixture
def machine(tmp_path):
    """An environment in which the demo must leave nothing, and whose home would break it if it were read."""
    home, temporary = tmp_path / "home", tmp_path / "临时 files"
    temporary.mkdir()
    (home / ".config/reqbot").mkdir(parents=True)
    (home / ".gitconfig").write_text("not [ git's settings")
    (home / ".config/reqbot/reqbot.toml").write_text("not [ TOML")
    # Most of these tests are not about pictures, and take a tenth of the time without a browser.
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['playwright'] = None")
    before = sorted(tmp_path.rglob("*"))
    yield {"HOME": str(home), "TMPDIR": str(temporary), "GIT_DIR": "/nowhere", "LC_ALL": "C.UTF-8"} | {
        "PYTHONPATH": str(tmp_path),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    assert sorted(tmp_path.rglob("*")) == before
    deadline = time.monotonic() + 5
    while str(tmp_path) in (running := subprocess.run(["ps", "axww"], capture_output=True).stdout.decode("latin-1")):
        assert time.monotonic() < deadline, [line[:200] for line in running.splitlines() if str(tmp_path) in line]


@pytest.mark.parametrize(("language", "feedback"), [("en", "Add a total"), ("zh-tw", "合計")])
def test_auto_plays_the_whole_job(machine, language, feedback):
    done = run("demo", "--auto", "--language", language, env=machine)
    assert (done.returncode, done.stderr) == (0, "")
    in_order = [feedback, "/merge_requests/1", "Draft: ", feedback, '+    writer.writerow(["Total"', "🔴", "🟠", "🟢"]
    assert re.search(".*".join(map(re.escape, in_order)), done.stdout, re.DOTALL), done.stdout
    assert len(re.findall("[🔴🟠🟢]", done.stdout)) == 3
    assert 'pip install "reqbot[browser]"' in done.stdout and '"/statement.csv": (export' in done.stdout


@needs_browser
def test_with_a_browser_it_shows_a_mock_up_a_failure_and_before_and_after(machine):
    done = run("demo", "--auto", "--language", "en", env=machine | {"PYTHONPATH": ""})
    assert (done.returncode, done.stderr) == (0, "")
    in_order = [
        "Mock-up, not built yet",
        ".png",
        "Criterion 2 failed",
        "HTTP 404",
        "✅ The file has",
        "(before and after)",
    ]
    assert re.search(".*".join(map(re.escape, in_order)), done.stdout, re.DOTALL), done.stdout


def test_the_users_own_words_lead_to_version_2_and_the_console_shows_other_work(machine):
    with terminal("demo", env=machine) as user:
        user.expect("按脚本演")
        user.answer("需求第 1 版", "好的，不过按钮要蓝色")
        user.expect("只能把它原样写进需求")
        user.expect("需求第 2 版")
        user.answer("3. 好的，不过按钮要蓝色", "")
        user.answer("方案第 1 版", "没问题")
        user.answer("/merge_requests/1", "验收通过")
        user.expect("+- 好的，不过按钮要蓝色")
        user.expect("🟢")
        user.expect("按回车结束演示")
        link = re.findall(r"http://127\S+", user.screen)[-1]
        browser = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
        )
        waiting = browser.open(link, data=b"").read().decode()
        assert "以前的对账单也要显示吗" in waiting and "merge_requests/4" in waiting
        user.type("\n")
        assert user.status() == 0


def test_a_pipe_that_runs_dry_is_played_to_the_end(machine):
    done = run("demo", typed="能导出 PDF 吗？\r\n好的\r\n", env=machine)
    assert done.returncode == 0, done.stderr
    assert "回答不了问题" in done.stdout and "确认需求第 1 版" in done.stdout and "🟢" in done.stdout


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGHUP])
def test_leaving_while_agents_run_leaves_nothing_behind(machine, stop):
    with terminal("demo", env=machine) as user:
        user.answer("需求第 1 版", "好的")
        user.expect("做方案中")
        user.process.send_signal(stop)
        assert user.status() == 130
        assert "Traceback" not in user.screen


def test_end_of_input_at_the_terminal_leaves(machine):
    with terminal("demo", env=machine) as user:
        user.expect("直接按回车")
        user.type("\x04")
        assert user.status() == 0


def test_without_git_it_says_so(machine):
    done = run("demo", "--auto", env=machine | {"PATH": "/nowhere"})
    assert (done.returncode, done.stderr) == (1, "Error: the demo needs git, which is not on PATH; install it\n")


@pytest.mark.parametrize(
    ("locale", "language"),
    [("", "zh-CN"), ("C.UTF-8", "zh-CN"), ("zh_SG.UTF-8", "zh-CN"), ("zh_HK.UTF-8", "zh-TW"), ("de_DE.UTF-8", "en")],
)
def test_the_language_follows_the_locale(monkeypatch, locale, language):
    for name in ("LC_ALL", "LC_MESSAGES"):
        monkeypatch.setenv(name, "")
    monkeypatch.setenv("LANG", locale)
    assert language_of_locale() == language
