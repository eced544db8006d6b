"""Gets a turn's folders, files and prompts ready."""

import asyncio
import hashlib
import re
from pathlib import Path
from typing import Any

from msgspec import to_builtins

from bot.engine.codec import decode
from bot.engine.host import Bot
from bot.model import addresses
from bot.model.cards import Attachment
from bot.model.effects import StartTurn
from bot.model.order import Order, OrderFile
from bot.model.requirement import Line
from bot.model.settings import Agent, Settings
from bot.ports.agents import Briefing
from bot.ports.errors import Gone, Refused
from bot.support import layout
from bot.support.rendering import render

_THREAD_CHARACTERS = 100_000
_BOT_LINES = 8


def result_file(settings: Settings, turn: str) -> Path:
    return layout.results(settings, turn) / "result.json"


def known_repos(settings: Settings, names: list[str]) -> list[str]:
    return [name for name in names if any(repo.name == name for repo in settings.repos)]


async def sync_order(bot: Bot, order: Order) -> OrderFile:
    file: OrderFile = await bot.orders.sync(order, render(bot.settings, order.brief) if order.brief else "")
    return file


async def brief(bot: Bot, effect: StartTurn, agent: Agent, order: OrderFile | None) -> Briefing:
    settings, id = bot.settings, effect.requirement
    repos = effect.repos if effect.order else known_repos(settings, effect.repos)
    root = layout.worktrees(settings, id) if effect.order else layout.talk_checkouts(settings, id)
    if not effect.order:
        await asyncio.gather(*(bot.vcs.prepare_talk(id, repo) for repo in repos))
    result = result_file(settings, effect.turn.id)
    result.parent.mkdir(parents=True, exist_ok=True)
    order_path = layout.orders(settings, effect.order.repo) / order.file if effect.order and order else None
    files = [path for each in effect.attachments if (path := _path_of(settings, id, each)).exists()]
    values: dict[str, Any] = {
        "result": str(result),
        "order": str(order_path or ""),
        "files": list(map(str, files)),
        "worktrees": str(layout.worktrees(settings, id)),
        "repos": [
            {"name": name, "path": str(root / name), "instructions": settings.repo(name).instructions} for name in repos
        ],
    }
    thread = [] if effect.order else await _earlier_lines(bot, effect)
    readable = [layout.mirrors(settings), layout.attachments(settings, id), layout.worktrees(settings, id)]
    prompt = render(settings, effect.prompt, **values, thread=thread, continuing=False)
    is_first = effect.turn.agent_id == effect.turn.id
    return Briefing(
        agent=agent,
        title=effect.title,
        # Known agents ask before they write outside their folder. A team's own program is promised a worktree.
        cwd=root / repos[0] if len(repos) == 1 or (effect.order and agent.command) else root,
        result=result,
        order=order_path,
        prompt=prompt,
        follow_up=prompt if is_first else render(settings, effect.prompt, **values, thread=[], continuing=True),
        writable=[root, result.parent, *([order_path.parent] if order_path else [])],
        readable=[path for path in readable if path != root and path.exists()],
    )


async def download(bot: Bot, effect: StartTurn) -> list[tuple[str, str]]:
    """Returns the names of the files that have just proved unreadable, each with the reason."""
    refused = []
    for attachment in effect.attachments:
        path = _path_of(bot.settings, effect.requirement, attachment)
        part, refusal = path.with_name(f".{path.name}.part"), path.with_name(f".{path.name}.refused")
        if path.exists() or refusal.exists():
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            await bot.cards(effect.service).download(attachment, part)
            part.replace(path)
        except (Gone, Refused) as error:
            refusal.touch()
            refused.append((attachment.name, str(error)))
    return refused


def _path_of(settings: Settings, requirement: str, attachment: Attachment) -> Path:
    name = re.sub(r"[^\w.-]+", "_", attachment.name)[-60:]
    return (
        layout.attachments(settings, requirement) / f"{hashlib.sha256(attachment.ref.encode()).hexdigest()[:8]}-{name}"
    )


async def _earlier_lines(bot: Bot, effect: StartTurn) -> list[dict[str, Any]]:
    """The card's own text and the newest of the rest, for an agent that has not seen them."""
    rows = (await bot.store.rows(addresses.thread(effect.requirement)))[: effect.lines]
    kept: list[dict[str, Any]] = []
    room, bot_lines = _THREAD_CHARACTERS, _BOT_LINES
    for number in reversed(range(len(rows))):
        if room <= 0 and number:
            continue
        line = decode(rows[number], Line)
        if line.message and bot_lines:
            line.text, bot_lines = render(bot.settings, line.message), bot_lines - 1
        if line.text and line.id not in effect.heard:
            room -= len(line.text)
            kept.append({"author": to_builtins(line.author), "text": line.text, "edited": line.edited})
    return kept[::-1]
