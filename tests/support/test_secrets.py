import pytest

from bot.support.secrets import mask


@pytest.mark.parametrize("password", ["hunter2", "p%40ss:w0rd!", "a,b;c=d"])
def test_a_password_in_a_url_is_masked(password):
    assert mask(f"连不上redis://bot:{password}@db/0") == "连不上redis://[secret]@db/0"


@pytest.mark.parametrize(
    "text",
    ["打开http://localhost:8080，有问题找@mei", '{"reply":"http://shop","summary":"@mei"}', "ssh://git@host/shop"],
)
def test_what_only_looks_like_one_is_left_alone(text):
    assert mask(text) == text
