"""A card on which people and the bot talk in the description, since it has no comments.

A tracker cannot refuse a write over a text that has changed, so each write may overwrite a reply. The bot therefore
writes seldom, and only straight after a read that found nothing new.
"""

from contextlib import suppress

import msgspec

from adapters.tracker import layout
from adapters.tracker.commands import TrackerCard, TrackerError
from adapters.tracker.layout import Description
from adapters.tracker.state import CardState, Entry, Revision, ShownAsk, fingerprint
from adapters.tracker.sync import CardSync
from bot.model.card_events import CardEvent, Unsaid
from bot.model.durations import DAY, MINUTE
from bot.model.outcomes import Posted
from bot.model.stages import SETTLED
from bot.ports.cards import Outgoing
from bot.ports.errors import NotYet

_READS_BEFORE_A_WRITE = 4
_REVISIONS_KEPT = 20
_ANSWERS_WITHIN = 15 * MINUTE
_MOST_ENTRIES = 12
_MOST_CHARACTERS = 12_000
_MARKERS_KEPT = 50
_BACKUPS_KEPT_FOR = 30 * DAY


class DescriptionSync(CardSync):
    async def post(self, post: Outgoing) -> Posted:
        state = self.state
        is_awaited = post.purpose in ("ask", "answer") or "outcome" in post.hints
        if is_awaited or await self._cannot_wait(post):
            shown = await self._read_until_unchanged()
            _add_post(state, post)
            if not any(each.marker == post.marker and each.landed for each in state.revisions.values()):
                await self._write(shown, post.marker)
            if is_awaited:
                state.unanswered_at = None
        else:
            _add_post(state, post)
        await self.save()
        return Posted(id=f"{self.card.id}/{post.marker}")

    async def hides_the_ask(self, fetched: TrackerCard) -> bool:
        """Someone deleted the section, or saved an older text over it, and so cannot see what the bot waits for."""
        shown, state = self._parse(fetched), self.state
        if not state.latest or (shown.intact and shown.stamp == state.latest):
            return False
        return bool((await self._open_ask()).serial)

    async def restore(self) -> None:
        await self._write(await self._read_until_unchanged(), "")

    def requester_text(self, fetched: TrackerCard) -> str:
        return self._parse(fetched).requester_text

    def editor(self, fetched: TrackerCard) -> None:
        return None

    async def replies(self, fetched: TrackerCard) -> list[CardEvent]:
        await self._back_up(fetched.description)
        if not (shown := self._parse(fetched)).stamp:
            return []
        revision = self.state.revisions.setdefault(shown.stamp, Revision())
        if not revision.landed and revision.body is not None:
            self._mark_written(shown.stamp)
        return [*self._section_edits(shown, revision), *self._area_replies(shown, revision)]

    async def _back_up(self, text: str) -> None:
        """Each description that the bot read is kept, so that a person can recover one that was overwritten."""
        state = self.state
        if (seen := fingerprint(text)) != state.last_text:
            state.texts, state.last_text = state.texts + 1, seen
            key = f"tracker:{self.commands.name}:card:{self.card.id}:text:{state.texts}"
            await self.host.store.remember(key, msgspec.json.encode(text), _BACKUPS_KEPT_FOR)

    def _parse(self, fetched: TrackerCard) -> Description:
        try:
            shown = layout.parse(fetched.description)
        except ValueError as error:
            raise TrackerError(f"cannot use the card {fetched.id}: {error}") from None
        revision = self.state.revisions.get(shown.stamp)
        if shown.section is not None or not revision or not revision.body:
            return shown
        # With the first heading gone, the bot's lines must not become part of the requester's text.
        lines, first = shown.requester_text.split("\n"), layout.without_markup(revision.body[0])
        start = next((n for n, line in enumerate(lines) if layout.without_markup(line) == first), len(lines))
        own = "\n".join(lines[:start]).rstrip().removesuffix("---")
        added = _only_in(_non_blank(lines[start:]), revision.body)
        return Description(layout.trimmed([own.rstrip(), *added]), shown.stamp, area=shown.area)

    def _section_edits(self, shown: Description, revision: Revision) -> list[CardEvent]:
        """People do answer beside a question, or correct the summary in place."""
        if shown.section is None or revision.body is None:
            return []
        before, after = revision.body, _non_blank(shown.section)
        if layout.without_markup("".join(before)) == layout.without_markup("".join(after)):
            return []
        revision.body = after
        text = self.host.text("tracker.section_edited", removed=_only_in(before, after), added=_only_in(after, before))
        return [self.said(f"{self.card.id}/section", None, text, edit=self.state.next_id(text))]

    def _area_replies(self, shown: Description, revision: Revision) -> list[CardEvent]:
        gone, kept, new = list(revision.reply_lines), [], []
        for line in layout.reply_lines(shown.area):
            if old := next((old for old in gone if old[0] == line[0] and old[1].split() == line[1].split()), None):
                gone.remove(old)
                kept.append(old)
            else:
                new.append(line)
        deleted = dict.fromkeys(id for *_, id in gone)
        events: list[CardEvent] = [Unsaid(card=self.card, id=id) for id in deleted]
        self.state.entries = [entry for entry in self.state.entries if entry.reply not in deleted]
        if new:
            text = layout.reply_text(new)
            id = f"{self.card.id}/r{self.state.next_id(shown.stamp, text)}"
            saw = revision.ask.serial if shown.intact and layout.answers_ask(new, revision.ask) else 0
            events.append(self.said(id, None, text, saw=saw))
            kept += [(*line, id) for line in new]
            self.state.entries.append(Entry(layout.sanitized(self.host.text("tracker.quote", text=text)), reply=id))
        revision.reply_lines = kept
        return events

    async def _cannot_wait(self, note: Outgoing) -> bool:
        """A note is written at once if it answers what a person just did, or if no later write would carry it."""
        at = self.state.unanswered_at
        if at is not None and (note.since or self.host.now()) - at < _ANSWERS_WITHIN:
            return True
        requirement = await self.host.requirement_of(self.card)
        return not requirement or requirement.phase in SETTLED

    async def _open_ask(self) -> ShownAsk:
        requirement, ask = await self.host.requirement_of(self.card), self.state.ask
        return ask if not requirement or requirement.ask_serial == ask.serial else ShownAsk()

    async def _read_until_unchanged(self) -> Description:
        """Submitting a reply takes time, in which someone may save another one."""
        await self.submit_unsent()
        for _ in range(_READS_BEFORE_A_WRITE):
            before = len(self.submitted)
            fetched = await self.refresh()
            if len(self.submitted) == before:
                return self._parse(fetched)
        raise NotYet(f"someone is still writing on {self.card.id}")

    async def _write(self, shown: Description, marker: str) -> None:
        state, words, ask = self.state, self.host.text, await self._open_ask()
        hint = words("tracker.hint", kind=ask.kind, questions=ask.questions)
        body = f"{_section_text(state)}\n\n{hint}"
        # An attempt that failed may still land, so the next one goes under the same stamp.
        revision = Revision(state.ask, _non_blank(body.split("\n")), marker)
        stamp = next((stamp for stamp, tried in state.revisions.items() if tried == revision), "")
        stamp = stamp or state.next_id(self.card.key, marker)
        state.revisions[stamp] = revision
        state.revisions = dict(list(state.revisions.items())[-_REVISIONS_KEPT:])
        await self.save()
        top, bottom = layout.heading_stamps(stamp)
        blanks = words("tracker.area", line=layout.label_for(ask) if ask.serial else "", questions=ask.questions)
        headings = words("tracker.section", stamp=top), words("tracker.replies", stamp=bottom)
        await self.commands.write(
            self.card.id, layout.compose(shown.requester_text, headings[0], body, headings[1], blanks)
        )
        self._mark_written(stamp)
        await self.save()
        await self._note_stored_text(stamp)

    def _mark_written(self, stamp: str) -> None:
        state = self.state
        state.latest, revision = stamp, state.revisions[stamp]
        revision.landed = True
        for entry in state.entries:
            entry.written = True

    async def _note_stored_text(self, stamp: str) -> None:
        """A tracker may store the section in its own way, which must not look like a person's edit."""
        with suppress(TrackerError):
            shown = self._parse(await self.commands.read(self.card.id))
            if shown.stamp == stamp and shown.section:
                self.state.revisions[stamp].body = _non_blank(shown.section)
                await self.save()


