"""Loads reqbot.toml, adapters' sections included. A fault is one line with the key's name."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails
from tzlocal import get_localzone_name

from bot.app import config_file, machine, plugins
from bot.app.errors import Mistake
from bot.model.settings import Repo, Settings
from bot.model.spelling import nearest
from bot.support import secrets

_TOP_LEVEL_KEYS = (
    *("language", "timezone", "data_dir", "store", "machine", "max_running", "auto_confirm", "approvers", "digest_at"),
    *("sandbox", "sandbox_readable", "sandbox_variables"),
)
Location = tuple[str | int, ...]
Fault = tuple[Location, str]

_SECRET_KEY = re.compile(r"token|secret|password|app_id", re.IGNORECASE)
_WORDINGS = {
    "missing": "this key is required",
    "model_type": "it must be a table",
    "dict_type": "it must be a table",
    "string_type": "it must be a text in quotes",
    "path_type": "it must be a path in quotes",
    "bool_parsing": "it must be true or false",
    "bool_type": "it must be true or false",
    "float_type": "it must be a number, with no quotes or unit",
    "int_type": "it must be a whole number, with no quotes or unit",
    "too_short": "it must not be empty",
}


class SettingsError(Mistake):
    def __init__(self, path: Path, faults: list[str]) -> None:
        more = f" (and {len(faults) - 1} more; `reqbot doctor` lists them)" if len(faults) > 1 else ""
        super().__init__(secrets.mask(f"{path}: {faults[0]}{more}"))
        self.faults = faults


def load(path: Path) -> Settings:
    return from_text(config_file.read_text(path), path)


def from_text(text: str, path: Path) -> Settings:
    settings, faults = salvage(text, path)
    if faults:
        raise SettingsError(path, faults)
    return settings


def salvage(text: str, path: Path) -> tuple[Settings, list[str]]:
    """Every fault, and the settings without what is faulty. An adapter's section with a fault is left out whole,
    since a default in its place could send a token elsewhere."""
    table, manifests = config_file.parse(text, path), plugins.manifests().values()
    context = {
        "folder": path.parent,
        "more keys": {
            "Settings": [each.section for each in manifests if each.section],
            "Repo": [each.place_key for each in manifests if each.place_key],
            "Alerts": [each.alert_key for each in manifests if each.alert_key],
        },
    }
    faults = [f"{key}: unknown key" for key in ("file", "sections", "chats") if key in table]
    sections: dict[str, Any] = {}
    for each in manifests:
        if each.section and (each.section in table or each.always):
            section, wrong = validate_partly(resolve_name(each.settings), table.pop(each.section, {}), context)
            faults += [_fault((each.section, *location), why) for location, why in wrong]
            sections |= {} if wrong else {each.section: section}
    _gather_places(table)
    data_dir = config_file.data_dir(table, path)
    defaults = {"timezone": table.get("timezone") or _local_zone(), "machine": machine.default_name(data_dir)}
    chats = [each.name for each in manifests if each.alert_key and each.section in sections]
    given = defaults | table | {"data_dir": data_dir, "file": path, "sections": sections, "chats": chats}
    settings, wrong = validate_partly(Settings, given, context)
    faults += [*(_fault(location, why) for location, why in wrong), *_cross_check(settings)]
    return settings, [secrets.mask(fault) for fault in dict.fromkeys(faults)]


def _local_zone() -> str:
    try:
        return get_localzone_name() or "UTC"
    except (KeyError, ValueError):
        return "UTC"


def _gather_places(table: dict[str, Any]) -> None:
    """Keys that name an adapter's service, such as `slack_channels`, become entries by service."""
    repos, alerts = table.get("repos"), table.get("alerts")
    for manifest in plugins.manifests().values():
        key = manifest.place_key
        for repo in repos if key and isinstance(repos, list) else []:
            if isinstance(repo, dict) and isinstance(places := repo.setdefault("places", {}), dict):
                given = repo.get(key, []) if key in Repo.model_fields else repo.pop(key, [])
                places[manifest.name] = [given] if isinstance(given, str) and given else given or []
        if isinstance(alerts, dict) and manifest.alert_key and (channel := alerts.pop(manifest.alert_key, "")):
            alerts.setdefault("channels", {})[manifest.name] = channel


