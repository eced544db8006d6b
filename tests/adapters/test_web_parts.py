from typing import get_args

import pytest
from pydantic import ValidationError

from adapters.web.security import is_own_host
from adapters.web.settings import WebSettings
from bot.model.agents import StepName
from bot.model.asks import AskKind
from bot.model.order import OrderStatus
from bot.model.overview import RecoveryKind, StopKind
from bot.model.schedule import HoldReason
from bot.model.stages import Phase
from bot.support.rendering import messages

NAMED = {
    "phase": Phase,
    "stop": StopKind,
    "recovery": RecoveryKind,
    "step": StepName,
    "kind": AskKind,
    "order": OrderStatus,
    "hold": HoldReason,
}


@pytest.mark.parametrize("language", ["zh-CN", "zh-TW", "en"])
def test_every_state_has_its_words(language):
    wanted = {f"console.{group}.{name}" for group, names in NAMED.items() for name in get_args(names)}
    wanted |= {key for key in messages("zh-CN") if key.startswith("console.")}
    assert not wanted - messages(language).keys()


@pytest.mark.parametrize(
    ("settings", "host", "is_own"),
    [
        ({}, "localhost:9000", True),
        ({}, "[::1]:8377", True),
        ({}, "192.0.2.7:8377", False),
        ({}, "localhost.example.com", False),
        ({}, "example.com@localhost", False),
        ({}, "[", False),
        ({}, "", False),
        ({"listen": "0.0.0.0:8377"}, "192.0.2.7:8377", True),
        ({"listen": "0.0.0.0:8377"}, "example.com:8377", False),
        ({"url": "https://Bot.example.com/"}, "bot.example.com", True),
    ],
)
def test_which_hosts_are_the_consoles_own(settings, host, is_own):
    assert is_own_host(WebSettings(**settings), host) is is_own


@pytest.mark.parametrize("settings", [{"listen": "8377"}, {"listen": "a:99999"}, {"url": "https://example.com/bot"}])
def test_a_bad_address_is_told_how_to_write_one(settings):
    with pytest.raises(ValidationError, match="like"):
        WebSettings(**settings)
