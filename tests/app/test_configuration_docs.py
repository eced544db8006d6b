"""docs/configuration.md and the example file stay true to the models."""

import re
import tomllib
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, get_args, get_origin

from pydantic import BaseModel, TypeAdapter

from bot.app import plugins
from bot.app.settings import load
from bot.model.settings import Settings

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/configuration.md").read_text()
FILLED_IN = {"file", "sections", "chats", "repos[].places", "alerts.channels"}
FROM_THE_MACHINE = {"timezone", "data_dir"}
ELSEWHERE = {"presets.": "agents.md", "trackers[].fields.": "trackers.md"}
MANIFESTS = [each for each in plugins.manifests().values() if each.settings.startswith("adapters.")]


def keys_of(shape, key, field=None):
    if isinstance(shape, type) and issubclass(shape, BaseModel):
        return {
            inner: leaf
            for name, each in shape.model_fields.items()
            for inner, leaf in keys_of(each.annotation, f"{key}.{each.alias or name}".lstrip("."), each).items()
        }
    for argument in get_args(shape):
        if None not in (found := keys_of(argument, f"{key}[]" if get_origin(shape) is list else key)).values():
            return found
    return {key: field}


def all_keys():
    found = keys_of(Settings, "")
    for each in MANIFESTS:
        found |= keys_of(resolve_name(each.settings), each.section)
    return {re.sub(r"^agents\.\w+", "agents.ROLE", key): field for key, field in found.items() if key not in FILLED_IN}


def documented():
    return dict(re.findall(r"(?m)^\| `([\w.\[\]]+)` \| (.+?) \|", PAGE.partition("## Keys")[2]))


def test_the_page_has_every_key_and_no_other():
    keys = {key for key in all_keys() if not key.startswith(tuple(ELSEWHERE))} | {"trackers[].fields"}
    keys |= {f"repos[].{each.place_key}" for each in MANIFESTS if each.place_key}
    keys |= {f"alerts.{each.alert_key}" for each in MANIFESTS if each.alert_key}
    assert documented().keys() == keys
    for prefix, page in ELSEWHERE.items():
        text = (ROOT / "docs" / page).read_text()
        assert not [key for key in all_keys() if key.startswith(prefix) and f"`{key.rpartition('.')[2]}`" not in text]


def test_each_default_is_the_models():
    for key, field in all_keys().items():
        if (cell := documented().get(key)) is None or key in FROM_THE_MACHINE:
            continue
        if field.is_required():
            assert cell == "required", key
        elif field.default in ("", [], (), {}, None):
            assert cell != "required" and not cell.startswith("`"), key
        else:
            written = tomllib.loads(f"value = {cell.strip('`')}")["value"]
            assert TypeAdapter(Annotated[field.annotation, field]).validate_python(written) == field.default, key


def test_the_time_limits_and_the_secrets_are_those_of_the_code(tmp_path):
    written = dict(part.split() for part in documented()["recovery.step_timeout"].split(", "))
    limits = Settings(data_dir=tmp_path, recovery={"step_timeout": written}).recovery.step_timeout
    assert limits == {step: Settings(data_dir=tmp_path).recovery.time_limit(step) for step in limits}
    names = [name for each in plugins.manifests().values() for name in (*each.secrets, *each.optional_secrets)]
    assert not [name for name in names if f"`{name}`" not in PAGE]


def test_the_example_loads():
    settings = load(ROOT / "deploy/reqbot.example.toml")
    assert settings.chats == ["slack"] and settings.repos[0].places["slack"] == ["C0123"]
