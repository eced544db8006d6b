"""Every post is an interactive card, since a plain message can be edited only 20 times."""

import hashlib
import json
from collections.abc import Sequence

from adapters.feishu import markup
from adapters.feishu.errors import Json
from bot.model.cards import Button, CardRef

_LABEL_CHARACTERS = 100


def key_of(marker: str, part: int) -> str:
    """Serves as the idempotency key, and as the id (20 characters at most) by which a history shows the part."""
    return "p" + hashlib.sha256(f"{marker} {part}".encode()).hexdigest()[:19]


def content(card: CardRef, key: str, markdown: str, buttons: Sequence[Button], footnote: str, pings: bool) -> str:
    elements: list[Json] = [{"tag": "markdown", "element_id": key, "content": markup.render(markdown, pings)}]
    if footnote:
        elements.append({"tag": "markdown", "content": markup.render(footnote), "text_size": "notation"})
    elements += [_button(card, button) for button in buttons]
    config = {"update_multi": True, "enable_forward": not buttons, "summary": {"content": markup.preview(markdown)}}
    return json.dumps({"schema": "2.0", "config": config, "body": {"elements": elements}}, ensure_ascii=False)


def _button(card: CardRef, button: Button) -> Json:
    """A click does not say which thread it was in, so the button carries that."""
    value = {"action": button.action, "serial": str(button.serial), "place": card.place, "root": card.id}
    return {
        "tag": "button",
        "type": "default" if button.action == "deny" else "primary",
        "text": {"tag": "plain_text", "content": button.label[:_LABEL_CHARACTERS]},
        "behaviors": [{"type": "callback", "value": value}],
    }
