"""`reqbot demo`."""

import asyncio
import os
import signal
import time
from contextlib import suppress
from typing import Any, get_args

import click

from bot.app import acts, queries
from bot.app.demo.environment import DemoEnvironment, demo_environment
from bot.app.errors import Mistake
from bot.cli.common import INTERRUPTED, say, synchronous
from bot.cli.following import Follower, Keyboard, is_at_rest
from bot.cli.printing import plain, unmarked
from bot.cli.session import POLL_SECONDS, Session, log_only_faults
from bot.model.cards import LOCAL, Person, message
from bot.model.requirement import Requirement
from bot.model.settings import Language, Settings
from bot.model.walkthroughs import failed

_FAULTS = ("connection refused", "password authentication failed", "")
_SECONDS_A_STEP = 0.7
"""For a person, who should have time to see each step go by."""
_ALERT_WITHIN = 30
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_COLLEAGUE = Person(LOCAL, "mei", "Mei", "member")


def language_of_locale() -> str:
    locale = next(filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), "C").partition(".")[0]
    if locale in ("zh_TW", "zh_HK", "zh_MO") or "Hant" in locale:
        return "zh-TW"
    return "zh-CN" if locale in ("C", "POSIX") or locale.startswith("zh") else "en"


@click.command()
@click.option("--auto", is_flag=True, help="Play the requester too, and exit.")
@click.option(
    "--language",
    type=click.Choice(get_args(Language), case_sensitive=False),
    default=language_of_locale,
    metavar=f"[{'|'.join(get_args(Language))}]",
    help="Default: your locale's, or else zh-CN.",
)
@synchronous
async def demo(auto: bool, language: str) -> None:
    """Watch the whole job on a sample repository, with a scripted agent. You are the requester.

    It needs no account and no settings, and works in a temporary folder that it removes.

    \b
    Examples:
      reqbot demo
      reqbot demo --auto --language en
    """
    log_only_faults()
    task = asyncio.current_task()
    assert task
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Only once: a second Ctrl-C must not cut the tidying up short.
        asyncio.get_running_loop().add_signal_handler(stop, lambda: task.cancelling() or task.cancel())
    pace = _SECONDS_A_STEP if Keyboard().is_terminal and not auto else 0
    try:
        async with demo_environment(language, console=not auto, seconds_a_step=pace) as environment:
            await _Demo(environment, auto).run()
    except asyncio.CancelledError:
        say()
        raise click.exceptions.Exit(INTERRUPTED) from None


class _Requester(Keyboard):
    """The user, with a suggestion for each reply. Where nobody can type, it gives the suggestions itself."""

    def __init__(self, settings: Settings, auto: bool) -> None:
        super().__init__()
        self._settings, self.plays = settings, auto
        self.is_terminal &= not auto

    def invite(self, r: Requirement | None = None) -> None:
        if r and self.is_terminal:
            say(plain(self._settings, message("demo.hint", reply=self._suggestion(r))), dim=True)
        super().invite(r)

    def poll(self, r: Requirement | None = None) -> str | None:
        try:
            text = "" if self.plays else super().poll(r)
        except EOFError:
            if self.is_terminal:
                raise
            text, self.plays = "", True
        if text == "" and r and is_at_rest(r):
            text = self._suggestion(r)
            if self.is_terminal:
                say(f"> {text}")
        return text

    def _suggestion(self, r: Requirement) -> str:
        kind = r.ask.kind if r.ask else ""
        if r.work.pause or kind == "stop":
            return "*resume" if r.work.pause else "*retry"
        name = "feedback" if (kind, r.summary.version) == ("requirement", 1) else kind
        return plain(self._settings, message(f"demo.reply.{name if name in ('feedback', 'acceptance') else 'yes'}"))


