"""The wizard's questions about one service: its address, its secrets and its channels."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name
from typing import TypeVar

from bot.app import plugins
from bot.app.config_edit import Edit
from bot.app.configuring import auto
from bot.app.configuring.dialog import Dialog, put_valid, split_names
from bot.app.errors import Mistake
from bot.app.read_only import read_only_bot
from bot.model.settings import Repo
from bot.ports.errors import words_of
from bot.ports.plugin import Host, Manifest
from bot.support import secrets
from bot.support.directory import Channel, Colleague, channels_named, people_named
from bot.support.guide import Guide, Listing

_T = TypeVar("_T")


@dataclass
class Service:
    manifest: Manifest
    guide: Guide
    edit: Edit
    listing: Listing | None = None
    """None where it could not be read, so that ids have to be typed."""

    def people_named(self, typed: str) -> list[Colleague]:
        if not self.listing:
            return [Colleague(typed, typed, "")]
        if find := self.guide.find_people:
            return self.call(lambda host: find(host, typed))
        return people_named(typed, self.listing.people)

    def call(self, work: Callable[[Host], Awaitable[_T]]) -> _T:
        async def run() -> _T:
            async with read_only_bot(self.edit.settings()) as bot:
                return await work(bot)

        try:
            return asyncio.run(run())
        except Exception as error:
            raise Mistake(secrets.mask(words_of(error))) from None


def set_up(dialog: Dialog, edit: Edit, suggested: dict[str, dict[str, str]]) -> list[Service]:
    """Those that the person wants. `suggested` are the keys that the repositories suggest, by section."""
    manifests = sorted(plugins.manifests().values(), key=lambda each: (each.name != "slack", not each.alert_key))
    offered = {each.name: Service(each, resolve_name(each.wizard), edit) for each in manifests if each.wizard}
    likely = [
        name
        for name, each in offered.items()
        if each.manifest.section in (*edit.table, *suggested) or not plugins.missing_secrets(each.manifest)
    ]

    def pick(answer: str) -> list[Service]:
        names = answer.lower().replace(",", " ").replace("，", " ").split()
        if unknown := [name for name in names if name not in offered]:
            raise Mistake(f"{unknown[0]} is none of {', '.join(offered)}")
        return [each for name, each in offered.items() if name in names]

    dialog.heading("Services")
    chosen = []
    for service in dialog.ask_until_valid(f"Services to set up ({', '.join(offered)})", ", ".join(likely), pick):
        dialog.heading(service.guide.title)
        before = edit.text
        try:
            _connect(dialog, service, suggested.get(service.manifest.section, {}))
        except Mistake as mistake:
            dialog.say(f"  {mistake}")
            edit.text = before
        else:
            _ask_places(dialog, service)
            chosen.append(service)
    return chosen


def _connect(dialog: Dialog, service: Service, suggested: dict[str, str]) -> None:
    edit, guide, section = service.edit, service.guide, service.manifest.section
    found = suggested | edit.table.get(section, {})
    for key, (question, default) in guide.questions.items():
        ask = dialog.fill_missing if key in found else dialog.fill
        ask(edit, (section, key), question, found.get(key, default))
    put_valid(edit, (section,), suggested | edit.table.get(section, {}))

    async def steps(host: Host) -> list[str]:
        return guide.steps(host)

    if wanted := plugins.missing_secrets(service.manifest):
        dialog.list_numbered(service.call(steps))
    while _take_secrets(dialog, wanted):
        try:
            service.listing = service.call(guide.listing)
        except Mistake as mistake:
            dialog.say(f"  {mistake}")
            wanted = list(service.manifest.secrets)
        else:
            dialog.say(f"  Connected to {service.listing.workspace}.")
            return
    dialog.say("  Names cannot be looked up, so type ids below.")


def _take_secrets(dialog: Dialog, names: list[str]) -> bool:
    for name in names:
        if not (value := dialog.ask(f"{name} (for this run only, never saved; Enter to do without)", hidden=True)):
            return False
        os.environ[name] = value
        secrets.take([name])
    return True


def _ask_places(dialog: Dialog, service: Service) -> None:
    edit, manifest = service.edit, service.manifest
    for index, repo in enumerate(edit.settings().repos if manifest.place_key else []):
        keys, now = ("repos", index, manifest.place_key), repo.places.get(manifest.name, [])
        if manifest.place_key in Repo.model_fields:
            # With the service's address now known, the remote may name the project after all.
            project = asyncio.run(auto.find_project(edit, index))
            now = now or ([project.path] if project and project.key == manifest.place_key else [])
            dialog.fill_missing(edit, keys, f"The project of {repo.name}, like team/shop", "".join(now))
        else:
            question = f"Channels that take cards for {repo.name}"
            dialog.fill_missing(edit, keys, question, _names(service, now), partial(_channels, dialog, service))
    if manifest.alert_key and dialog.asks_all:
        default = _names(service, [edit.settings().alerts.channels.get(manifest.name, "")])
        read = partial(_channel, dialog, service)
        dialog.fill(edit, ("alerts", manifest.alert_key), "The channel for alerts", default, lambda t: t and read(t))


def _names(service: Service, ids: list[str]) -> str:
    """An id stays where its name would not lead back to it."""
    channels = service.listing.channels if service.listing else []
    names = {each.id: each.name for each in channels if each.id in ids and split_names(each.name) == [each.name]}
    return ", ".join(names[id] if id in names and len(channels_named(names[id], channels)) == 1 else id for id in ids)


def _channels(dialog: Dialog, service: Service, answer: str) -> list[str]:
    return [_channel(dialog, service, typed) for typed in split_names(answer)]


def _channel(dialog: Dialog, service: Service, typed: str) -> str:
    if not service.listing:
        return typed
    return dialog.one_of(typed, channels_named(typed, service.listing.channels), _label).id


def _label(channel: Channel) -> str:
    private = ", private: all its members may open cards" if channel.is_private else ""
    return f"{channel.name} ({channel.id}{private}){'' if channel.has_bot else '; invite the bot there'}"
