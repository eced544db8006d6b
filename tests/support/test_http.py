import pytest

from bot.support.http import proxy_for

PROXY = "http://127.0.0.1:3128"


@pytest.mark.parametrize(
    ("url", "no_proxy", "expected"),
    [
        ("http://hooks.example/x", "other.example", PROXY),
        ("http://me:made-up@hooks.example/x", "other.example", PROXY),
        ("http://hooks.example/x", "hooks.example", None),
        ("http://me:made-up@hooks.example/x", "hooks.example", None),
        ("http://me:made-up@localhost:8080/x", "localhost", None),
        ("http://me:made-up@localhost:8080/x", "localhost:8080", None),
        ("http://localhost:8081/x", "localhost:8080", PROXY),
        ("http://[::1]:8080/x", "::1", None),
    ],
)
def test_no_proxy_goes_by_the_host_whatever_else_the_url_holds(monkeypatch, url, no_proxy, expected):
    monkeypatch.setenv("http_proxy", PROXY)
    monkeypatch.setenv("no_proxy", no_proxy)
    assert proxy_for(url) == expected
