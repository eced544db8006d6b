"""The [[trackers]] sections."""

import re
from typing import Annotated, Self

import jmespath
from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from bot.model.cards import LOCAL, NAMED
from bot.model.durations import MINUTE
from bot.model.placeholders import names_in, require_known
from bot.model.setting_types import Arguments, Interval, Section
from bot.model.stages import Phase

_PLACEHOLDERS = {
    "list": ("page",),
    "read": ("id",),
    "describe": ("id", "text", "text_file"),
    "comment": ("id", "text", "text_file"),
    "status": ("id", "status"),
}


def _compiles(expression: str) -> str:
    try:
        jmespath.compile(expression)
    except ValueError:
        raise ValueError(f"{expression!r} is not JMESPath; a key that is not ASCII needs double quotes") from None
    return expression


Expression = Annotated[str, AfterValidator(_compiles)]
Command = Annotated[Arguments, Field(min_length=1)]


class Fields(Section):
    ids: Expression
    title: Expression
    description: Expression
    author: Expression
    editor: Expression | None = None
    created: Expression | None = None
    url: Expression | None = None
    closed: Expression | None = None
    comments: Expression = "comments"
    comment_id: Expression = "id"
    comment_author: Expression = "not_null(author, creator, user)"
    comment_text: Expression = "not_null(body, text, content)"
    comment_time: Expression | None = None


class TrackerSettings(Section):
    name: str
    repo: str
    poll: Interval = MINUTE
    timeout: Interval = MINUTE
    list: Command
    read: Command
    describe: Arguments = []
    comment: Arguments = []
    status: Arguments = []
    statuses: dict[Phase, str] = {}
    fields: Fields
    editors_confirm: bool = False
    account: str = ""
    not_found: str = ""

    @field_validator("name")
    @classmethod
    def _can_name_a_service(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w-]*", name) or name in (LOCAL, NAMED):
            raise ValueError(f"use letters, digits and dashes, and neither {LOCAL} nor {NAMED}")
        return name

    @field_validator(*_PLACEHOLDERS)
    @classmethod
    def _has_its_placeholders(cls, template: Arguments, info: ValidationInfo) -> Arguments:
        known, used = _PLACEHOLDERS[str(info.field_name)], names_in(template)
        require_known(template, known)
        if names_in(template[:1]):
            raise ValueError("the program's name cannot hold a placeholder")
        if template and "id" in known and "id" not in used:
            raise ValueError("it must hold {id}")
        if template and "text" in known and not used & {"text", "text_file"}:
            raise ValueError("it must hold {text_file} or {text}")
        return template

    @model_validator(mode="after")
    def _can_hold_a_conversation(self) -> Self:
        if bool(self.describe) == bool(self.comment):
            raise ValueError("give either `comment` or, where the tracker has no comments, `describe`")
        if self.describe and not self.editors_confirm:
            raise ValueError(
                "a description does not say who wrote in it; set editors_confirm = true "
                "if whoever may edit a card speaks for its author"
            )
        if bool(self.status) != bool(self.statuses):
            raise ValueError('`status` and `statuses`, such as { build = "In progress" }, go together')
        return self


def _have_unique_names(trackers: list[TrackerSettings]) -> list[TrackerSettings]:
    if len({tracker.name for tracker in trackers}) < len(trackers):
        raise ValueError("two trackers have the same name; give each its own")
    return trackers


TrackerList = Annotated[list[TrackerSettings], AfterValidator(_have_unique_names)]
