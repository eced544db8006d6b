"""`{name}` in command templates and branch patterns. Other braces, such as JSON's, stay as they are."""

import re
from collections.abc import Collection, Iterable, Mapping

_PLACEHOLDER = re.compile(r"(?<![{$%])\{([A-Za-z_][\w.]*)\}")


def names_in(template: Iterable[str]) -> set[str]:
    return {name for part in template for name in _PLACEHOLDER.findall(part)}


def require_known(template: Iterable[str], known: Collection[str]) -> None:
    if unknown := sorted(names_in(template) - set(known)):
        choices = " ".join(f"{{{name}}}" for name in known)
        raise ValueError(f"unknown placeholder {{{unknown[0]}}}; the known ones are {choices}")


def fill(template: Iterable[str], values: Mapping[str, str]) -> list[str]:
    """In one pass, so that a value which looks like a placeholder stays text."""
    return [_PLACEHOLDER.sub(lambda found: values[found[1]].replace("\0", ""), part) for part in template]
