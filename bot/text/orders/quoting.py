"""How outside text enters an order: readable, and unable to become a heading, a field or a report."""

import json
import re

_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def quote(text: str) -> str:
    """A block quote. It ends any fence or comment that the text leaves open."""
    return "\n".join(f"> {_printable(line)}" if line else ">" for line in text.splitlines() or [""])


def inline(text: str) -> str:
    """One line. Control Tower's viewer finds a bold label anywhere, so no bold is left."""
    return re.sub(r"\*\*|<!--|\|", lambda mark: "\\" + "\\".join(mark[0]), one_line(text))


def code(text: str) -> str:
    """A path or a hash, as a code span that it cannot close."""
    return "`" + inline(text).replace("`", "'") + "`"


def scalar(value: str | int) -> str:
    """A YAML value on one line, likewise with no bold."""
    if isinstance(value, int):
        return str(value)
    return json.dumps(one_line(value), ensure_ascii=False).replace("**", r"\x2a\x2a")


def one_line(text: str) -> str:
    return _printable(" ".join(text.split()))


def _printable(line: str) -> str:
    return _CONTROLS.sub("\ufffd", line)
