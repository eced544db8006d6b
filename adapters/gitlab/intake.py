"""Turns a marked issue into a card, and finds out who is behind it."""

from dataclasses import dataclass

from adapters.gitlab import issues
from adapters.gitlab.api import Api, Json, seconds
from adapters.gitlab.directory import Directory
from adapters.gitlab.issues import Issue
from bot.model.card_events import Opened
from bot.model.cards import Person
from bot.ports.plugin import Host
from bot.support import pacing
from bot.text.cards import has_tag, mentions_bot, untagged

SAME_MOMENT = 0.25
"""GitLab's two timestamps of something that was never changed can differ by this much."""


@dataclass(frozen=True, slots=True)
class _Marking:
    """The edit or label that made an issue a card."""

    user: Json
    at: float
    """0 where it may only have reworded a title that had the tag already."""


class Intake:
    def __init__(self, host: Host, api: Api, directory: Directory) -> None:
        self._host, self._api, self._directory = host, api, directory

    async def backlog_before(self, project: int) -> float:
        return await pacing.backlog_before(self._host.store, f"gitlab/first_start/{project}", self._api.now())

    async def offers(self, issue: Issue, body: Json, notes: list[Json]) -> list[Opened]:
        """One for each person who stands behind the card. The rules take the first that has a member."""
        if await self._directory.is_me(body["author"]):
            return []
        author = await self._directory.person(issue.project, body["author"])
        cutoff = await self.backlog_before(issue.project)
        marking = await self._marking(issue, body, notes, author)
        created = seconds(body.get("created_at")) or self._api.now()
        backers = []
        if max(created, marking.at if marking else 0) >= cutoff:
            backers.append(await self._directory.person(issue.project, marking.user) if marking else author)
        backers += await self._callers(issue, [note for note in notes if seconds(note["created_at"]) >= cutoff])
        if not backers:
            return []
        text = await self._directory.plain(issues.text_of(body))
        return [
            Opened(
                card=issue.card,
                author=author,
                text=text,
                at=created,
                title=untagged(body["title"]) or body["title"],
                url=body["web_url"],
                attachments=issues.uploads(issue.project, text),
                confidential=body["confidential"],
                sponsor=None if backer.key == author.key else backer,
            )
            for backer in dict.fromkeys(backers)
        ]

    async def _callers(self, issue: Issue, notes: list[Json]) -> list[Person]:
        """Those who have mentioned the bot, and may be members."""
        people = [
            await self._directory.person(issue.project, note["author"])
            for note in notes
            if not note["system"] and mentions_bot(await self._directory.plain(note["body"]))
        ]
        return [person for person in people if person.standing in ("member", "colleague")]

    async def _marking(self, issue: Issue, body: Json, notes: list[Json], author: Person) -> _Marking | None:
        """None for an issue that was marked from the start, or where GitLab does not say."""
        if has_tag(body["title"]):
            for note in reversed(notes):
                if (before := issues.title_before(note)) is not None and not has_tag(before):
                    return _Marking(note["author"], seconds(note["created_at"]) if before else 0)
            if author.standing == "member" or issues.LABEL not in map(str.lower, body["labels"]):
                return None
        untouched = seconds(body["updated_at"]) - seconds(body.get("created_at")) < SAME_MOMENT
        return None if untouched and author.standing == "member" else await self._labelling(issue)

    async def _labelling(self, issue: Issue) -> _Marking | None:
        events = await self._api.all_if_there(f"{issue.path}/resource_label_events")
        added = [
            _Marking(event["user"], seconds(event["created_at"]))
            for event in events
            if event["action"] == "add" and event["user"] and event["label"]
            if event["label"]["name"].lower() == issues.LABEL
        ]
        return max(added, key=lambda marking: marking.at, default=None)