class _Demo:
    def __init__(self, environment: DemoEnvironment, auto: bool) -> None:
        self._environment, self._bot = environment, environment.bot
        self._session = Session(environment.bot.settings, environment.bot.store, environment.bot.submit)
        self._requester = _Requester(environment.bot.settings, auto)

    async def run(self) -> None:
        self._narrate("intro", plays=self._requester.plays)
        if not self._environment.has_browser:
            say(self._text("no_browser") + "\n", fg="yellow")
        await self._offer_console()
        self._narrate("card")
        say(f"> {self._text('export.card')}\n")
        follower = await self._open("export", acts.operator())
        follower.go_back_to_the_start()
        async with asyncio.TaskGroup() as tasks:
            colleague = tasks.create_task(self._play_a_colleague())
            watching = tasks.create_task(self._show_failed_walkthrough(follower.r.id))
            await follower.follow(self._requester, until=())
            colleague.cancel()
            watching.cancel()
        if not follower.r.finished:
            if self._requester.plays:
                raise Mistake("the demo could not finish; the last message above says why")
            return
        await self._show_work(follower.r)
        await self._show_alert()
        self._narrate("outro")
        if not self._requester.plays:
            await self._wait_to_leave()

    async def _open(self, story: str, author: Person) -> Follower:
        card = acts.new_card(self._bot.settings, author, self._text(f"{story}.card"), "", time.time())
        await self._session.send(card)
        return Follower(self._session, await queries.requirement(self._bot.store, await self._session.id_of(card.card)))

    async def _play_a_colleague(self) -> None:
        """So that the console has requirements in other states: a question open, one answered, one delivered."""
        if not self._bot.console:
            return
        r = [await self._open(story, _COLLEAGUE) for story in ("coupons", "history", "typo")][-1].r
        while not r.ask:
            await asyncio.sleep(POLL_SECONDS)
            r = await queries.requirement(self._bot.store, r.id)
        await self._session.send(acts.reply(r, _COLLEAGUE, self._text("reply.yes"), r.ask.serial, time.time()))

    async def _show_failed_walkthrough(self, id: str) -> None:
        """The thread says nothing of a failure that the agent mends, so the demo does."""
        while not (replays := failed((await queries.requirement(self._bot.store, id)).delivery.replays)):
            await asyncio.sleep(POLL_SECONDS)
        self._narrate("failed", number=replays[0].walkthrough.criterion)
        say(f"{replays[0].failure.error if replays[0].failure else ''}\n", fg="red")

    async def _offer_console(self) -> None:
        if console := self._bot.console:
            say(self._text("console", link=await console.login_link(acts.operator())) + "\n")

    async def _show_work(self, r: Requirement) -> None:
        for checkout in (each for each in r.checkouts if each.draft_url):
            self._narrate("draft")
            say(unmarked(self._environment.draft(r.id)).strip() + "\n")
            self._narrate("diff", branch=checkout.branch)
            for line in (await self._environment.diff(checkout)).splitlines():
                say(line, fg=_DIFF_COLOURS.get(line[:1]))
            say()

    async def _show_alert(self) -> None:
        self._narrate("alert")
        for fault in _FAULTS:
            told, deadline = len(self._environment.alerts()), time.monotonic() + _ALERT_WITHIN
            self._environment.set_fault(fault)
            while not (news := self._environment.alerts()[told:]):
                if time.monotonic() > deadline:
                    raise Mistake("the demo's alert did not arrive; run it with REQBOT_DEBUG=1 to see why")
                await asyncio.sleep(POLL_SECONDS)
            say(news[0] + "\n")

    async def _wait_to_leave(self) -> None:
        if not self._bot.console:
            return
        await self._offer_console()
        say(self._text("leave"), dim=True)
        with suppress(EOFError):
            while self._requester.poll() is None:
                await asyncio.sleep(POLL_SECONDS)

    def _narrate(self, key: str, **values: Any) -> None:
        title, _, rest = self._text(key, **values).partition("\n")
        say(f"── {title} ──", fg="magenta", bold=True)
        say(f"{rest}\n" if rest else "")

    def _text(self, key: str, **values: Any) -> str:
        return plain(self._bot.settings, message(f"demo.{key}", **values))
