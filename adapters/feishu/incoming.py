"""A message's content as plain text and attachments."""

import json
import re
from collections.abc import Mapping

from adapters.feishu.errors import Json
from adapters.feishu.messages import Message
from bot.model.cards import Attachment

_MENTION_KEY = re.compile(r"@_user_\d+|@_all\b")
_PARAGRAPHS = re.compile(r"<p>(.*)</p>", re.S)
_EMOJI_NAMES = {"JIAYI": "+1"}


def emoji_name(kind: str) -> str:
    return _EMOJI_NAMES.get(kind, kind)


def read(message: Message, names: Mapping[str, str]) -> tuple[str, list[Attachment]] | None:
    """`names` are by mention key. None for what holds neither words nor a file, such as a voice message."""
    try:
        text, files = _content(message, json.loads(message.content))
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    text = _MENTION_KEY.sub(lambda key: _spelled(key, {"@_all": "all", **names}), text)
    # Half an emoji could never be stored.
    return text.encode(errors="replace").decode().strip(), [_attachment(message, file) for file in files]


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
