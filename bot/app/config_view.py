"""The settings as they may be shown: no secret, no personal account, no credentials in an address or a command."""

import re
from typing import Any, get_args

from pydantic import BaseModel

from bot.app import plugins
from bot.model.agents import StepName
from bot.model.durations import format_duration
from bot.model.setting_types import Arguments
from bot.model.settings import Settings
from bot.support.secrets import MASK, mask

_LEFT_OUT = "…"
_IS_COMMAND = get_args(Arguments)[1]
_PRIVATE_KEY = re.compile(r"(^|_)(token|secret|password|key|account|environment|login)$")
_PROSE = ("instructions",)
"""Shown as written but for secrets, since nothing tells where an address in a sentence ends."""
_ADDRESS = re.compile(r"(?<=://)(?:\S*@)?([^\s?#]*)\S*")


def public(settings: Settings) -> dict[str, Any]:
    """Under the file's own keys, with the defaults filled in, and ready for JSON."""
    view: dict[str, Any] = _shown(settings, leave_out={"sections", "chats", "people"})
    view["people"] = {name: sorted(accounts) for name, accounts in settings.people.items()}
    limits = {step: format_duration(settings.recovery.time_limit(step)) for step in get_args(StepName)}
    view["recovery"]["step_timeout"] = limits
    manifests = plugins.manifests()
    for repo in view["repos"]:
        repo["reviewers"] = [name if name in settings.people else _LEFT_OUT for name in repo["reviewers"]]
        places = repo.pop("places")
        for each in manifests.values():
            if each.place_key:
                repo.setdefault(each.place_key, places.get(each.name, []))
    channels = view["alerts"].pop("channels")
    view["alerts"] |= {each.alert_key: channels.get(each.name, "") for each in manifests.values() if each.alert_key}
    return view | {name: _value(section, section) for name, section in settings.sections.items()}


def _shown(model: BaseModel, leave_out: set[str] | None = None) -> dict[str, Any]:
    view = {}
    for name, dumped in model.model_dump(mode="json", exclude=leave_out).items():
        field = type(model).model_fields[name]
        if dumped and _IS_COMMAND in field.metadata:
            # Any argument may be a password, and nothing tells which.
            program, *rest = " ".join(dumped).split() or [""]
            dumped = [mask(program), _LEFT_OUT] if rest else [mask(program)]
        elif dumped and (_PRIVATE_KEY.search(name) or (name.endswith("_env") and not _names_a_variable(dumped))):
            dumped = MASK
        elif name in _PROSE:
            dumped = mask(dumped)
        else:
            dumped = _value(getattr(model, name), dumped)
        view[field.alias or name] = dumped
    return view


def _names_a_variable(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Z_][A-Z0-9_]*", text))


def _value(value: Any, dumped: Any) -> Any:
    if isinstance(value, BaseModel):
        return _shown(value)
    if isinstance(dumped, list):
        return [_value(*pair) for pair in zip(value, dumped, strict=True)]
    if isinstance(dumped, dict):
        return {key: _value(*pair) for key, *pair in zip(dumped, value.values(), dumped.values(), strict=True)}
    return mask(_ADDRESS.sub(r"\1", dumped)) if isinstance(dumped, str) else dumped
