import json

import pytest

from bot.support.secrets import mask, mask_from_now_on, mask_json, tokens_in


@pytest.mark.parametrize("password", ["hunter2", "p%40ss:w0rd!", "a,b;c=d"])
def test_a_password_in_a_url_is_masked(password):
    assert mask(f"连不上redis://bot:{password}@db/0") == "连不上redis://[secret]@db/0"


@pytest.mark.parametrize(
    "text",
    ["打开http://localhost:8080，有问题找@mei", '{"reply":"http://shop","summary":"@mei"}', "ssh://git@host/shop"],
)
def test_what_only_looks_like_one_is_left_alone(text):
    assert mask(text) == text


TOKENS = ["github_pat_" + "aB3_" * 20, "gldt-" + "aB3d" * 5, "glpat-" + "aB3d" * 7 + ".01.1a2b", "AKIA" + "B2" * 8]


@pytest.mark.parametrize("token", TOKENS)
def test_what_the_guard_stops_is_masked_wherever_it_stands(token):
    assert tokens_in(f"key={token}\n".encode()) == {token.encode()}
    assert mask(f"用{token}拉数据。{token}.") == "用[secret]拉数据。[secret]."
    result = json.dumps({"summary": f"keys:\n{token}\t和{token}", "n": 1})
    assert json.loads(mask_json(result)) == {"summary": "keys:\n[secret]\t和[secret]", "n": 1}


def test_a_private_key_is_masked_to_its_last_line():
    key = "-----BEGIN RSA " + "PRIVATE KEY-----\n" + ("QUJD" * 16 + "\n") * 3 + "-----END"
    assert mask(key) == "[secret]\n-----END"


def test_a_value_with_quotes_is_masked_in_json_and_broken_json_stays_as_it_was(monkeypatch):
    monkeypatch.setattr("bot.support.secrets._masked", [])
    mask_from_now_on(['pa"ss\\密码word'])
    assert mask_json(json.dumps(['a pa"ss\\密码word'])) == '["a [secret]"]'
    assert mask_json('{"a": "\\u4e2d", "b": "open') == '{"a": "\\u4e2d", "b": "open'


def test_a_secret_parameter_of_an_address_is_masked():
    assert mask("ws://h/ws?a=1&access_token=abc123def，连不上") == "ws://h/ws?a=1&access_token=[secret]，连不上"
    assert (
        mask("https://h/list?key=created_at /reset?token=abc123") == "https://h/list?key=created_at /reset?token=abc123"
    )


@pytest.mark.parametrize("text", ["xoxb-your-bot-token", "glpat-" + "x" * 20, "task-ant-" + "farm-" * 6])
def test_placeholders_stop_no_push(text):
    assert tokens_in(text.encode()) == set()
