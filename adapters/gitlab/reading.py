"""Reads one issue, and says what people have done there since it was last read."""

import hashlib
import re

import msgspec

from adapters.gitlab import issues
from adapters.gitlab.api import SERVICE, Api, Json, seconds
from adapters.gitlab.directory import Directory
from adapters.gitlab.intake import SAME_MOMENT, Intake
from adapters.gitlab.issues import Issue
from bot.model.card_events import CardChanged, CardEvent, Opened, Reacted, Said, Unsaid
from bot.model.overview import Overview
from bot.ports.plugin import Host

_OVERLAP = 60
"""A note can become visible after one with a later time."""
_AWARD_SECONDS = 1
_TICKED = re.compile(r"(?m)^([\s>]*(?:[-*+]|\d+[.)]) +)\[[xX~]]")


class Wording(msgspec.Struct, array_like=True):
    """A text as last handed on. A later `updated_at` does not show an edit, since an emoji moves it too."""

    digest: str
    edit: str = ""

    def then(self, text: str) -> "Wording":
        """Each edit's name follows from the last, so machines agree on it, and an edit back is a new one."""
        digest = _digest(text)
        return self if digest == self.digest else Wording(digest, _digest(self.edit + digest))


class Memory(msgspec.Struct):
    """What is stored of one issue. It is saved only after the events have been, so a crash repeats and loses none."""

    text: Wording | None = None
    text_at: float = 0
    notes: dict[int, Wording] = {}
    notes_at: float = 0
    asks: dict[str, str] = {}
    """Each ask's `updated_at` when its emoji were last listed."""
    reactions: list[Reacted] = []


