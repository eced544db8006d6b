"""Reads how a preset's turn ended, and what it used, from the CLI's JSON events."""

import math
import re
from typing import Any

import jmespath
from msgspec import Struct, field

from adapters.command.presets import Preset
from bot.model.agents import TurnExit, Usage
from bot.model.limits import OUTPUT_TAIL_BYTES
from bot.support.secrets import mask
from bot.support.turns import TurnFolder

# The id becomes an argument, and the agent can print what it likes.
_CHAT_ID = re.compile(r"\w[\w-]{0,127}", re.ASCII)


class Chat(Struct):
    """A CLI's own conversation."""

    id: str = ""
    spent: Usage = field(default_factory=Usage)
    """As the CLI last reported it."""


def preset_exit(folder: TurnFolder, preset: Preset, before: Chat) -> tuple[TurnExit, Chat]:
    """Also returns the chat for the agent's next turn."""
    exit, events = folder.exit(), folder.events()
    if exit.how in ("finished", "error") and (error := _search(preset.error, events)):
        exit = TurnExit("error", mask(str(error))[-OUTPUT_TAIL_BYTES:])
    elif exit.how == "error":
        exit.error = _without_events(exit.error) or f"the program exited with status {folder.status}"
    if exit.how == "error":
        exit.reset_at = next(iter(_numbers([_search(preset.reset_at, events)])), None)

    chat_id = str(_search(preset.chat, events) or "")
    spent = Usage(
        int(_total(preset.input_tokens, events)),
        int(_total(preset.output_tokens, events)),
        _total(preset.cost_usd, events),
    )
    if spent != Usage():
        exit.usage = _since(before.spent, spent) if preset.usage_is_cumulative and chat_id == before.id else spent
    # A new chat whose first turn failed may not hold the prompt that a follow-up builds on.
    if exit.how == "finished":
        return exit, Chat(chat_id if _CHAT_ID.fullmatch(chat_id) else "", spent)
    return exit, before


def _search(query: str, events: list[Any]) -> Any:
    try:
        return jmespath.search(query, events)
    except (ValueError, TypeError):
        return None  # An event of a shape that the preset does not know.


def _numbers(values: Any) -> list[float]:
    listed = values if isinstance(values, list) else [values]
    return [value for value in listed if isinstance(value, int | float) and 0 <= value < math.inf]


def _total(query: str, events: list[Any]) -> float:
    return sum(_numbers(_search(query, events)))


def _since(before: Usage, now: Usage) -> Usage:
    if now.input_tokens < before.input_tokens:
        return now
    return Usage(
        now.input_tokens - before.input_tokens,
        max(0, now.output_tokens - before.output_tokens),
        max(0, (now.cost_usd or 0) - (before.cost_usd or 0)),
    )


def _without_events(output: str) -> str:
    """Events quote the repository and the agent's own words, which must not be read as the cause of a crash."""
    lines = output.split("\n")
    kept = [line for line in lines if not line.endswith("}") or not (line is lines[0] or line.startswith('{"'))]
    return "\n".join(kept).strip() or next((line for line in lines[-1:] if re.match(r'\{"type":\s*"error"', line)), "")
