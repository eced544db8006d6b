"""Lengths of time as people write them: 500ms, 30s, 1h30m."""

import re

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0
_UNITS = {"ms": 0.001, "s": 1.0, "m": MINUTE, "h": HOUR, "d": DAY}
_PART = r"(\d{1,9}(?:\.\d+)?)\s*(ms|s|m|h|d)\s*"


def parse_duration(text: object) -> float:
    if not isinstance(text, str) or not re.fullmatch(rf"\s*(?:{_PART})+", text):
        raise ValueError(f'{text!r} is not a duration; write it in quotes with a unit, like "500ms", "30s" or "4h"')
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))


def format_duration(seconds: float) -> str:
    unit = next((unit for unit in ("d", "h", "m", "s") if seconds and seconds % _UNITS[unit] == 0), "ms")
    return f"{seconds / _UNITS[unit]:.0f}{unit}" if seconds else "0s"
