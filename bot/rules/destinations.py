"""The former name of notices."""

from bot.rules.notices import direct, groups, on_call

__all__ = ["direct", "groups", "on_call"]
