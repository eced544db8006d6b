"""No chat needed: requirements from the command line, with and without `serve`."""

import json
import signal
import subprocess
import sys
import time

import pytest

from tests.cli.desk import Desk
from tests.cli.terminal import PATIENCE, run


@pytest.fixture
def desk(tmp_path):
    yield Desk(tmp_path)
    (tmp_path / "slow").unlink(missing_ok=True)


def test_a_pipe_takes_a_requirement_to_a_pushed_branch_and_later_commands_finish_it(desk):
    done = desk.run("new", "Export", typed="\ufeff*status\r\nin blue\r\n\r\n好的")
    assert "在等" in done.stdout and "确认需求第 2 版" in done.stdout and "开发中" in done.stdout
    assert "reqbot accept R1" in done.stderr
    assert "build" in desk.repository.files("req/R1-export")

    desk.run("reply", "r1", "FAULT in the header")
    assert "fix" in desk.repository.files("req/R1-export")
    assert "不算验收" in desk.run("reply", "1", "好的", status=1).stdout
    desk.run("accept", "R1")
    assert desk.state() == ("done", None)
    desk.run("retry", "R1", status=1)


def test_with_no_reply_to_come_it_says_how_to_go_on_and_confirms_nothing(desk):
    assert "reqbot reply R1 好的" in desk.run("new", "Export").stderr
    assert desk.state() == ("clarify", "requirement")
    assert "需求第 1 版" in desk.run("reply", "R1").stdout
    assert "UTF-8" in desk.run("reply", "R1", typed="要蓝色\n".encode("gbk") + b"OK\n", status=1).stderr
    assert desk.state() == ("clarify", "requirement")
    desk.run("reply", "R1", "好的")
    assert desk.state() == ("acceptance", "acceptance")


def test_a_blocked_workers_question_is_answered_from_the_pipe(desk):
    (desk.folder / "unsure").touch()
    assert "Which format?" in desk.run("new", "Export", typed="OK\nANSWER CSV\n").stdout
    assert desk.state() == ("acceptance", "acceptance")


def test_a_stop_shows_its_cause_and_fails_the_command_even_under_endless_consent(desk):
    (desk.folder / "broken").touch()
    done = desk.run("new", "Export", typed="OK\n" * 10_000, status=1)
    assert "the compiler is on fire" in done.stdout and "reqbot retry R1" in done.stderr
    (desk.folder / "broken").unlink()
    desk.run("retry", "R1")
    assert desk.state() == ("acceptance", "acceptance")


def test_a_hold_is_printed_with_its_cause_and_the_work_goes_on_when_it_clears(desk):
    with desk.terminal("new", "Export") as user:
        user.expect("需求第 1 版")
        (desk.folder / "outage").write_text("db refuses connections")
        while "db refuses" not in desk.ask("alerts").stdout:
            time.sleep(0.05)
        user.type("好的\n")
        user.expect("db refuses connections")
        (desk.folder / "outage").unlink()
        user.expect("reqbot accept R1")
        assert user.status() == 0


