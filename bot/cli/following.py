"""Following one requirement in a terminal: printing what happens, and passing on what the user types."""

import asyncio
import os
import select
import sys
import time
from datetime import datetime

import click

from bot.app import acts, queries
from bot.app.errors import Mistake
from bot.cli.common import say
from bot.cli.printing import answer, plain, print_line
from bot.cli.session import POLL_SECONDS, Session
from bot.model.cards import message
from bot.model.commands import COMMANDS
from bot.model.limits import REPLY_CHARACTERS
from bot.model.requirement import Requirement
from bot.model.stages import SETTLED, STAGES
from bot.rules.alerts import open_alerts
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.thread import status
from bot.text.commands import read_command

_LONGEST = 4 * REPLY_CHARACTERS + 4
"""In bytes. Anything longer is refused, so there is no need to read on."""
_ANSWERED_WITHIN = 5
_STATUS_AGAIN_AFTER = 300
_UNATTENDED_TIMEOUT = 15
_REFUSALS = (
    *("command.not_yours", "command.finished", "command.nothing_to", "command.usage", "command.mistyped"),
    *("budget.not_yours", "pause.not_paused", "pause.other_order", "handover.not_a_member", "consent."),
    *("done.unknown", "done.pending", "done.undecided", "takeover.stands", "takeover.no", "instructed.too_much"),
)
"""The bot has declined a reply if its answer's key starts with one of these."""


class Keyboard:
    def __init__(self) -> None:
        self.is_terminal = bool(sys.stdin) and sys.stdin.isatty()
        self._unread, self._ended = b"", not sys.stdin

    def invite(self, r: Requirement | None = None) -> None:
        if self.is_terminal:
            click.secho("> ", fg="green", bold=True, nl=False)

    def poll(self, r: Requirement | None = None) -> str | None:
        """The next reply, if one is whole. Raises EOFError when none will come."""
        while self._wants_more() and select.select([sys.stdin], [], [], 0)[0]:
            chunk = os.read(sys.stdin.fileno(), _LONGEST)
            self._unread, self._ended = self._unread + chunk, not chunk
        if self._ended and not self._unread:
            raise EOFError
        if not (self._ended or b"\n" in self._unread or len(self._unread) > _LONGEST):
            return None
        # Pasted lines are one reply: the 好的 that opens it must not confirm by itself.
        reply, _, self._unread = (self._unread, b"", b"") if self.is_terminal else self._unread.partition(b"\n")
        return reply.decode("utf-8-sig", "surrogateescape").strip()

    def _wants_more(self) -> bool:
        return not self._ended and len(self._unread) <= _LONGEST and (self.is_terminal or b"\n" not in self._unread)


