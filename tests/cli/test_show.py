"""The commands that only read, on a store with one delivered requirement and one that waits."""

import json

import pytest

from bot.cli.printing import unmarked
from tests.cli.desk import Desk


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("desk"))
    desk.run("new", "Export", typed="好的\n")
    desk.run("new", "打印 \x1b[2J glpat-0123456789abcdefghij")
    return lambda *arguments, **more: desk.ask(*arguments, **more).output


def test_list_gives_the_contracts_keys_oldest_first(run):
    first, second = json.loads(run("list", "--json"))
    expected = {"id": "R1", "title": "Export", "phase": "acceptance", "stop_kind": "acceptance"}
    assert first.items() >= (expected | {"recoveries": [], "merge_requests": []}).items()
    assert (second["id"], second["stop_kind"]) == ("R2", "requirement")
    assert [line.split()[0] for line in run("list", "--search", "打印").splitlines()] == ["R2"]
    assert "Nothing matches" in run("list", "--search", "nothing like it")


def test_show_has_the_thread_the_confirmation_and_the_journal(run):
    shown = json.loads(run("show", "1", "--json"))
    assert [(each["version"], each["words"]) for each in shown["confirmations"]] == [(1, "好的")]
    assert shown["branches"][0]["branch"] == "req/R1-export" and shown["thread"][0]["text"] == "Export"
    assert "phase=review" in run("show", "R1")


@pytest.mark.parametrize(
    "arguments", [["list"], ["list", "--json"], ["show", "R2"], ["show", "R2", "--json"], ["status"], ["digest"]]
)
def test_a_cards_text_neither_drives_the_terminal_nor_shows_a_token(run, arguments):
    output = run(*arguments)
    assert "打印" in output and "\x1b[2J" not in output and "0123456789abcdef" not in output


def test_status_queue_help_and_alerts_answer_without_serve(run):
    assert "等验收" in run("status", "R1")
    assert "R1" in run("status") and "R2" in run("status")
    assert "没有在做" in run("queue")
    assert "*retry" in run("help")
    assert json.loads(run("alerts", "--json")) == []


def test_stats_count_the_three_decisions(run):
    figures = json.loads(run("stats", "--json"))
    assert (figures["requirements"], figures["delivered"], figures["only_three_decisions_share"]) == (2, 1, 1)
    assert "1 / 1" in run("stats", "--since", "7d")
    assert "0 / 0" in run("stats", "--since", "2999-01-01")
    assert "neither a date" in run("stats", "--since", "lately", status=1)


def test_an_agent_that_reports_no_usage_costs_unknown_and_never_nothing(run):
    row = json.loads(run("list", "--json"))[0]
    assert (row["cost_usd"], row["tokens"], row["parent"], row["after"]) == (None, 0, None, [])
    assert json.loads(run("stats", "--json"))["usage"]["cost_usd"] is None
    for output in (run("stats"), run("digest"), run("show", "R1")):
        assert "费用未知" in output


def test_the_digest_lists_the_day(run):
    digest = json.loads(run("digest", "--json"))
    assert digest["counts"] == {"delivered": 1, "merged": 0, "waiting": 2, "stopped": 0, "queued": 0}
    assert [(each["id"], each["stop_kind"]) for each in digest["waiting"]] == [
        ("R1", "acceptance"),
        ("R2", "requirement"),
    ]


def test_the_shell_completes_ids(run):
    env = {"_REQBOT_COMPLETE": "bash_complete", "COMP_WORDS": "reqbot accept r", "COMP_CWORD": "2"}
    assert run(env=env).split() == ["plain,R2", "plain,R1"]


def test_markdown_loses_its_marks_but_code_stays_as_written():
    assert unmarked(r"**R1 a\_b** <https://example.com/1> 2**8") == "R1 a_b https://example.com/1 2**8"
    code = "`f(**a, **b)`\n```text\nC:\\[x] **y**\n```"
    assert unmarked(code) == code
