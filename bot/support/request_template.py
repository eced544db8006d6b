"""A repository's default template for merge requests."""

import re

PATHS = [
    ".gitlab/merge_request_templates/Default.md",
    ".github/pull_request_template.md",
    "pull_request_template.md",
    "docs/pull_request_template.md",
]
_NOT_FOR_READERS = re.compile(r"(?ms)<!--.*?(?:-->|\Z)|^/[a-z_]+(?: [^\n]*)?$|%\{\w+}|[\ufeff\ue000\ue001]")
"""Hints for the author, GitLab's quick actions and variables, and the characters that would make a mention."""
_HEADING = re.compile(r"(?m)^#+ +(.+)")


def appended(description: str, template: str) -> str:
    """The description, with the blank template at its end unless the worker has filled that in."""
    template = _NOT_FOR_READERS.sub("", template.replace("\r", "")).strip()
    headings = [_words(line) for line in _HEADING.findall(template) or template.splitlines() if _words(line)]
    lines = set(map(_words, description.splitlines()))
    is_filled_in = 2 * sum(any(line.startswith(heading) for line in lines) for heading in headings) >= len(headings)
    return description if is_filled_in else f"{description}\n\n---\n\n{template}"


def _words(line: str) -> str:
    """Without Markdown's signs, or the tick in a task's box."""
    return " ".join(re.findall(r"[^\W_]+", line.casefold().replace("[x]", "")))
