"""How a turn ended. Paseo says `idle` after a success, a cancel, its own restart and Claude's quota notice alike."""

import re

from adapters.paseo.protocol import Item, State, UsageReport
from bot.model.agents import TurnExit, Usage
from bot.support.usage import added, usage
from bot.text.errors import error_kind, is_notice

_MAX_OUTPUT = 16_000
_LOST = re.compile(
    r"Agent (\S+ )?not found|agent_request_outcome_unknown"
    r"|\b(exited|terminated|killed)\b.{0,40}\bSIG(KILL|TERM|HUP|INT|SEGV|ABRT|BUS)\b"
)


def turn_exit(state: State, items: list[Item] | None, cancelled: bool) -> TurnExit:
    """For an agent that is idle. `items` is what the turn added, or None if the agent has been unloaded since."""
    if not state.final:
        return TurnExit("vanished", "Paseo no longer has this agent")
    if state.final.archived_at:
        return TurnExit("cancelled", "The agent was archived in Paseo")
    if items is None:
        return TurnExit("vanished", "Paseo restarted during the turn")
    if state.status == "error":
        return failure(state.error or "Paseo reports an error, and no reason")
    if cancelled:
        return TurnExit("cancelled", "The turn was stopped in Paseo")
    last = _last_activity(items)
    if last and last.type == "assistant_message" and is_notice(last.text):
        return TurnExit("error", last.text.strip())
    return TurnExit("finished")


def failure(text: str) -> TurnExit:
    return TurnExit("vanished" if _LOST.search(text) else "error", text)


def endless_retry(items: list[Item]) -> TurnExit | None:
    """OpenCode stays `running` while it retries, and sleeps for hours on a spent quota."""
    last = _last_activity(items)
    retries = last and last.type == "error" and last.message.startswith("Provider retry")
    if last and retries and error_kind(last.message) in ("quota", "login"):
        return TurnExit("error", last.message)
    return None


def turn_usage(provider: str, before: UsageReport | None, after: UsageReport | None) -> Usage | None:
    """Tokens are the latest turn's. The cost adds up until the agent's program restarts."""
    if after is None or after == before:
        return None
    cached = 0 if provider == "codex" else after.cached_input_tokens  # Codex counts them as input already.
    cost = added(before.total_cost_usd if before else 0, after.total_cost_usd)
    return usage(after.input_tokens + cached, after.output_tokens, cost)


def transcript(items: list[Item]) -> str:
    return "\n".join(filter(None, map(_line, items)))[-_MAX_OUTPUT:]


def _line(item: Item) -> str:
    match item:
        case Item(type="assistant_message"):
            return str(item.text)
        case Item(type="error"):
            return str(item.message)
        case Item(type="tool_call", detail={"command": str(target)} | {"filePath": str(target)}):
            return f"[{item.name}] {target}"
        case Item(type="tool_call"):
            return f"[{item.name}]"
    return ""


def _last_activity(items: list[Item]) -> Item | None:
    acts = ("user_message", "assistant_message", "reasoning", "tool_call", "error")
    return next((item for item in reversed(items) if item.type in acts), None)