def _cross_check(settings: Settings) -> Iterable[str]:
    try:
        ZoneInfo(settings.timezone)
    except (KeyError, ValueError, OSError):
        yield f"timezone: {_unknown(settings.timezone, available_timezones())}; write a name like Asia/Shanghai"
    runtimes = [each.name for each in plugins.manifests().values() if each.runtime]
    for role, agent in settings.agents:
        if agent and agent.runtime not in runtimes:
            yield f"agents.{role}.runtime: {_unknown(agent.runtime, runtimes)}; it is one of {', '.join(runtimes)}"
    for key, names in (("approvers", settings.approvers), ("alerts.on_call", settings.alerts.on_call)):
        for name in names:
            if name not in settings.people:
                yield f"{key}: {_unknown(name, settings.people)}; each name needs an entry under [people]"
    services = [each.name for each in plugins.manifests().values() if each.place_key]
    for name, accounts in settings.people.items():
        for service in accounts:
            if service not in services and nearest(service, services, 80):
                yield f"people.{name}: {_unknown(service, services)}"
    for key, entries in (("repos", settings.repos), ("notifiers", settings.notifiers)):
        names = [entry.name for entry in entries]
        yield from (
            f"{key}: two are named {name}; give each its own name" for name in set(names) if names.count(name) > 1
        )


def _unknown(word: str, known: Iterable[str]) -> str:
    near = nearest(word, known)
    return f"{word!r} is unknown" + (f" (did you mean {near}?)" if near else "")


def _fault(location: tuple[int | str, ...], text: str) -> str:
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location if part != "[key]")
    for manifest in plugins.manifests().values():
        key = key.replace(f".places.{manifest.name}", f".{manifest.place_key}")
        key = key.replace(f"alerts.channels.{manifest.name}", f"alerts.{manifest.alert_key}")
    named = text.split()[2] if text.startswith("unknown key") else key.removeprefix(".people.")
    if key and named in _TOP_LEVEL_KEYS:  # a line that is added at the end of the file lands in its last section
        return f"{named}: move this line above the first [section] of the file"
    return f"{key.lstrip('.')}: {text}" if key else text


def validate_partly(shape: Any, value: Any, context: dict[str, Any]) -> tuple[Any, list[Fault]]:
    """Returns the valid part of `value`, or None if there is none, and the faults. It deletes the faulty parts."""
    adapter, faults = TypeAdapter(shape), list[Fault]()
    is_reporting = True
    while True:
        try:
            return adapter.validate_python(value, context=context), faults
        except ValidationError as failure:
            errors = failure.errors()
        # A table with an unknown key is not looked at further, so these go first.
        if unknown := [fault for error in errors for fault in _take_unknown_keys(value, error)]:
            faults += unknown
            continue
        if is_reporting:  # what goes wrong from here on is only the result of leaving things out
            faults += [(error["loc"], _wording(error)) for error in errors]
            is_reporting = False
        if not _leave_out(value, errors[0]["loc"]):
            return None, faults


def _take_unknown_keys(table: Any, error: ErrorDetails) -> Iterator[Fault]:
    for part in error["loc"]:
        table = table[part] if _holds(table, part) else None
    for key in list(table) if isinstance(table, dict) else []:
        if said := re.search(rf"unknown key {re.escape(key)} \(.*?\)", error["msg"]):
            del table[key]
            is_secret = _SECRET_KEY.search(key) and "_env" not in said[0] and "_tokens" not in said[0]
            yield error["loc"], f"unknown key {key}; secrets go in the environment" if is_secret else said[0]


def _wording(error: ErrorDetails) -> str:
    if error["type"] in ("list_type", "tuple_type"):
        given = error["input"]
        return (
            "write its heading with [[double brackets]]" if isinstance(given, dict) else 'it must be a list, like ["…"]'
        )
    return _WORDINGS.get(error["type"]) or error["msg"].removeprefix("Value error, ").replace("Input should", "it must")


def _leave_out(value: Any, location: Location) -> bool:
    """The innermost key, or table in a list, on the way there. Never one argument of a command."""
    holder = key = None
    for part in location:
        if not _holds(value, part):
            break
        if isinstance(part, str) or isinstance(value[part], dict):
            holder, key = value, part
        value = value[part]
    if holder is not None:
        del holder[key]
    return holder is not None


def _holds(value: Any, part: str | int) -> bool:
    return part in value if isinstance(value, dict) else isinstance(part, int) and isinstance(value, list)
