"""Reads how a turn ended, and what it used, from the events that the client printed."""

from typing import Any

from adapters.acp.messages import AUTHENTICATION_REQUIRED
from bot.model.agents import TurnExit, Usage
from bot.support.turns import Chat, TurnFolder
from bot.support.usage import total, usage, usage_since
from bot.text.errors import error_kind, is_notice

EVENTS = ["acp.session", "acp.done", "acp.call_usage", "acp.prompt_usage", "acp.totals", "reqbot.usage", "reqbot.error"]

Event = dict[str, Any]


def acp_exit(folder: TurnFolder, before: Chat) -> tuple[TurnExit, Chat]:
    """How the turn ended, and the chat for the agent's next turn."""
    events = folder.events()
    exit = folder.exit(error_of(events))
    chat = str(last(events, "acp.session").get("id", ""))
    earlier = before.spent if chat == before.id else Usage()
    totals = _totals(events, earlier)
    exit.usage = _turn_usage(events, usage_since(earlier, totals) or Usage())
    # A new chat whose first turn failed may not hold the prompt that a follow-up builds on.
    return exit, Chat(chat, totals) if exit.how == "finished" or chat == before.id else before


def last(events: list[Event], kind: str) -> Event:
    return next(reversed(_all(events, kind)), {})


def error_of(events: list[Event]) -> str:
    if not (errors := _all(events, "reqbot.error")):
        # Some agents pass a vendor's refusal on as their own last words.
        words = str(last(events, "acp.done").get("last_words", ""))
        return words.strip() if is_notice(words) else ""
    text = str(errors[0].get("message"))
    needs_login = errors[0].get("code") == AUTHENTICATION_REQUIRED and error_kind(text) == "other"
    return f"Authentication required: {text}" if needs_login else text


def _all(events: list[Event], kind: str) -> list[Event]:
    return [event for event in events if event.get("type") == kind]


def _totals(events: list[Event], earlier: Usage) -> Usage:
    """The chat's running totals."""
    totals = Usage(earlier.input_tokens, earlier.output_tokens, earlier.cost_usd)
    for event in _all(events, "acp.totals"):
        if tokens := _tokens([event]):
            totals.input_tokens, totals.output_tokens = tokens.input_tokens, tokens.output_tokens
        match event.get("cost"):
            case {"currency": "USD", "amount": amount}:
                totals.cost_usd = total(amount)
    return totals


def _turn_usage(events: list[Event], from_totals: Usage) -> Usage | None:
    """Agents report usage in up to four ways. The first of these that is there is the most complete."""
    if own := _all(events, "reqbot.usage"):
        return usage(*([each.get(key) for each in own] for key in ("input_tokens", "output_tokens", "cost_usd")))
    tokens = (
        _tokens(_all(events, "acp.call_usage"))
        or usage(from_totals.input_tokens, from_totals.output_tokens, 0)
        or _tokens(_all(events, "acp.prompt_usage"))
        or Usage()
    )
    return usage(tokens.input_tokens, tokens.output_tokens, from_totals.cost_usd)


def _tokens(events: list[Event]) -> Usage | None:
    """Agents differ in whether `inputTokens` includes cached tokens, but `totalTokens` always does."""
    reports = [event["usage"] for event in events if isinstance(event.get("usage"), dict)]
    read, written, both = (
        total([each.get(key) for each in reports]) for key in ("inputTokens", "outputTokens", "totalTokens")
    )
    return usage(max(read, both - written), written, 0)
