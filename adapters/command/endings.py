"""Reads how a turn ended from its status and, for a preset, its JSON events."""

import math
import re
from typing import Any

import jmespath
from msgspec import Struct, field

from adapters.command.presets import Preset
from adapters.command.turn_folder import TurnFolder
from bot.model.agents import TurnExit, Usage
from bot.model.limits import OUTPUT_TAIL_BYTES
from bot.support.secrets import mask

# The id becomes an argument, and the agent can print what it likes.
_CHAT_ID = re.compile(r"\w[\w-]{0,127}", re.ASCII)


class Chat(Struct):
    """A CLI's own conversation."""

    id: str = ""
    spent: Usage = field(default_factory=Usage)
    """As the CLI last reported it."""


def plain_ending(folder: TurnFolder) -> TurnExit:
    status = folder.status
    if folder.cancelled:
        return TurnExit("cancelled")
    if status is None:
        return TurnExit("vanished", "the program is gone and left no exit status")
    if status < 0:
        return TurnExit("vanished", f"the program was ended by signal {-status}")
    if status:
        return TurnExit("error", mask(folder.output()) or f"the program exited with status {status}")
    return TurnExit("finished")


def preset_ending(folder: TurnFolder, preset: Preset, before: Chat) -> tuple[TurnExit, Chat]:
    """Also returns the chat for the agent's next turn."""
    ending, events = plain_ending(folder), folder.events()
    if ending.how in ("finished", "error") and (error := _ask(preset.error, events)):
        ending = TurnExit("error", mask(str(error))[-OUTPUT_TAIL_BYTES:])
    elif ending.how == "error":
        ending.error = _beside_the_events(ending.error) or f"the program exited with status {folder.status}"
    if ending.how == "error":
        ending.reset_at = next(iter(_numbers([_ask(preset.reset_at, events)])), None)

    chat_id = str(_ask(preset.chat, events) or "")
    spent = Usage(
        int(_total(preset.input_tokens, events)),
        int(_total(preset.output_tokens, events)),
        _total(preset.cost_usd, events),
    )
    if spent != Usage():
        ending.usage = _since(before.spent, spent) if preset.usage_is_cumulative and chat_id == before.id else spent
    # A new chat whose first turn failed may not hold the prompt that a follow-up builds on.
    if ending.how == "finished":
        return ending, Chat(chat_id if _CHAT_ID.fullmatch(chat_id) else "", spent)
    return ending, before


def _ask(query: str, events: list[Any]) -> Any:
    try:
        return jmespath.search(query, events)
    except (ValueError, TypeError):
        return None  # An event of a shape that the preset does not know.


def _numbers(values: Any) -> list[float]:
    listed = values if isinstance(values, list) else [values]
    return [value for value in listed if isinstance(value, int | float) and 0 <= value < math.inf]


def _total(query: str, events: list[Any]) -> float:
    return sum(_numbers(_ask(query, events)))


def _since(before: Usage, now: Usage) -> Usage:
    if now.input_tokens < before.input_tokens:
        return now
    return Usage(
        now.input_tokens - before.input_tokens,
        max(0, now.output_tokens - before.output_tokens),
        max(0, now.cost_usd - before.cost_usd),
    )


def _beside_the_events(output: str) -> str:
    """Events quote the repository and the agent's own words, which must not be read as the cause of a crash."""
    lines = output.split("\n")
    said = [line for line in lines if not line.endswith("}") or not (line is lines[0] or line.startswith('{"'))]
    return "\n".join(said).strip() or next((line for line in lines[-1:] if re.match(r'\{"type":\s*"error"', line)), "")
