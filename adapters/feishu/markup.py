"""Writes a post as one of Feishu's interactive cards, since a plain message can be edited only 20 times.

Its rich text is written afresh from the parsed Markdown, so no tag of outside text gets through.
"""

import hashlib
import json
import re

from bot.model.cards import Button, CardRef
from bot.ports.cards import MENTION, Outgoing, Uploaded
from bot.support.http import Json
from bot.support.markdown import Writer, leaves, tree
from bot.support.splitting import split

_PART_BYTES = 16_000
"""As sent. A card may have 30 KB, measured after Feishu has expanded its markup."""
_SPECIAL = re.compile(r"[&<>*_~`\[\]\\|]|^[#+=-]|!$|(?<=\d)[.)](?= |$)")
_PIECE = re.compile(rf"{MENTION.pattern}|(?a:(https?://[\w.~:/?#@!$&+,;=%-]*[\w/=#%-]))")
"""A mention, or a bare address."""
_TAG_IN_CODE = re.compile(r"<(?=\s*/?\s*(?:at|person)\b)", re.I)
_LABEL_CHARACTERS = 100


def key_of(marker: str, part: int) -> str:
    """Serves as the idempotency key, and as the id (20 characters at most) by which a history shows the part."""
    return "p" + hashlib.sha256(f"{marker} {part}".encode()).hexdigest()[:19]


def content(card: CardRef, key: str, post: Outgoing | None, footnote: str, markdown: str, pings: bool) -> str:
    """One message. `post` is given for the last one, which has its pictures and buttons."""
    buttons = post.buttons if post else []
    elements: list[Json] = [{"tag": "markdown", "element_id": key, "content": render(markdown, pings)}]
    if post and footnote:
        elements.append({"tag": "markdown", "content": render(footnote), "text_size": "notation"})
    elements += [_image(picture) for picture in post.pictures] if post else []
    elements += [_button(card, button) for button in buttons]
    config = {"update_multi": True, "enable_forward": not buttons, "summary": {"content": preview(markdown)}}
    return json.dumps({"schema": "2.0", "config": config, "body": {"elements": elements}}, ensure_ascii=False)


def _image(picture: Uploaded) -> Json:
    """By default Feishu would crop it to its centre."""
    caption = {"tag": "plain_text", "content": picture.caption.replace("<", "＜")}
    image = {"tag": "img", "img_key": picture.handle, "alt": caption, "scale_type": "fit_horizontal"}
    return image | {"title": caption} if picture.caption else image


def _button(card: CardRef, button: Button) -> Json:
    """A click does not say which thread it was in, so the button carries that."""
    value = {"action": button.action, "serial": str(button.serial), "place": card.place, "root": card.id}
    return {
        "tag": "button",
        "type": "default" if button.action == "deny" else "primary",
        "text": {"tag": "plain_text", "content": button.label[:_LABEL_CHARACTERS]},
        "behaviors": [{"type": "callback", "value": value}],
    }


def parts(markdown: str) -> list[str]:
    """Markdown still, each short enough for one card."""
    return split(markdown, lambda text: _bytes_sent(render(text)) <= _PART_BYTES)


def render(markdown: str, pings: bool = True) -> str:
    return _RichText(pings).write(markdown) or _escaped(markdown.strip()) or "…"


def preview(markdown: str) -> str:
    """One plain line, for notifications and the list of chats."""
    words = " ".join(leaves(tree(markdown[:400])))
    return " ".join(re.sub("[<>*\ue000\ue001]", " ", MENTION.sub("", words)).split())[:80]


def _bytes_sent(text: str) -> int:
    """A card travels as JSON inside JSON."""
    return len(json.dumps(json.dumps(text, ensure_ascii=False), ensure_ascii=False).encode())


class _RichText(Writer):
    cell_separator = " &#124; "
    markers = {"strong": "**", "em": "*", "s": "~~"}

    def __init__(self, pings: bool) -> None:
        self._pings = pings

    def text(self, text: str) -> str:
        written, done = "", 0
        for piece in _PIECE.finditer(text):
            written += _escaped(text[done : piece.start()])
            done = piece.end()
            account, address = piece.groups()
            if address:
                written += self.link(address, address)
            elif self._pings and re.fullmatch(r"ou_[\w-]+", account, re.ASCII):
                written += f"<at id={account}></at>"
            else:
                written += _escaped(f"@{account}")
        return written + _escaped(text[done:])

    def styled(self, marker: str, text: str) -> str:
        """Between punctuation and a letter, a marker is not read as one."""
        if not (text := text.strip()):
            return ""
        return f"{' ' * (not text[0].isalnum())}{marker}{text}{marker}{' ' * (not text[-1].isalnum())}"

    def code(self, code: str) -> str:
        fence = _fence(code, 1)
        return f"{fence} {_code(code)} {fence}" if "`" in code else f"`{_code(code)}`"

    def code_block(self, code: str, language: str) -> str:
        fence = _fence(code, 3)
        return f"{fence}{language}\n{_code(code).rstrip()}\n{fence}"

    def link(self, label: str, address: str) -> str:
        """An image becomes a link too, since one that was not uploaded first would have the whole card refused."""
        if not re.match(r"https?://", address, re.I):
            return _escaped(f"{label} ({address})" if label else address)
        return f"[{_escaped(label.strip() or address)}]({address.replace('(', '%28').replace(')', '%29')})"


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda sign: f"&#{ord(sign[0])};", text)


def _fence(code: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", code))])


def _code(code: str) -> str:
    """Entities would show in code, so a tag that pings is broken by a space of no width."""
    return _TAG_IN_CODE.sub("<\u200b", code)
