"""One shape for a message, which Feishu spells differently in an event and in a history."""

from dataclasses import dataclass

from adapters.feishu.errors import Json


@dataclass(frozen=True, slots=True)
class Account:
    id: str
    tenant: str = ""
    name: str = ""
    is_bot: bool = False


@dataclass(frozen=True, slots=True)
class Message:
    id: str
    chat: str
    root: str
    """The message whose thread it is in, or that it quotes. Empty at the top level."""
    thread: str
    kind: str
    content: str
    sender: Account
    mentions: dict[str, Account]
    """By the key that stands for each in the content."""
    at: float
    changed_at: float
    is_edited: bool = False
    is_recalled: bool = False
    position: str = ""
    """In its chat, for a link."""


def seconds(stamp: str | int) -> float:
    """Feishu counts milliseconds, and in a click microseconds."""
    return int(str(stamp)[:13]) / 1000


def delivered(event: Json, is_edited: bool) -> Message:
    message, sender = event["message"], event["sender"]
    at = seconds(message.get("create_time") or message["update_time"])
    return Message(
        id=message["message_id"],
        chat=message["chat_id"],
        root=_root(message),
        thread=message.get("thread_id") or "",
        kind=message["message_type"],
        content=message["content"],
        sender=_sender(sender["sender_id"].get("open_id") or "", sender),
        mentions={each["key"]: _mention(each["id"]["open_id"], each) for each in message.get("mentions") or ()},
        at=at,
        changed_at=seconds(message["update_time"]) if is_edited else at,
        is_edited=is_edited,
    )


def listed(item: Json) -> Message:
    sender, is_edited, is_recalled = item.get("sender") or {}, bool(item.get("updated")), bool(item.get("deleted"))
    return Message(
        id=item["message_id"],
        chat=item["chat_id"],
        root=_root(item),
        thread=item.get("thread_id") or "",
        kind=item["msg_type"],
        content=(item.get("body") or {}).get("content", ""),
        sender=_sender(sender.get("id", ""), sender),
        mentions={each["key"]: _mention(each["id"], each) for each in item.get("mentions") or ()},
        at=seconds(item["create_time"]),
        changed_at=seconds(item["update_time" if is_edited or is_recalled else "create_time"]),
        is_edited=is_edited,
        is_recalled=is_recalled,
        position=str(item.get("message_position") or ""),
    )


def _root(message: Json) -> str:
    root = message.get("root_id") or ""
    return "" if root == message["message_id"] else root


def _sender(id: str, sender: Json) -> Account:
    return Account(id, sender.get("tenant_key") or "", is_bot=sender.get("sender_type") != "user")


def _mention(id: str, mention: Json) -> Account:
    is_bot = mention.get("mentioned_type") == "bot" or mention.get("id_type") == "app_id"
    return Account(id, mention.get("tenant_key") or "", mention.get("name") or "", is_bot)
