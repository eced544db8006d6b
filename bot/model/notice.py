"""News for people who are not looking at the card."""

from typing import Any, Literal

from msgspec import Struct

from bot.model.cards import CardRef, Message, Person

NoticeType = Literal["alert", "waiting", "draft_ready", "stopped", "completed", "reminder", "digest"]


class Notice(Struct):
    type: NoticeType
    at: float
    message: Message
    audience: Literal["requester", "team"] = "team"
    recipients: list[Person] = []
    requirement: str = ""
    title: str = ""
    """Empty for a confidential card."""
    requester: Person | None = None
    card: CardRef | None = None
    card_url: str = ""
    details: dict[str, Any] = {}
