"""Finds the elements that a step names."""

import re
import string
from typing import Any

from playwright.async_api import Locator, Page

from bot.model.browser_steps import Target

_CONTAINERS = ("tr", "li", "article", "form", "fieldset", "section", "dialog")
_NEAREST_CONTAINER = (
    f"xpath=ancestor-or-self::*[{' or '.join(f'self::{tag}' for tag in _CONTAINERS)}"
    " or @role='row' or @role='listitem' or @role='dialog'][1]"
)


def locate(page: Page, target: Target, *, exact: bool = False) -> Locator:
    """The visible elements whose name, label or text holds the target's words; or, if `exact`, is just those."""
    return _matches(page, target, exact).filter(visible=True)


async def best_matches(page: Page, target: Target) -> Locator:
    """Prefers exact matches, so that "Save" means the button of that name, even beside "Save as draft"."""
    exact = locate(page, target, exact=True)
    return exact if await exact.count() else locate(page, target)


def _matches(page: Page, target: Target, exact: bool) -> Locator:
    scope = _scope(page, target.within) if target.within else page
    if target.label:
        return scope.get_by_label(_pattern(target.label, exact))
    if not target.role:
        return scope.get_by_text(_pattern(target.text or "", exact))
    role: Any = target.role
    name = _pattern(target.name, exact) if target.name else None
    found = scope.get_by_role(role, name=name, disabled=target.disabled, checked=target.checked)
    return found.filter(has=page.get_by_text(_pattern(target.text, exact))) if target.text else found


def _scope(page: Page, within: Target) -> Locator:
    """Rows and cards seldom have a name of their own, so they are also found by the words in them."""
    found = _matches(page, within, False)
    if within.text and not within.role:
        return found.or_(found.locator(_NEAREST_CONTAINER))
    if within.name:
        return found.or_(_matches(page, Target(within.role, text=within.name, within=within.within), False))
    return found


def _pattern(words: str, exact: bool) -> re.Pattern[str]:
    """A word or a number matches only whole, so that "3 rows" is not found in "13 rows"."""
    words = words.strip()
    # Playwright hands the pattern to JavaScript inside a selector, where only this kind of escape is always safe.
    body = r"\s+".join(re.sub(r"[^\w\x80-\U0010ffff]", lambda sign: rf"\x{ord(sign[0]):02x}", w) for w in words.split())
    if exact:
        return re.compile(rf"^\s*{body}\s*$", re.IGNORECASE)
    if words[0] in string.digits:
        body = rf"(?<![0-9])(?<![0-9][.,]){body}"
    elif words[0] in string.ascii_letters:
        body = f"(?<![a-z]){body}"
    if words[-1] in string.digits:
        body += r"(?![0-9]|[.,]0*[1-9]|,000)"
    elif words[-1] in string.ascii_letters:
        body += "(?![a-z])"
    return re.compile(body, re.IGNORECASE)
