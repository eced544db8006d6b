import json

import pytest
from click.testing import CliRunner

from bot.cli.explain import explain
from bot.cli.main import main


def run(*arguments, stdin=None):
    return CliRunner().invoke(explain, arguments, input=stdin)


def test_one_reply_gets_its_kind_and_reason():
    assert run("reply", "好的，但是要蓝色").output == "feedback: has a condition or a reservation: 但\n"
    assert json.loads(run("reply", "沒問題", "--json").output) == {
        "kind": "consent",
        "reason": "agreement and nothing else",
    }


@pytest.mark.parametrize("text", ["-1", "", "--- no"])
def test_a_reply_may_be_empty_or_look_like_an_option(text):
    assert json.loads(run("reply", text, "--json").output)["kind"] == "feedback"


def test_a_stream_saved_on_windows_gets_one_answer_a_line():
    stdin = '\ufeff"好的"\r\n"*status"\r\n\r\n"@lin ok"\r\n"ok\\nwait"\r\n"\\ud83d"\r\n'.encode()
    kinds = [json.loads(line)["kind"] for line in run("reply", "--json", stdin=stdin).output.splitlines()]
    assert kinds == ["consent", "command", "aside", "feedback", "feedback"]


@pytest.mark.parametrize("line", [b"ok", b"12", '"好的"'.encode("gbk")])
def test_a_bad_line_is_named_and_earlier_answers_are_kept(line):
    result = run("reply", stdin=b'"ok"\n' + line)
    assert result.exit_code == 1
    assert result.output.startswith("consent:")
    assert "line 2 is not a JSON string" in result.output


def test_an_error_gets_its_kind():
    assert json.loads(run("error", "Segmentation fault", "--json").output) == {"kind": "other", "reset_at": None}


def test_a_time_that_cannot_be_read_is_refused_with_an_example():
    result = run("error", "boom", "--now", "noon")
    assert result.exit_code == 1
    assert "2026-06-10T09:30+08:00" in result.output


def test_the_teams_own_words_count_where_there_are_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("REQBOT_CONFIG", str(settings := tmp_path / "reqbot.toml"))
    assert run("reply", "好的，发车").output.startswith("feedback")
    settings.write_text('[words]\r\nconsent = ["發車"]\r\n', "utf-8-sig")
    assert run("reply", "好的，发车").output.startswith("consent")


@pytest.mark.parametrize(
    "words", ['words = ["发车"]', 'words.consent = "发车"', "words.consent = [1]", "words.yes = []"]
)
def test_words_of_the_wrong_shape_are_refused_with_an_example(tmp_path, words):
    (settings := tmp_path / "reqbot.toml").write_text(words, "utf-8")
    result = CliRunner().invoke(main, ["--config", str(settings), "explain", "reply", "发"])
    assert (result.exit_code, '["发车"]' in result.output) == (1, True)


def test_settings_that_were_asked_for_must_exist(tmp_path):
    result = CliRunner().invoke(main, ["--config", str(tmp_path / "typo.toml"), "explain", "reply", "ok"])
    assert (result.exit_code, "there is no" in result.output) == (1, True)
