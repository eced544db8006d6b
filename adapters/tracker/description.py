"""A card that has only a description. The tracker cannot compare and swap, so each write may overwrite a reply:
the bot writes seldom, and only straight after a read that found nothing new."""

from contextlib import suppress

from adapters.tracker import area, page, section
from adapters.tracker.commands import TrackerError
from adapters.tracker.memory import Entry, Revision, Shown
from adapters.tracker.page import Page
from adapters.tracker.tickets import Ticket
from adapters.tracker.visit import Visit
from bot.model.card_events import CardEvent, Unsaid
from bot.model.durations import MINUTE
from bot.model.outcomes import Posted
from bot.model.overview import SETTLED
from bot.ports.cards import Outgoing
from bot.ports.errors import NotYet

_READS_BEFORE_A_WRITE = 4
_REVISIONS_KEPT = 20
_ANSWERS_WITHIN = 15 * MINUTE


class DescriptionVisit(Visit):
    async def post(self, post: Outgoing) -> Posted:
        memory = self.memory
        is_awaited = post.purpose in ("ask", "answer") or "outcome" in post.hints
        if is_awaited or await self._cannot_wait(post):
            shown = await self._settled_page()
            section.add(memory, post)
            if not any(each.marker == post.marker and each.landed for each in memory.revisions.values()):
                await self._write(shown, post.marker)
            if is_awaited:
                memory.unanswered_at = None
        else:
            section.add(memory, post)
        await self.notebook.save()
        return Posted(id=f"{self.card.id}/{post.marker}")

    async def hides_the_ask(self, ticket: Ticket) -> bool:
        """Someone deleted the section, or saved an older text over it, and so cannot see what the bot waits for."""
        shown, memory = self._page(ticket), self.memory
        if not memory.latest or (shown.intact and shown.stamp == memory.latest):
            return False
        return bool((await self._open_ask()).serial)

    async def restore(self) -> None:
        await self._write(await self._settled_page(), "")

    def own_text(self, ticket: Ticket) -> str:
        return self._page(ticket).own

    def editor(self, ticket: Ticket) -> None:
        return None

    async def replies(self, ticket: Ticket) -> list[CardEvent]:
        await self.notebook.keep_text(ticket.description)
        if not (shown := self._page(ticket)).stamp:
            return []
        revision = self.memory.revisions.setdefault(shown.stamp, Revision())
        if not revision.landed and revision.body is not None:
            self._has_landed(shown.stamp)
        return [*self._section_edits(shown, revision), *self._area_replies(shown, revision)]

    def _page(self, ticket: Ticket) -> Page:
        try:
            shown = page.parse(ticket.description)
        except ValueError as error:
            raise TrackerError(f"cannot use the card {ticket.id}: {error}") from None
        revision = self.memory.revisions.get(shown.stamp)
        if shown.body is not None or not revision or not revision.body:
            return shown
        # With the first heading gone, the bot's lines must not become part of the requester's text.
        lines, written = shown.own.split("\n"), set(map(page.gist, revision.body))
        start = next((n for n, line in enumerate(lines) if page.gist(line) == page.gist(revision.body[0])), len(lines))
        own = "\n".join(lines[:start]).rstrip().removesuffix("---")
        added = [line for line in lines[start:] if page.gist(line) and page.gist(line) not in written]
        return Page(page.own_text([own.rstrip(), *added]), shown.stamp, area=shown.area)

    def _section_edits(self, shown: Page, revision: Revision) -> list[CardEvent]:
        """People do answer beside a question, or correct the summary in place."""
        if shown.body is None or revision.body is None:
            return []
        before, after = revision.body, _filled(shown.body)
        if page.gist("".join(before)) == page.gist("".join(after)):
            return []
        revision.body = after
        text = self.host.text("tracker.section_edited", removed=_only_in(before, after), added=_only_in(after, before))
        return [self.said(f"{self.card.id}/section", None, text, edit=self.memory.next_id(text))]

    def _area_replies(self, shown: Page, revision: Revision) -> list[CardEvent]:
        gone, kept, new = list(revision.heard), [], []
        for line in area.lines_of(shown.area):
            if old := next((old for old in gone if old[0] == line[0] and old[1].split() == line[1].split()), None):
                gone.remove(old)
                kept.append(old)
            else:
                new.append(line)
        events: list[CardEvent] = [Unsaid(card=self.card, id=id) for id in dict.fromkeys(id for *_, id in gone)]
        if new:
            text = area.words_of(new)
            id = f"{self.card.id}/r{self.memory.next_id(shown.stamp, text)}"
            saw = revision.ask.serial if shown.intact and area.answer(new, revision.ask) else 0
            events.append(self.said(id, None, text, saw=saw))
            kept += [(*line, id) for line in new]
            self.memory.entries.append(Entry(page.defused(self.host.text("tracker.quote", text=text))))
        revision.heard = kept
        return events

    async def _cannot_wait(self, note: Outgoing) -> bool:
        """It answers what a person just did, or no later write would carry it."""
        at = self.memory.unanswered_at
        if at is not None and (note.since or self.host.now()) - at < _ANSWERS_WITHIN:
            return True
        requirement = await self.host.requirement_of(self.card)
        return not requirement or requirement.phase in SETTLED

    async def _open_ask(self) -> Shown:
        requirement, ask = await self.host.requirement_of(self.card), self.memory.ask
        return ask if not requirement or requirement.ask_serial == ask.serial else Shown()

    async def _settled_page(self) -> Page:
        """Handing a reply on takes time, in which another may be saved."""
        await self.hand_on()
        for _ in range(_READS_BEFORE_A_WRITE):
            before = len(self.found)
            ticket = await self.look()
            if len(self.found) == before:
                return self._page(ticket)
        raise NotYet(f"someone is still writing on {self.card.id}")

    async def _write(self, shown: Page, marker: str) -> None:
        memory, words, ask = self.memory, self.host.text, await self._open_ask()
        hint = words("tracker.hint", kind=ask.kind, questions=ask.questions)
        body = f"{section.text(memory)}\n\n{hint}"
        # An attempt that failed may still land, so the next one goes under the same stamp.
        revision = Revision(memory.ask, _filled(body.split("\n")), marker)
        stamp = next((stamp for stamp, tried in memory.revisions.items() if tried == revision), "")
        stamp = stamp or memory.next_id(self.card.key, marker)
        memory.revisions[stamp] = revision
        memory.revisions = dict(list(memory.revisions.items())[-_REVISIONS_KEPT:])
        await self.notebook.save()
        top, bottom = page.stamps(stamp)
        blanks = words("tracker.area", line=area.label_for(ask) if ask.serial else "", questions=ask.questions)
        headings = words("tracker.section", stamp=top), words("tracker.replies", stamp=bottom)
        await self.commands.write(self.card.id, page.compose(shown.own, headings[0], body, headings[1], blanks))
        self._has_landed(stamp)
        await self.notebook.save()
        await self._learn_spelling(stamp)

    def _has_landed(self, stamp: str) -> None:
        memory = self.memory
        memory.latest, revision = stamp, memory.revisions[stamp]
        revision.landed = True
        for entry in memory.entries:
            entry.written = True

    async def _learn_spelling(self, stamp: str) -> None:
        """A tracker may store the section in its own way, which must not look like a person's edit."""
        with suppress(TrackerError):
            shown = self._page(await self.commands.read(self.card.id))
            if shown.stamp == stamp and shown.body:
                self.memory.revisions[stamp].body = _filled(shown.body)
                await self.notebook.save()


def _filled(lines: tuple[str, ...] | list[str]) -> list[str]:
    return [line for line in lines if page.gist(line)]


def _only_in(lines: list[str], others: list[str]) -> list[str]:
    known = set(map(page.gist, others))
    return [line for line in lines if page.gist(line) not in known]
