"""An issue's address, and what its text and system notes say."""

import html
import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self
from urllib.parse import quote, unquote

from adapters.gitlab.api import SERVICE, Json
from bot.model.cards import Attachment, CardRef
from bot.text.cards import has_tag

LABEL = "ai"
_UPLOAD = re.compile(r"(?:/-/project/(\d+))?/uploads/([0-9a-f]{10,32})/([^\s/)\"'<>?#]+)")
_TITLE_EDIT = re.compile(r"(?:<p>)?changed (?:the )?title(?: from (.*))?", re.DOTALL)
_DIFF_MARKUP = re.compile(r"<[^>]*>|\{-|-\}|\\")


@dataclass(frozen=True, slots=True)
class Issue:
    place: str
    project: int
    iid: int

    @classmethod
    def of(cls, card: CardRef) -> Self:
        project, iid = card.id.split("/")
        return cls(card.place, int(project), int(iid))

    @property
    def card(self) -> CardRef:
        return CardRef(SERVICE, self.place, f"{self.project}/{self.iid}")

    @property
    def path(self) -> str:
        return f"/projects/{self.project}/issues/{self.iid}"

    def note_id(self, note: Json) -> str:
        return f"{self.card.id}/{note['id']}"


def path_of(id: str) -> str:
    """The API's path for the id of a card or a note."""
    project, iid, *note = id.split("/")
    return "/notes/".join([f"/projects/{project}/issues/{iid}", *note])


def is_marked(issue: Json) -> bool:
    """Whether it asks to be a card. Tasks and incidents are listed among issues."""
    marked = has_tag(issue["title"]) or LABEL in map(str.lower, issue["labels"])
    return marked and issue["state"] == "opened" and issue.get("issue_type", "issue") == "issue"


def text_of(issue: Json) -> str:
    return f"{issue['title']}\n\n{issue['description'] or ''}".strip()


def is_internal(note: Json) -> bool:
    return bool(note.get("internal") or note.get("confidential"))


def is_text_edit(note: Json) -> bool:
    return note["system"] and bool(_TITLE_EDIT.match(note["body"]) or note["body"] == "changed the description")


def title_before(note: Json) -> str | None:
    """For the system note of a title's edit: how the old title began, or "" where the note does not say."""
    found = _TITLE_EDIT.match(note["body"]) if note["system"] else None
    return html.unescape(_DIFF_MARKUP.sub("", found[1] or "")) if found else None


def uploads(project: int, text: str) -> list[Attachment]:
    """Only this project's own: the bot's token must not fetch what the writer could not."""
    found = {}
    for owner, secret, written in _UPLOAD.findall(text):
        name = PurePosixPath(unquote(written)).name
        if owner in ("", str(project)) and name.strip("."):
            ref = f"{project}/uploads/{secret}/{quote(name, safe='')}"
            found[ref] = Attachment(name, ref)
    return list(found.values())
