"""Notices as JSON, for a webhook or a command."""

import hashlib
import hmac
import json
from datetime import datetime
from typing import Any

from msgspec import to_builtins

from adapters.notifiers.posting import DEADLINE, address, post, require_success
from adapters.notifiers.text import plain_text
from bot.model.cards import LOCAL, NAMED, Person
from bot.model.notice import Notice
from bot.model.settings import Notifier, Settings
from bot.ports.plugin import Host
from bot.support import programs
from bot.support.secrets import mask

SCHEMA = 1


class WebhookSender:
    def __init__(self, host: Host) -> None:
        self._host = host

    async def send(self, notifier: Notifier, notice: Notice, text: str, id: str) -> None:
        body = _event(self._host.settings, notice, text, id)
        headers = {"Idempotency-Key": id}
        if key := self._host.secret(notifier.key_env):
            headers["X-Reqbot-Signature"] = f"sha256={hmac.new(key.encode(), body, hashlib.sha256).hexdigest()}"
        status, _ = await post(address(self._host, notifier), body, headers=headers)
        require_success(status)


class CommandSender:
    def __init__(self, host: Host) -> None:
        self._host = host

    async def send(self, notifier: Notifier, notice: Notice, text: str, id: str) -> None:
        own_secrets = {name: self._host.secret(name) for name in (notifier.url_env, notifier.key_env) if name}
        line = _event(self._host.settings, notice, text, id) + b"\n"
        finished = await programs.run(notifier.command, deadline=DEADLINE, env=own_secrets, stdin=line)
        if not finished.ok:
            raise ChildProcessError(mask(finished.output))


def accounts(settings: Settings, person: Person) -> dict[str, str]:
    """By service."""
    own = {} if person.service in (NAMED, LOCAL) else {person.service: person.account}
    return settings.people.get(settings.name_of(person) or "", {}) | own


def _event(settings: Settings, notice: Notice, markdown: str, id: str) -> bytes:
    def name(person: Person) -> str:
        return settings.name_of(person) or person.name

    card = notice.card
    event = {
        "schema": SCHEMA,
        "id": id,
        "type": notice.type,
        "at": datetime.fromtimestamp(notice.at, settings.zone).isoformat(timespec="seconds"),
        "requirement": {"id": notice.requirement, "title": notice.title} if notice.requirement else None,
        "text": plain_text(markdown),
        "markdown": markdown,
        "details": to_builtins(notice.details),
        "people": {
            "audience": notice.audience,
            "requester": name(notice.requester) if notice.requester else None,
            "card": {"system": card.service, "id": card.id, "url": notice.card_url} if card else None,
            "recipients": [{"name": name(each), "accounts": accounts(settings, each)} for each in notice.recipients],
        },
    }
    return json.dumps(_masked(event), ensure_ascii=False).encode(errors="replace")


def _masked(value: Any) -> Any:
    """Before encoding, since an escaped secret is not recognised."""
    if isinstance(value, dict):
        return {key: _masked(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(each) for each in value]
    return mask(value) if isinstance(value, str) else value