class Follower:
    def __init__(self, session: Session, r: Requirement) -> None:
        """It starts from now. `r` is always the requirement as the user last saw it."""
        self.r, self.refused = r, False
        self.session, self._shown = session, r.thread.lines
        self._own: set[str] = set()
        self._problems: set[tuple[str, str]] = set()
        self._status, self._status_at = "", 0.0
        self._invited = self._cannot_start = False
        self._began = time.time()

    async def go_back_to_the_ask(self) -> None:
        """Have the open ask printed again, or else the bot's last words."""
        thread = await queries.thread(self.session.store, self.r.id)
        last = max((number for number, line in enumerate(thread) if line.message), default=len(thread))
        self._shown = self.r.ask.line if self.r.ask and self.r.ask.body else last

    def go_back_to_the_start(self) -> None:
        self._shown = 1  # the card's own text is the user's

    async def reply(self, text: str) -> bool:
        """Whether it has been applied."""
        session, r, command = self.session, self.r, read_command(text)
        if command and COMMANDS[command.name].read_only:
            say(await answer(session.settings, session.store, command.name, command.target or r.id) + "\n")
            return True
        said = acts.reply(r, acts.operator(), text, r.serial if r.ask else 0, time.time())
        self._own.add(said.id)
        self.refused = False
        return await session.send(said)

    async def print_answer(self) -> None:
        """What the bot says at once, without waiting for any agent."""
        deadline = time.monotonic() + _ANSWERED_WITHIN
        while (r := await self._print_news()) and time.monotonic() < deadline:
            if not _owes_an_answer(r) and (not r.approvals.consents or r.conversation.is_busy):
                return
            await asyncio.sleep(POLL_SECONDS)

    async def follow(self, keyboard: Keyboard | None, until: tuple[str, ...] = ("acceptance", "answered")) -> None:
        """Until it is over, or at rest in one of these phases, or at rest with no reply to come.

        A terminal is read at any time. A pipe's next line is kept for the next time that a person is needed.
        """
        last, free_at = None, time.monotonic()
        while True:
            r = await self._print_news()
            rests = is_at_rest(r) and not await self._has_busy_parts(r)
            is_there = r.phase in until and not r.work.pause and not (r.ask and r.ask.lane)
            is_done = r.finished or is_there or _waits_for_others(r)
            if rests and (is_done or not keyboard):
                return
            if not await self.session.is_served():
                raise Mistake(f"the bot has stopped; start it again, or carry on with `reqbot reply {r.id}`")
            if not self._is_stuck(r):
                free_at = time.monotonic()
            elif time.monotonic() > free_at + _UNATTENDED_TIMEOUT:
                raise Mistake(f"{r.id} is held for the reason above; fix that, and carry on with `reqbot reply {r.id}`")
            if keyboard and rests and not self._invited:
                keyboard.invite(r)
                self._invited = True
            await asyncio.sleep(POLL_SECONDS)
            try:
                text = keyboard.poll(r) if keyboard and (rests or keyboard.is_terminal) else None
            except EOFError:
                self._end_prompt_line()
                keyboard = None
                continue
            if keyboard and text is not None:
                if not keyboard.is_terminal and text and last == (last := (text, r.approvals.serial)):
                    return  # the same line again, as from `yes`, would change nothing however often it came
                await self._send_typed(text, keyboard)

    async def _has_busy_parts(self, r: Requirement) -> bool:
        """Whether its parts still need the loop that this process runs."""
        for part in r.relations.parts if r.phase == "parts" and self.session.submit else []:
            if not part.id or not is_at_rest(await queries.requirement(self.session.store, part.id)):
                return True
        return False

    def _is_stuck(self, r: Requirement) -> bool:
        """Whether a fault holds it while this process runs the loop for a script. Nobody would ever end that wait."""
        hold = r.placement.hold
        is_fault = bool(hold and hold.reason in ("unhealthy", "login", "maintenance", "machine"))
        return (is_fault or self._cannot_start) and bool(self.session.submit) and not os.isatty(0)

    async def _send_typed(self, text: str, keyboard: Keyboard) -> None:
        self._invited = False
        if not text:
            return
        say("" if keyboard.is_terminal else f"> {text[:1000]}\n")
        try:
            await self.reply(text)
        except Mistake as mistake:
            if not keyboard.is_terminal:
                raise  # the next line may be a yes to what this one should have changed
            say(f"Error: {mistake}", err=True)

    async def _print_news(self) -> Requirement:
        settings, store = self.session.settings, self.session.store
        r = self.r = await queries.requirement(store, self.r.id)
        for line in (await queries.thread(store, r.id, self._shown))[: r.thread.lines - self._shown]:
            if line.id not in self._own:
                self._end_prompt_line()
                await print_line(settings, store, r.id, line)
                self.refused |= bool(self._own and line.message and line.message.key.startswith(_REFUSALS))
        self._shown = r.thread.lines
        if not is_at_rest(r):
            self._print_status(r)
            await self._print_problems()
        return r

    def _print_status(self, r: Requirement) -> None:
        settings, now = self.session.settings, time.time()
        if r.approvals.consents and not r.conversation.is_busy:
            return  # the yes is settled in a moment
        # The card's line would go on saying that a person is awaited.
        is_answering = r.ask and r.conversation.is_busy and not r.placement.hold and not r.conversation.step.booked
        words = plain(settings, message("terminal.answering", id=r.id) if is_answering else status.line(r, now))
        if words != self._status or now > self._status_at + _STATUS_AGAIN_AFTER:
            self._end_prompt_line()
            say(f"{datetime.fromtimestamp(now, settings.zone):%H:%M:%S} {words}\n", dim=True)
            self._status, self._status_at = words, now

    async def _print_problems(self) -> None:
        """A thread does not show a problem's cause, but the person at this terminal is the one to fix it."""
        found = [each for each in open_alerts(await queries.alerts(self.session.store)) if not each.hidden]
        for each in found:
            if (each.id, each.content) not in self._problems:
                say(plain(self.session.settings, each.message) + "\n", fg="yellow")
        self._problems = {(each.id, each.content) for each in found}
        # An alert from before this command may be fixed already, since it clears only once its step has worked.
        failing = {each.subject for each in found if each.kind in ("setup", "effect") and each.since > self._began}
        runtimes = (agent.runtime for agent in self.session.settings.agents.by_role.values())
        self._cannot_start = bool(failing & {*self.r.summary.repos, *runtimes})

    def _end_prompt_line(self) -> None:
        if self._invited:
            say()
        self._invited = False

    def say_how_to_go_on(self) -> None:
        r, pause = self.r, self.r.work.pause
        if r.phase in SETTLED:
            return
        ask = r.ask if is_at_rest(r) else None
        waits: str = "nothing" if self.session.submit else "served"
        if pause and not pause.preempted:
            waits = "taken_over" if pause.takeover else "paused"
        elif ask:
            waits = ask.kind
        others = [part.id for part in r.relations.parts if part.id and part.phase not in SETTLED] or r.relations.after
        words = message(
            "terminal.next",
            id=r.id,
            waits=waits,
            urgent=pause.for_urgent if pause and not pause.preempted else "",
            questions=bool(ask and ask.questions),
            others=others if _waits_for_others(r) else [],
        )
        say(plain(self.session.settings, words), dim=True, err=True)


def is_at_rest(r: Requirement) -> bool:
    """Nothing more will happen until a person says something."""
    is_talking = r.conversation.is_busy and not asks.stops(r, "talk") and not r.closed
    if is_talking or r.approvals.consents or _owes_an_answer(r):
        return False
    is_paused = r.work.pause and not r.work.pause.preempted
    is_asking = r.ask and not r.ask.ends_by_itself
    return bool(is_paused or is_asking or r.closed or r.phase in SETTLED or _waits_for_others(r))


def _owes_an_answer(r: Requirement) -> bool:
    """Whether a command is still unanswered because it needs git or a new card first."""
    takeover = r.work.pause and r.work.pause.takeover
    return bool(r.work.closeout or r.relations.new_cards or (takeover and takeover.state != "told"))


def _waits_for_others(r: Requirement) -> bool:
    """A split requirement waits for its parts, and a part for the parts before it."""
    return STAGES[r.phase].kind == "others" and not r.ask
