"""The words of templates/orders, with outside text masked and made harmless."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from bot.model.settings import Settings
from bot.support.rendering import environment
from bot.support.secrets import mask
from bot.text.orders import quoting
from bot.text.orders.document import Document
from bot.text.orders.editing import stamp


class Wording:
    def __init__(self, settings: Settings) -> None:
        self._zone = settings.zone
        self._templates = environment(settings.language)
        self.quote, self.inline = _masking(quoting.quote), _masking(quoting.inline)
        self._helpers: dict[str, Any] = {
            "quote": self.quote,
            "inline": self.inline,
            "code": _masking(quoting.code),
            "scalar": _masking(quoting.scalar),
            "mask": mask,
            "stamp": lambda at: stamp(self.moment(at)),
        }
        self._parts = self._templates.get_template("orders/parts.md").make_module(self._helpers)

    def moment(self, at: float) -> datetime:
        return datetime.fromtimestamp(at, self._zone)

    def new_file(self, name: str, **values: Any) -> Document:
        text = self._templates.get_template(f"orders/{name}.md").render(self._helpers | values)
        return Document.parse(text.rstrip("\n") + "\n")

    def part(self, name: str, *values: Any) -> str:
        return str(getattr(self._parts, name)(*values)).strip("\n")


def _masking(form: Callable[[str], str]) -> Callable[[str], str]:
    return lambda text: form(mask(text))
