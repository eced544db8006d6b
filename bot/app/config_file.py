"""Finding and parsing reqbot.toml. Commands that only read the store stop here, and save loading pydantic."""

import os
import tomllib
from pathlib import Path
from typing import Any

import platformdirs

from bot.app.errors import Mistake


def locate(given: Path | None) -> Path:
    """Never in the current folder: the file holds commands, and a repository must not be able to supply it."""
    path = given or os.environ.get("REQBOT_CONFIG") or platformdirs.user_config_path("reqbot") / "reqbot.toml"
    return _expanded(path).absolute()


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except FileNotFoundError:
        raise Mistake(f"there is no {path}; write it with `reqbot configure --auto`, or pass --config") from None
    except UnicodeDecodeError:
        raise Mistake(f"{path} is not UTF-8; save it again with that encoding") from None
    except OSError as error:
        raise Mistake(f"{path} cannot be read: {error.strerror}") from None


def parse(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise Mistake(f"{path} is not valid TOML: {error}{_hint(_line_of(text, str(error)))}") from None


def data_dir(table: dict[str, Any], path: Path) -> Path:
    given = table.get("data_dir", str(platformdirs.user_data_path("reqbot")))
    if not isinstance(given, str) or not given:
        raise Mistake(f'{path}: data_dir: write a folder in quotes, like "/var/lib/reqbot"')
    return (path.parent / _expanded(given)).absolute()


def store_of(path: Path) -> tuple[str, Path]:
    table = parse(read_text(path), path)
    return str(table.get("store", "sqlite")), data_dir(table, path)


def _expanded(path: str | Path) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise Mistake(f"{path} names the home of an unknown user; write ~/ for your own") from None


def _hint(line: str) -> str:
    if lookalikes := [mark for mark in "“”‘’，＝［］｛｝＃\u3000\xa0\u200b\ufeff" if mark in line]:
        return f"; that line has {lookalikes[0]!r}, and TOML needs plain ASCII punctuation"
    if line.startswith("```"):
        return "; take out the Markdown fence"
    if "\\" in line:
        return "; a text with backslashes goes in single quotes"
    if not (key := line.partition("=")[0].strip()).isascii() and '"' not in key:
        return '; a name that is not ASCII needs quotes, like "小美"'
    return ""


def _line_of(text: str, error: str) -> str:
    number = error.rpartition("line ")[2].partition(",")[0]
    return text.split("\n")[int(number) - 1] if number.isdigit() else ""
