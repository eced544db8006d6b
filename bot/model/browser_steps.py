"""What a browser is told to do. Agents write these, so each error says how to mend the step."""

import re
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from bot.model.pictures import Caption

MOST_STEPS = 30
_MOST_NESTED = 3
ACTIONS = ("goto", "click", "fill", "select", "check", "press", "expect", "expect_no", "expect_download", "picture")
_EXTRA_KEY = {"fill": "value", "expect": "value", "select": "value", "expect_download": "contains"}
# Browsers read `//host` and `/\host` as another site, and drop tabs and line breaks before they look.
_OWN_PATH = re.compile(r"/(?![/\\])[^\x00-\x1f\x7f]*")

Text = Annotated[str, Meta(pattern=r"\S", max_length=500)]


class Target(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """An element, named as a person would find it."""

    role: Annotated[str, Meta(pattern=r"^[a-z]{2,30}\Z")] | None = None
    name: Text | None = None
    label: Text | None = None
    text: Text | None = None
    within: "Target | None" = None
    disabled: bool | None = None
    checked: bool | None = None

    def __post_init__(self) -> None:
        if not (self.role or self.label or self.text) or (self.label and (self.role or self.text)):
            raise ValueError('a target is {"role": …, "name": …}, {"label": …} or {"text": …}')
        if not self.role and (self.name, self.disabled, self.checked) != (None, None, None):
            raise ValueError("each of `name`, `disabled` and `checked` needs a `role`, such as button or link")
        if self._depth() > _MOST_NESTED:
            raise ValueError(f"`within` goes at most {_MOST_NESTED - 1} deep")

    def _depth(self) -> int:
        return 1 + (self.within._depth() if self.within else 0)


class Step(Struct, forbid_unknown_fields=True, omit_defaults=True):
    goto: Annotated[str, Meta(max_length=2000)] | None = None
    click: Target | None = None
    fill: Target | None = None
    select: Target | None = None
    check: Target | None = None
    press: Annotated[str, Meta(min_length=1, max_length=40)] | None = None
    expect: Target | None = None
    expect_no: Target | None = None
    expect_download: Target | None = None
    picture: Target | UnsetType | None = UNSET
    """None is the whole window."""
    value: Annotated[str, Meta(max_length=5000)] | None = None
    contains: Text | None = None
    caption: Caption | None = None

    def __post_init__(self) -> None:
        if len(actions := self._actions()) != 1:
            raise ValueError(f"a step has exactly one of {', '.join(ACTIONS)}")
        extra = _EXTRA_KEY.get(actions[0])
        for key in ("value", "contains"):
            if key != extra and getattr(self, key) is not None:
                raise ValueError(f"`{actions[0]}` takes no `{key}`")
        if actions[0] in ("fill", "select") and self.value is None:
            raise ValueError(f"`{actions[0]}` needs a `value`")
        if self.goto is not None and not _OWN_PATH.fullmatch(self.goto):
            raise ValueError("`goto` takes only a path of the app, such as /orders?page=2")

    @property
    def action(self) -> str:
        return self._actions()[0]

    @property
    def target(self) -> Target | None:
        value = getattr(self, self.action)
        return value if isinstance(value, Target) else None

    @property
    def is_positive(self) -> bool:
        """It fails on an empty page, which `expect_no` does not."""
        return self.action in ("expect", "expect_download")

    def _actions(self) -> list[str]:
        return [name for name in ACTIONS if getattr(self, name) is not (UNSET if name == "picture" else None)]


Steps = Annotated[list[Step], Meta(max_length=MOST_STEPS)]
