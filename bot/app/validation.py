"""Validating a table so that one fault hides no other, and so that the sound part can still be used."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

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
