"""Reads how a preset's turn ended, and what it used, from the CLI's JSON events."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jmespath

from adapters.command.presets import Preset
from bot.model.agents import TurnExit, Usage
from bot.model.limits import OUTPUT_TAIL_BYTES
from bot.support.secrets import mask
from bot.support.turns import Chat, TurnFolder, json_lines, read_tail
from bot.support.usage import total, usage, usage_since
from bot.text.reset_times import read_reset

# The id becomes an argument, and the agent can print what it likes.
_CHAT_ID = re.compile(r"\w[\w-]{0,127}", re.ASCII)
_TRANSCRIPT_BYTES = 1024**2


def preset_exit(folder: TurnFolder, preset: Preset, cli_folder: Path, before: Chat) -> tuple[TurnExit, Chat]:
    """Also returns the chat for the agent's next turn."""
    exit, events = folder.exit(prints_events=True), folder.events()
    if exit.how in ("finished", "error") and (error := _search(preset.error, events)):
        exit = TurnExit("error", mask(str(error))[-OUTPUT_TAIL_BYTES:])
    if exit.how == "error":
        exit.reset_at = _reset_time(_search(preset.reset_at, events))

    chat_id = str(_search(preset.chat, events) or "")
    chat_id = chat_id if _CHAT_ID.fullmatch(chat_id) else ""
    spent = _usage(preset, [*_transcript(preset, cli_folder, chat_id), *events])
    exit.usage = usage_since(before.spent, spent) if preset.usage_is_cumulative and chat_id == before.id else spent
    # A new chat whose first turn failed may not hold the prompt that a follow-up builds on.
    return exit, Chat(chat_id, spent or Usage()) if exit.how == "finished" else before


def with_current_usage(chat: Chat, preset: Preset, cli_folder: Path) -> Chat:
    """Turns that failed or were stopped have added to the chat's total since it was saved."""
    return Chat(chat.id, _usage(preset, _transcript(preset, cli_folder, chat.id)) or chat.spent)


def _transcript(preset: Preset, cli_folder: Path, chat: str) -> list[Any]:
    """The last events of the file in which the CLI keeps the chat."""
    paths = cli_folder.glob(preset.transcript.replace("{chat}", chat)) if preset.transcript and chat else []
    return [event for path in sorted(paths)[-1:] for event in json_lines(read_tail(path, _TRANSCRIPT_BYTES))]


def _usage(preset: Preset, events: list[Any]) -> Usage | None:
    return usage(
        *(total(_search(query, events)) for query in (preset.input_tokens, preset.output_tokens, preset.cost_usd))
    )


def _reset_time(found: Any) -> float | None:
    """`found` is a Unix time, or a vendor's answer that may name a time."""
    if isinstance(found, str):
        reset = read_reset(found, datetime.now(UTC), UTC)
        return reset.timestamp() if reset else None
    return total(found) or None


def _search(query: str, events: list[Any]) -> Any:
    try:
        return jmespath.search(query, events)
    except (ValueError, TypeError):
        return None  # An event of a shape that the preset does not know.
