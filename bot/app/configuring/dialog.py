"""Asking the person who sets reqbot up."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from bot.app.config_edit import Edit, Keys
from bot.app.errors import Mistake
from bot.app.settings import SettingsError

_T = TypeVar("_T")
NOTHING = "-"
_MAX_LISTED = 20


class Dialog(ABC):
    asks_all = False
    """Whether it also asks about values that it has found by itself."""

    @abstractmethod
    def say(self, text: str) -> None: ...

    @abstractmethod
    def heading(self, text: str) -> None: ...

    @abstractmethod
    def ask(self, question: str, default: str = "", *, hidden: bool = False) -> str: ...

    @abstractmethod
    def confirm(self, question: str, default: bool) -> bool: ...

    def ask_until_valid(self, question: str, default: str, take: Callable[[str], _T]) -> _T:
        """Asks until `take` accepts the answer. A dash is an empty answer, where Enter would take the default."""
        while True:
            answer = self.ask(question, default)
            try:
                return take("" if answer == NOTHING else answer)
            except SettingsError as error:
                self.say(f"  {error.faults[0]}")
            except (Mistake, ValueError) as error:
                self.say(f"  {error}")

    def fill(self, edit: Edit, keys: Keys, question: str, default: str, read: Callable[[str], Any] = str) -> None:
        """Asks until the settings are valid with the answer. An empty one removes the key."""
        self.ask_until_valid(question, default, lambda answer: put_valid(edit, keys, read(answer) or None))

    def fill_missing(self, edit: Edit, keys: Keys, question: str, found: str, read: Callable[[str], Any] = str) -> None:
        """Like `fill`, but it asks only if nothing was found."""
        if found and not self.asks_all:
            with suppress(Mistake):
                put_valid(edit, keys, read(found))
                return
        self.fill(edit, keys, question, found, read)

    def one_of(self, typed: str, matches: Sequence[_T], label: Callable[[_T], str]) -> _T:
        """What was meant by something typed."""
        if not matches:
            raise Mistake(f"nothing is called {typed}")
        if len(matches) > _MAX_LISTED:
            raise Mistake(f"{len(matches)} are called something like {typed}; type more of the name")
        if len(matches) == 1:
            self.say(f"  {label(matches[0])}")
            return matches[0]
        self.list_numbered([label(each) for each in matches])
        return self.ask_until_valid(f"Which one is {typed}", "", lambda answer: pick_by_number(answer, matches))

    def list_numbered(self, labels: Sequence[str]) -> None:
        for number, label in enumerate(labels, 1):
            self.say(f"  {number}. {label}")


def put_valid(edit: Edit, keys: Keys, value: Any) -> None:
    before = edit.text
    try:
        edit.put(keys, value)
        edit.settings()
    except Mistake:
        edit.text = before
        raise


def pick_by_number(answer: str, options: Sequence[_T]) -> _T:
    if not answer.isdecimal() or not 1 <= int(answer) <= len(options):
        raise Mistake(f"type a number from 1 to {len(options)}")
    return options[int(answer) - 1]


def split_names(answer: str) -> list[str]:
    return list(dict.fromkeys(name for part in re.split(r"[,，、]", answer) if (name := part.strip())))
