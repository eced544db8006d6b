"""Offers the senders, and checks the entries of `notifiers`."""

import shutil
from urllib.parse import urlsplit

from adapters.notifiers.robots import ROBOTS, RobotSender
from adapters.notifiers.webhooks import CommandSender, WebhookSender
from bot.model.settings import Notifier
from bot.ports.errors import Refused
from bot.ports.plugin import Adapter, Finding, Host


class Notifiers(Adapter):
    def __init__(self, host: Host) -> None:
        robots = {kind: RobotSender(host, robot) for kind, robot in ROBOTS.items()}
        super().__init__(senders={**robots, "webhook": WebhookSender(host), "command": CommandSender(host)})
        self._host = host

    async def start(self) -> None:
        for entry in self._host.settings.notifiers:
            if fault := self._fault(entry):
                raise Refused(f"the notifier {entry.name} {fault[0]}; {fault[1]}")

    async def examine(self) -> list[Finding]:
        return [self._finding(entry) for entry in self._host.settings.notifiers]

    def _finding(self, entry: Notifier) -> Finding:
        subject = f"notifier {entry.name}"
        if fault := self._fault(entry):
            return Finding(subject, False, *fault)
        if entry.kind == "command" and not shutil.which(entry.command[0]):
            return Finding(subject, False, f"cannot run {entry.command[0]}", "install it, or give its full path")
        return Finding(subject, True, f"is set up for {', '.join(entry.events) or 'no events'}; nothing was sent")

    def _fault(self, entry: Notifier) -> tuple[str, str] | None:
        """What is wrong with an entry, and the cure."""
        settings = self._host.settings
        if entry.kind in settings.chats:
            return None if entry.channel else ("has no channel", "add the channel's id as `channel`")
        kinds = {*self.senders, *(kind for adapter in self._host.adapters.values() for kind in adapter.senders)}
        if entry.kind not in kinds:
            return f"has the unknown kind {entry.kind}", f"use one of {', '.join(sorted({*kinds, *settings.chats}))}"
        if entry.channel:
            return f"has a channel, which a {entry.kind} does not take", "remove `channel`"
        return self._own_fault(entry) if entry.kind in self.senders else None

    def _own_fault(self, entry: Notifier) -> tuple[str, str] | None:
        for key, variable in (("url_env", entry.url_env), ("key_env", entry.key_env)):
            if variable and not variable.isidentifier():
                # It may be the secret itself, so it is not repeated.
                return f"has no variable's name as `{key}`", "put the value in the environment, and its name here"
            if variable and not self._host.secret(variable):
                return f"needs {variable}, which is not set", "set it in reqbot's environment"
        if entry.kind == "command":
            return None if entry.command else ("has no command", "add `command`, a list of arguments")
        if not entry.url_env:
            return "has no address", "put its URL in an environment variable, and name that as `url_env`"
        if not _is_web_address(self._host.secret(entry.url_env)):
            return f"finds no http or https URL in {entry.url_env}", "set it to the whole webhook address"
        if entry.kind == "wecom" and entry.key_env:
            return "has a key, but WeCom's robots take no signature", "remove `key_env`"
        return None


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname)