def _add_post(state: CardState, post: Outgoing) -> None:
    if post.marker in state.markers:
        return
    state.markers = [*state.markers, post.marker][-_MARKERS_KEPT:]
    entry, hints = Entry(layout.sanitized(post.markdown)), post.hints
    if post.purpose == "ask":
        state.ask = ShownAsk(hints["serial"], hints["kind"], hints["questions"])
        entry.ask, entry.whole = state.ask.kind, hints.get("whole", True)
    if entry.whole:
        # A new summary also voids the plan and the delivery that were made from the old one.
        state.entries = [old for old in state.entries if not old.ask or entry.ask not in (old.ask, "requirement")]
    state.entries.append(entry)


def _section_text(state: CardState) -> str:
    """Drops the oldest posts if the section is too long. Posts that were never shown stay. So does each ask that was
    written out in full, since a later one-line ask may refer to it."""
    entries = state.entries
    last_ask = next((entry for entry in reversed(entries) if entry.ask), None)
    for old in [entry for entry in entries if entry.written and not entry.whole and entry is not last_ask]:
        if len(entries) > _MOST_ENTRIES or sum(len(entry.text) for entry in entries) > _MOST_CHARACTERS:
            entries.remove(old)
    return "\n\n".join(entry.text for entry in entries)


def _non_blank(lines: tuple[str, ...] | list[str]) -> list[str]:
    return [line for line in lines if layout.without_markup(line)]


def _only_in(lines: list[str], others: list[str]) -> list[str]:
    known = set(map(layout.without_markup, others))
    return [line for line in lines if layout.without_markup(line) not in known]
