"""Each tracker is a service of its own, under its name. `doctor` runs only the commands that read."""

import asyncio
from collections.abc import Iterator, Mapping
from pathlib import Path

from adapters.tracker.cards import TrackerCards
from adapters.tracker.commands import Commands, TrackerCard, TrackerError, configured
from adapters.tracker.polling import Poller
from adapters.tracker.settings import TrackerSettings
from bot.ports.errors import Gone, Refused
from bot.ports.plugin import Adapter, Finding, Host
from bot.support import programs

_LOOK_FOR_NEW_TRACKERS_EVERY = 5


class _CardsByTracker(Mapping[str, TrackerCards]):
    """Follows the settings, which may gain or lose a tracker while the bot serves."""

    def __init__(self, host: Host) -> None:
        self._host, self._made = host, dict[str, TrackerCards]()

    def __getitem__(self, name: str) -> TrackerCards:
        if name not in configured(self._host):
            raise KeyError(name)
        return self._made.setdefault(name, TrackerCards(self._host, name))

    def __iter__(self) -> Iterator[str]:
        return iter(configured(self._host))

    def __len__(self) -> int:
        return len(configured(self._host))


class Trackers(Adapter):
    def __init__(self, host: Host) -> None:
        self._host, self._services = host, _CardsByTracker(host)
        super().__init__(cards=self._services)

    async def start(self) -> None:
        for tracker in configured(self._host).values():
            for conflict in _setting_conflicts(self._host, tracker):
                raise Refused(f"{conflict.subject}: {conflict.text}; {conflict.cure}")

    async def poll(self) -> None:
        pollers: dict[str, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as tasks:
            while True:
                for name, cards in self._services.items():
                    if name not in pollers or pollers[name].done():
                        pollers[name] = tasks.create_task(Poller(self._host, cards).follow())
                await asyncio.sleep(_LOOK_FOR_NEW_TRACKERS_EVERY)

    async def examine(self) -> list[Finding]:
        examined = (_examine(self._host, cards.commands) for cards in self._services.values())
        return [finding for findings in await asyncio.gather(*examined) for finding in findings]


def _setting_conflicts(host: Host, tracker: TrackerSettings) -> list[Finding]:
    """What does not agree with the rest of the settings."""
    name, subject, found = tracker.name, f"tracker {tracker.name}", []
    if tracker.repo not in (repo.name for repo in host.settings.repos):
        found.append(Finding(subject, False, f"there is no repository {tracker.repo}", "name one from [[repos]]"))
    if any(name in adapter.cards for key, adapter in host.adapters.items() if key != "tracker"):
        found.append(Finding(subject, False, f"another service is called {name}", "give the tracker another name"))
    return found


async def _examine(host: Host, commands: Commands) -> list[Finding]:
    tracker, subject = commands.settings, f"tracker {commands.name}"
    findings = _setting_conflicts(host, tracker)
    folder = host.settings.file.parent if host.settings.file else Path()
    for key in ("describe", "comment", "status"):
        if (command := getattr(tracker, key)) and not programs.find(command[0], folder):
            findings.append(Finding(subject, False, f"`{key}` cannot run {command[0]}", "install it, or give its path"))
    if not any(tracker.name in accounts for accounts in host.settings.people.values()):
        cure = f'give each person under [people] their account, like {tracker.name} = "mei"'
        findings.append(Finding(subject, True, "nobody is a member, so every card is refused", cure, warning=True))
    try:
        ids = await commands.ids()
        fetched = await commands.read(ids[0]) if ids else None
    except (TrackerError, Gone) as error:
        return [*findings, Finding(subject, False, str(error), "run the command by hand, and check `fields`")]
    if not fetched:
        cure = "make a card and run doctor again"
        return [*findings, Finding(subject, True, "it lists no card, so `read` was not tried", cure, warning=True)]
    text = f"cards listed: {len(ids)}; {fetched.id} is {fetched.title!r} by {fetched.author}"
    return [*findings, Finding(subject, True, text), *_warnings(subject, tracker, fetched)]


def _warnings(subject: str, tracker: TrackerSettings, fetched: TrackerCard) -> list[Finding]:
    warnings = [
        (tracker.describe, "whoever may edit a card confirms for its author", "use `comment` if it has comments"),
        (tracker.fields.url and not fetched.url, "fields.url finds nothing", "correct it or take it out"),
        (
            tracker.fields.comment_time and any(comment.at is None for comment in fetched.comments),
            "fields.comment_time finds no time, so the order of comments decides",
            "have it give ISO 8601 or Unix time",
        ),
    ]
    return [Finding(subject, True, text, cure, warning=True) for applies, text, cure in warnings if applies]