class Reader:
    def __init__(self, host: Host, api: Api, directory: Directory, intake: Intake) -> None:
        self._host, self._api, self._directory, self._intake = host, api, directory, intake

    async def catch_up(self, issue: Issue, body: Json | None) -> bool:
        """Hand on what is new, at the cost of one call when nothing is. Returns whether it was a new card.
        `body` is the issue itself, where it may have changed."""
        overview = await self._host.requirement_of(issue.card)
        stored = await self._host.store.recall(_key(issue))
        memory = _decoded(stored)
        if body and seconds(body["updated_at"]) < memory.text_at:
            body = None
        if overview and body and _state_differs(overview, body):
            # The listing may be older than what `read` has told the requirement since.
            body = await self._api.get(issue.path)
        notes = await self._notes(issue, memory.notes_at if overview else 0)
        is_new = not overview and not memory.text
        if not overview:
            offers = await self._intake.offers(issue, body, notes) if body and issues.is_marked(body) else []
            await self._offer(offers)
            if is_new and not offers:
                return False
            if not await self._host.requirement_of(issue.card):
                await self._while_refused(issue, body, notes, memory)
                return is_new
        events = [*await self._edits(issue, body, memory), *await self._replies(issue, notes, memory)]
        if overview:
            events += await self._new_reactions(issue, overview.ask_posts, notes, memory)
            events = _with_state(events, overview, body)
        if events:
            await self._host.submit(*events)
        memory.notes_at = max([memory.notes_at, *(seconds(note["updated_at"]) for note in notes)])
        if (encoded := msgspec.json.encode(memory)) != stored:
            await self._host.store.remember(_key(issue), encoded)
        return is_new

    async def read(self, issue: Issue, since: float, posts: list[str], reply: str) -> list[CardEvent]:
        """The card as it stands. Nothing is noted, since the caller may fail to apply it."""
        memory = _decoded(await self._host.store.recall(_key(issue)))
        body, notes = await self._api.get(issue.path), await self._notes(issue, 0)
        recent = [note for note in notes if seconds(note["updated_at"]) >= since]
        events = [*await self._edits(issue, body, memory), *await self._replies(issue, recent, memory, repeat=True)]
        heard = {reply, *(issue.note_id({"id": id}) for id in memory.notes)} - {""}
        events += [Unsaid(card=issue.card, id=id) for id in sorted(heard - set(map(issue.note_id, notes)))]
        for post in posts:
            events += await self._reactions(issue, post, memory)
        overview = await self._host.requirement_of(issue.card)
        return _with_state(events, overview, body) if overview else events

    async def _offer(self, offers: list[Opened]) -> None:
        for opened in offers:
            if not await self._host.requirement_of(opened.card):
                await self._host.submit(opened)

    async def _while_refused(self, issue: Issue, body: Json | None, notes: list[Json], memory: Memory) -> None:
        """A reply may let its author in. None is noted as read, so all reach the requirement if one is opened."""
        if body and not memory.text:
            memory.text = Wording(_digest(_unticked(body)))
            await self._host.store.remember(_key(issue), msgspec.json.encode(memory))
        if replies := await self._replies(issue, notes, Memory()):
            await self._host.submit(*replies)

    async def _notes(self, issue: Issue, since: float) -> list[Json]:
        """Oldest first, and never an internal one."""
        found = {}
        async for note in self._api.each(f"{issue.path}/notes", order_by="updated_at", sort="desc"):
            if seconds(note["updated_at"]) < since - _OVERLAP:
                break
            if not issues.is_internal(note):
                found[note["id"]] = note
        return [found[id] for id in sorted(found)]

    async def _edits(self, issue: Issue, body: Json | None, memory: Memory) -> list[CardEvent]:
        if not body:
            return []
        before, since = memory.text or Wording(_digest(_unticked(body))), memory.text_at
        memory.text, memory.text_at = before.then(_unticked(body)), seconds(body["updated_at"])
        if memory.text == before:
            return []
        edits = [note for note in await self._notes(issue, since) if issues.is_text_edit(note)]
        last = max(edits, key=lambda note: seconds(note["updated_at"]), default=None)
        text = await self._directory.plain(issues.text_of(body))
        said = Said(
            card=issue.card,
            id=issue.card.id,
            author=await self._directory.person(issue.project, last["author"]) if last else None,
            text=text,
            at=seconds((last or body)["updated_at"]),
            edit=memory.text.edit,
            attachments=issues.uploads(issue.project, text),
        )
        return [said]

    async def _replies(self, issue: Issue, notes: list[Json], memory: Memory, repeat: bool = False) -> list[CardEvent]:
        events: list[CardEvent] = []
        for note in notes:
            if note["system"] or await self._directory.is_me(note["author"]):
                continue
            before = memory.notes.get(note["id"]) or await self._unwatched(issue, note)
            now = memory.notes[note["id"]] = before.then(note["body"]) if before else Wording(_digest(note["body"]))
            if now != before or (repeat and now.edit):
                events.append(await self._said(issue, note, now.edit))
        return events

    async def _unwatched(self, issue: Issue, note: Json) -> Wording | None:
        """What a note must have been before it is first listed; None if it is as it was written."""
        changed_at = seconds(note["updated_at"])
        if changed_at - seconds(note["created_at"]) < SAME_MOMENT:
            return None
        awards = await self._api.all(f"{issue.path}/notes/{note['id']}/award_emoji")
        if not any(abs(seconds(award["created_at"]) - changed_at) < _AWARD_SECONDS for award in awards):
            return Wording("")
        # The bot's receipt shows that `read` has handed it on, perhaps as an edit, which must not come again as new.
        has_receipt = any([await self._directory.is_me(award["user"]) for award in awards])
        return Wording(_digest(note["body"])) if has_receipt else None

    async def _said(self, issue: Issue, note: Json, edit: str) -> Said:
        text = await self._directory.plain(note["body"])
        return Said(
            card=issue.card,
            id=issue.note_id(note),
            author=await self._directory.person(issue.project, note["author"]),
            text=text,
            at=seconds(note["updated_at" if edit else "created_at"]),
            edit=edit,
            attachments=issues.uploads(issue.project, text),
            mentions=await self._directory.mentioned(issue.project, text),
        )

    async def _new_reactions(
        self, issue: Issue, posts: list[str], notes: list[Json], memory: Memory
    ) -> list[CardEvent]:
        stamps = {issue.note_id(note): note["updated_at"] for note in notes}
        listed, events = memory.asks, []
        memory.asks = {post: stamps.get(post, listed.get(post, "")) for post in posts}
        memory.reactions = [reaction for reaction in memory.reactions if reaction.post in posts]
        for post, stamp in memory.asks.items():
            if stamp != listed.get(post):
                events += await self._reactions(issue, post, memory)
        return events

    async def _reactions(self, issue: Issue, post: str, memory: Memory) -> list[CardEvent]:
        """Those that are there, and those that have been taken back."""
        present = [
            Reacted(
                service=SERVICE,
                post=post,
                author=await self._directory.person(issue.project, award["user"]),
                name=award["name"],
                at=seconds(award["created_at"]),
            )
            for award in await self._api.all_if_there(f"{issues.path_of(post)}/award_emoji")
            if not await self._directory.is_me(award["user"])
        ]
        known = {reaction.once: reaction for reaction in memory.reactions if reaction.post == post}
        memory.reactions = [reaction for reaction in memory.reactions if reaction.post != post] + present
        withdrawn = known.keys() - {reaction.once for reaction in present}
        return [*present, *(msgspec.structs.replace(known[once], removed=True) for once in withdrawn)]


def _state_differs(overview: Overview, body: Json) -> bool:
    return (body["state"] != "opened", body["confidential"]) != (overview.closed, overview.confidential)


def _with_state(events: list[CardEvent], overview: Overview, body: Json | None) -> list[CardEvent]:
    """The state comes first, so that nothing is confirmed on a closed issue or shown from a confidential one."""
    events = sorted(events, key=lambda event: event.written_at or 0)
    if not body or not _state_differs(overview, body):
        return events
    return [
        CardChanged(card=overview.card, closed=body["state"] != "opened", confidential=body["confidential"]),
        *events,
    ]


def _unticked(body: Json) -> str:
    """Ticking a task list's box rewrites the description, and says nothing new."""
    return _TICKED.sub(r"\1[ ]", issues.text_of(body).replace("\r", ""))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def _decoded(stored: bytes | None) -> Memory:
    return msgspec.json.decode(stored, type=Memory) if stored else Memory()


def _key(issue: Issue) -> str:
    return f"gitlab/issue/{issue.card.id}"
