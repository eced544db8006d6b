"""Edits reqbot.toml in place. Its comments, other keys and line ends stay, and a backup is kept."""

import codecs
import os
import re
import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import tomlkit
from rapidfuzz.distance import Indel
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, InlineTable, Table

from bot.app import config_file, settings
from bot.app.errors import Mistake
from bot.model.settings import Settings
from bot.support.files import locked, write_whole

_NEW_FILE = "# reqbot's settings. `reqbot doctor` checks them. Secrets go in the environment, never here.\n"
_COMMENT = re.compile(r"""(?:[^#"']|"(?:\\.|[^"\\])*"|'[^']*')*(#.*)""")
Keys = Sequence[str | int]


class Edit:
    """The file, or a new one, with changes that are not saved yet."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._before = self._on_disk()
        self.text = self._text_before = config_file.read_text(path) if os.access(path, os.F_OK) else _NEW_FILE

    @property
    def table(self) -> dict[str, Any]:
        return config_file.parse(self.text, self.path)

    @property
    def is_changed(self) -> bool:
        return self._before is None or self.text != self._text_before

    def settings(self) -> Settings:
        return settings.from_text(self.text, self.path)

    def put(self, keys: Keys, value: Any) -> None:
        """None removes the key, and an index just past a list's end adds to it."""
        try:
            for each in _single_changes(tomlkit.parse(self.text), keys, value):
                self._change(*each)
        except (TOMLKitError, Mistake, TypeError, LookupError, AttributeError, ValueError):
            raise Mistake(
                f"{self.path}: cannot change {keys[0]} as it is written; make it a table of its own"
            ) from None

    def _change(self, keys: Keys, value: Any) -> None:
        wanted = self.table
        _put(wanted, keys, value, styled=False)
        if wanted == self.table:
            return
        before = self.text.removesuffix("\n") + "\n"
        document = tomlkit.parse(before)
        _put(document, keys, value, styled=True)
        after = document.as_string()
        tidied = _with_removed_comments(before, after) if value is None else _above_next_comment(before, after)
        for text in (tidied, after):
            # TOML has several spellings of a table, and tomlkit can put a key in the wrong one of a mixture.
            with suppress(Mistake):
                if config_file.parse(text, self.path) == wanted:
                    self.text = text
                    return
        raise ValueError(keys)

    def save(self) -> Path | None:
        """Returns the backup, if there was something to keep. Settings with a fault are never written."""
        self.settings()
        if not self.is_changed:
            return None
        before, file = self._before or b"", self.path.resolve()
        mark = codecs.BOM_UTF8 if before.startswith(codecs.BOM_UTF8) else b""
        data = mark + self.text.replace("\n", "\r\n" if b"\r\n" in before else "\n").encode()
        try:
            with locked(file.parent):
                if self._on_disk() != self._before:
                    raise Mistake(f"{self.path} was changed meanwhile, so nothing was written; try again")
                if self._before is None:
                    write_whole(file, data, 0o600)
                    return None
                if not os.access(file, os.W_OK):
                    raise Mistake(f"{self.path} is read-only for this user; run this as its owner")
                return _replace(file, before, data)
        except OSError as error:
            raise Mistake(f"{self.path} cannot be written: {error.strerror}; check its folder's rights") from None

    def _on_disk(self) -> bytes | None:
        with suppress(OSError):
            return self.path.read_bytes()
        return None


def _single_changes(node: Any, keys: Keys, value: Any) -> list[tuple[Keys, Any]]:
    """A table with lines of its own is changed key by key, so that each line's comment stays with it."""
    for key in keys:
        node = node[key] if node is not None and _has(node, key) else None
    if isinstance(value, dict) and isinstance(node, Mapping) and not isinstance(node, InlineTable):
        return [([*keys, name], value.get(name)) for name in dict.fromkeys([*value, *node])]
    return [(keys, value)]


def _with_removed_comments(before: str, after: str) -> str:
    """tomlkit removes comments along with a key, and along with a table even those that introduce the next one."""
    old, new, lines = before.split("\n"), after.split("\n"), []
    for tag, a, b, c, d in Indel.opcodes(old, new).as_list():
        if tag == "delete":
            lines += [found[1] if found else "" for line in old[a:b] if (found := _COMMENT.match(line)) or not line]
        else:
            lines += new[c:d]
    return "\n".join(lines)


def _above_next_comment(before: str, after: str) -> str:
    """tomlkit adds a table's new key below the comment that introduces the next table."""
    old, new = before.split("\n"), after.split("\n")
    at = next((index for index, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), 0)
    added = new[at : at + len(new) - len(old)]
    if new != [*old[:at], *added, *old[at:]] or not old[at].startswith("["):
        return after
    top = at
    while top and old[top - 1].startswith("#"):
        top -= 1
    if top in (0, at):
        return after
    while top and not old[top - 1]:
        top -= 1
    block = "\n".join(added).strip("\n")
    return "\n".join([*old[:top], f"\n{block}" if block.startswith("[") else block, *old[top:]])


def _replace(file: Path, before: bytes, data: bytes) -> Path:
    status = file.stat()
    backup = next(each for n in count(1) if not (each := file.with_name(f"{file.name}.{n}.bak")).exists())
    for path, content in ((backup, before), (file, data)):
        write_whole(path, content, stat.S_IMODE(status.st_mode))
        if os.geteuid() == 0:  # after `sudo reqbot configure`, the bot's own user must still be able to read it
            os.chown(path, status.st_uid, status.st_gid)
    return backup


def _put(node: Any, keys: Keys, value: Any, styled: bool, is_top: bool = True) -> None:
    """`styled` is for a tomlkit document, where a new table is either a section or written inline."""
    key, *rest = keys
    if _has(node, key):
        if rest:
            _put(node[key], rest, value, styled, is_top=False)
        elif value is None:
            del node[key]
        else:
            node[key] = _inline(value) if styled else value
    elif value is not None:
        made = _nested(rest, value)
        if styled:
            has_only_tables = isinstance(node, AoT) or (isinstance(node, Table) and node.is_super_table())
            made = _section(made) if is_top or has_only_tables else _inline(made)
        if isinstance(key, int):
            node.append(made)
        else:
            node[key] = made


def _has(node: Any, key: str | int) -> bool:
    return key < len(node) if isinstance(key, int) else key in node


def _nested(keys: Keys, value: Any) -> Any:
    for key in reversed(keys):
        value = [value] if isinstance(key, int) else {key: value}
    return value


def _section(value: Any) -> Any:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return AoT([_section(each) for each in value])
    if not isinstance(value, dict):
        return value
    table = tomlkit.table()
    table.update({key: _inline(each) for key, each in value.items()})
    return table


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    pairs = ", ".join(
        f"{tomlkit.key(key).as_string()} = {tomlkit.item(each).as_string()}" for key, each in value.items()
    )
    return tomlkit.value(f"{{ {pairs} }}" if pairs else "{}")
