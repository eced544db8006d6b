"""Edits reqbot.toml in place. Its comments, other keys and line ends stay, and a backup is kept."""

import codecs
import fcntl
import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, InlineTable

from bot.app import config_file, settings
from bot.app.errors import Mistake
from bot.model.settings import Settings
from bot.support.files import write_whole

_NEW_FILE = """\
# reqbot's settings. `reqbot doctor` checks them. Secrets go in the environment, never here.

language = "zh-CN" # of the bot's messages; or zh-TW, en
"""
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
        wanted = self.table
        try:
            _put_plain(wanted, keys, value)
            if wanted == self.table:
                return
            document = tomlkit.parse(self.text.removesuffix("\n") + "\n")
            _put_styled(document, keys, value)
            text = _move_above_next_tables_comment(self.text, document.as_string())
            # TOML has several spellings of a table, and tomlkit can put a key in the wrong one of a mixture.
            if config_file.parse(text, self.path) == wanted:
                self.text = text
                return
        except (TOMLKitError, Mistake, TypeError, LookupError, AttributeError, ValueError):
            pass
        raise Mistake(f"{self.path}: cannot change {keys[0]} as it is written; make it a table of its own")

    def save(self) -> Path | None:
        """Returns the backup, if there was something to keep. Settings with a fault are never written."""
        self.settings()
        if not self.is_changed:
            return None
        before, file = self._before or b"", self.path.resolve()
        mark = codecs.BOM_UTF8 if before.startswith(codecs.BOM_UTF8) else b""
        data = mark + self.text.replace("\n", "\r\n" if b"\r\n" in before else "\n").encode()
        try:
            with _locked(file.parent):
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


def _move_above_next_tables_comment(before: str, after: str) -> str:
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


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _put_plain(node: Any, keys: Keys, value: Any) -> None:
    key, *rest = keys
    if not _has(node, key):
        if value is not None:
            _add(node, key, _nested(rest, value))
    elif rest:
        _put_plain(node[key], rest, value)
    elif value is None:
        del node[key]
    else:
        node[key] = value


def _put_styled(node: Any, keys: Keys, value: Any, is_top: bool = True) -> None:
    key, *rest = keys
    if not _has(node, key):
        made = _nested(rest, value)
        _add(node, key, _section(made) if is_top or isinstance(node, AoT) else _inline(made))
    elif rest:
        _put_styled(node[key], rest, value, False)
    elif value is None:
        del node[key]
    elif isinstance(value, dict) and isinstance(node[key], Mapping) and not isinstance(node[key], InlineTable):
        for name in dict.fromkeys([*value, *node[key]]):
            _put_styled(node[key], [name], value.get(name), False)
    else:
        node[key] = _inline(value)


def _has(node: Any, key: str | int) -> bool:
    return key < len(node) if isinstance(key, int) else key in node


def _add(node: Any, key: str | int, value: Any) -> None:
    if isinstance(key, int):
        node.append(value)
    else:
        node[key] = value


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
