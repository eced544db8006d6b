"""Reads a message as Feishu sends it, which differs between an event and a history."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from bot.model.card_events import Unread
from bot.model.cards import Attachment
from bot.support.http import Json, parse_json

_MENTION_KEY = re.compile(r"@_user_\d+|@_all\b")
_PARAGRAPHS = re.compile(r"<p>(.*)</p>", re.S)
_OWN_LINK = re.compile(
    r"https://[\w.-]+\.(?:feishu\.cn|larksuite\.com|larkoffice\.com)/"
    r"(docx?|docs|wiki|sheets|base|slides|mindnotes|minutes|file|client/message)/"
)
"""To a document or a message. Nobody can open one without signing in."""
_UNREAD_KINDS: dict[str, Unread] = {"audio": "audio", "folder": "file", "merge_forward": "message"}
_EMOJI_NAMES = {"JIAYI": "+1"}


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
    """Its position in the chat, which a link to it needs."""
    parent: str = ""
    """The message that it quotes, which may be a later one than `root`."""


def seconds(stamp: str | int) -> float:
    """Feishu counts milliseconds, and in a click microseconds."""
    return int(str(stamp)[:13]) / 1000


def from_event(event: Json, is_edited: bool) -> Message:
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


def from_history(item: Json) -> Message:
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
        parent=item.get("parent_id") or "",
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


def emoji_name(kind: str) -> str:
    return _EMOJI_NAMES.get(kind, kind)


def content_of(message: Message, names: Mapping[str, str]) -> tuple[str, list[Attachment], list[Unread]]:
    """Its words, its files, and what the bot cannot read. `names` are by mention key."""
    try:
        text, files = _content(message, parse_json(message.content))
    except (ValueError, LookupError, TypeError, AttributeError):
        return "", [], [_UNREAD_KINDS.get(message.kind, "other")]
    text = _MENTION_KEY.sub(lambda key: _spelled(key, {"@_all": "all", **names}), text)
    unread: list[Unread] = ["message" if path == "client/message" else "document" for path in _OWN_LINK.findall(text)]
    return text.strip(), [_attachment(message, file) for file in files], unread


def _content(message: Message, content: Json) -> tuple[str, list[Json]]:
    match message.kind:
        case "text":
            # Some clients wrap a text in paragraphs, above all after an edit.
            wrapped = _PARAGRAPHS.fullmatch(content["text"])
            return wrapped[1].replace("</p><p>", "\n") if wrapped else content["text"], []
        case "post":
            return _rich_text(content)
        case "image" | "file" | "media" if _is_file(content):
            return "", [content]
    raise ValueError(message.kind)


def _rich_text(content: Json) -> tuple[str, list[Json]]:
    post = content if "content" in content else next((each for each in content.values() if "content" in each), {})
    lines = [post.get("title") or "", *("".join(map(_span, line)) for line in post["content"])]
    elements = [*(element for line in post["content"] for element in line), *(content.get("files") or ())]
    return "\n".join(lines), list(filter(_is_file, elements))


def _span(element: Json) -> str:
    text: str = element.get("text") or ""
    match element.get("tag"):
        case "a" if (address := element.get("href")) and address != text:
            text = f"{text} ({address})"
        case "at":
            key = element["user_id"]
            return str(key) if _MENTION_KEY.fullmatch(key) else f"@{element.get('user_name') or key} "
        case "emotion":
            return f":{emoji_name(element['emoji_type']).lower()}:"
        case "code_block":
            return f"```{(element.get('language') or '').lower()}\n{text.rstrip()}\n```"
        case "hr":
            return "---"
    # Other styles change no meaning.
    return f"~~{text}~~" if "lineThrough" in (element.get("style") or ()) else text


def _spelled(key: re.Match[str], names: Mapping[str, str]) -> str:
    if key[0] not in names:
        return key[0]
    touches_a_word = key.string[key.end() : key.end() + 1].isalnum()
    return f"@{names[key[0]]}{' ' * touches_a_word}"


def _is_file(element: Json) -> bool:
    return bool(element.get("file_key") or element.get("image_key")) and not element.get("is_folder")


def _attachment(message: Message, file: Json) -> Attachment:
    """A video has both keys; its image is only the cover."""
    if key := file.get("file_key"):
        return Attachment(file.get("file_name") or key, f"{message.id}/file/{key}")
    return Attachment(f"image-{file['image_key'][-8:]}.png", f"{message.id}/image/{file['image_key']}")