@pytest.mark.parametrize("cause", ["维护中", "npm is missing"])
def test_a_script_is_not_kept_waiting_for_what_only_a_person_can_mend(desk, cause):
    settings = desk.folder / "reqbot.toml"
    if cause == "维护中":
        assert "Stored" in desk.ask("pause", "all").stderr
    else:
        setup = f'[[repos]]\nsetup = ["sh", "-c", "echo {cause}; exit 1"]'
        settings.write_text(settings.read_text().replace("[[repos]]", setup))
    impatient = "from bot.cli import following, main; following._UNATTENDED_PATIENCE = 0.5; main.main()"
    command = [sys.executable, "-P", "-c", impatient, "--config", settings, "new", "Export"]
    done = subprocess.run(command, input="OK\n", capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 1 and cause in done.stdout and "reqbot reply R1" in done.stderr


def test_pasted_lines_are_one_reply_and_ctrl_c_in_a_build_loses_nothing(desk):
    (desk.folder / "slow").touch()
    with desk.terminal("new", "Export") as user:
        user.answer("需求第 1 版", "好的\nbut in blue")
        user.answer("需求第 2 版", "好的")
        desk.wait_for_the_build()
        user.type("*status\n")
        user.expect("HALF-DONE")
        assert "确认需求第 1 版" not in user.screen
        user.process.send_signal(signal.SIGINT)
        user.expect("reqbot reply R1")
        assert user.status() == 130
    (desk.folder / "slow").unlink()
    desk.run("reply", "R1")
    shown = json.loads(desk.ask("show", "R1", "--json").stdout)
    assert [order["step"] for order in shown["orders"]] == ["build", "review"] and shown["phase"] == "acceptance"


def test_each_command_of_a_thread_works_through_serve(desk):
    (desk.folder / "slow").touch()
    with desk.serving():
        assert desk.run("new", "Export").stdout == "R1\n"
        assert "需求第 1 版" in desk.run("reply", "R1").stdout
        assert "确认需求第 1 版" in desk.ask("reply", "R1", "OK").stdout
        desk.wait_for_the_build()
        assert desk.ask("note", "R1", "--verbose", "stays").stdout
        desk.wait_until(lambda: "--verbose stays" in next(desk.folder.glob("data/orders/shop/T0001*")).read_text())
        desk.ask("renew", "R1", status=1)
        desk.ask("pause", "R1", "The site is down")
        assert desk.state() == ("build", "paused")
        desk.wait_until(lambda: "被 R2 打断" in desk.ask("queue").stdout)
        assert "lin" in desk.ask("handover", "R2", "lin").stdout
        assert "已暂停全部" in desk.ask("pause", "all").stdout
        desk.ask("resume", "all")
        (desk.folder / "slow").unlink()
        desk.ask("resume", "R1")
        desk.ask("cancel", "R2")
        assert "req/R1" in desk.run("reply", "R1").stdout
        assert "U7" in desk.ask("allow", "slack", "U7").stdout
        desk.ask("done", "R1", "T0099", status=1)


def test_a_follower_does_not_wait_for_a_serve_that_has_stopped(desk):
    with desk.serving() as serve, desk.terminal("new", "Export") as user:
        user.expect("需求第 1 版")
        serve.process.terminate()
        user.expect("the bot has stopped")
        assert user.status() == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["new", " "], "the text is empty"),
        (["new", "--repo", "shoe", "Export"], "the settings have shop"),
        (["reply", "R9", "OK"], "there is no requirement R9"),
        (["retry", "R1", "with", "blue"], "write `reqbot retry ID`"),
        (["note", "R1"], "write `reqbot note ID TEXT`"),
        (["allow", "irc", "mei"], "irc is not a service"),
        (["alerts", "silence", "soon"], "not a duration"),
    ],
)
def test_a_mistake_is_one_line(desk, arguments, cause):
    [line] = desk.ask(*arguments, status=1).stderr.splitlines()
    assert cause in line


def test_an_agent_cannot_confirm_its_own_work(desk):
    done = run("reply", "R1", "OK", env=desk.env | {"REQBOT_STEP": "clarify"})
    assert done.returncode == 1 and "an agent may not run it" in done.stderr


def test_a_whole_is_followed_until_its_parts_need_someone_and_a_branch_can_be_taken_over(desk):
    assert "reqbot reply R2" in desk.run("new", "Export in PARTS", typed="好的\n").stderr
    assert [row["phase"] for row in json.loads(desk.ask("list", "--json").stdout)] == ["parts", "acceptance", "waiting"]
    taken = desk.run("takeover", "R2")
    assert "git switch" in taken.stdout and "reqbot handback R2" in taken.stderr
    desk.run("resume", "R2", status=1)
    assert "reqbot accept R2" in desk.run("handback", "R2").stderr
