"""Gets a turn's folders, files and prompts ready."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import to_builtins

from bot.engine import attachments, browser_effects
from bot.engine.codec import decode
from bot.engine.host import Bot
from bot.engine.other_cards import most_alike
from bot.model import addresses
from bot.model.cards import Person
from bot.model.effects import CardContext, StartTurn
from bot.model.order import Order, OrderFile
from bot.model.overview import Overview
from bot.model.requirement import Line
from bot.model.settings import Agent, Repo, Settings
from bot.ports.agents import Briefing
from bot.rules.requirement.thread.status import overview
from bot.support import layout, pictures
from bot.support.rendering import render
from bot.text.progress import progress_of
from bot.text.results import InvalidResult, clip, read_talk_result

_THREAD_CHARACTERS = {"requester": 60_000, "others": 20_000, "bot": 6_000}
"""How much of the thread a prompt may hold, by who wrote it."""
_LINE_CHARACTERS = 50
"""What the author's name and the code fence add to each line."""


def result_file(settings: Settings, turn: str) -> Path:
    return layout.results(settings, turn) / "result.json"


def known_repos(settings: Settings, names: list[str]) -> list[str]:
    return [name for name in names if any(repo.name == name for repo in settings.repos)]


async def sync_order(bot: Bot, order: Order) -> OrderFile:
    file: OrderFile = await bot.orders.sync(order, render(bot.settings, order.brief) if order.brief else "")
    return file


async def brief(bot: Bot, effect: StartTurn, agent: Agent, order: OrderFile | None) -> Briefing:
    settings, id, step = bot.settings, effect.requirement, effect.turn.step
    repos = effect.repos if effect.order else known_repos(settings, effect.repos)
    root = layout.worktrees(settings, id) if effect.order else layout.talk_checkouts(settings, id)
    for repo in repos if effect.order else []:
        await bot.vcs.begin_turn(id, repo, is_review=step == "review")
    if not effect.order:
        await asyncio.gather(*(bot.vcs.prepare_talk(id, repo) for repo in repos))
    result = result_file(settings, effect.turn.id)
    result.parent.mkdir(parents=True, exist_ok=True)
    order_path = layout.orders(settings, effect.order.repo) / order.file if effect.order and order else None
    shown = await pictures.as_files(settings, bot.store, id, effect.pictures)
    values, tools = browser_effects.prepare_worker(bot, id, step, repos, result.parent)
    values |= {
        "result": str(result),
        "order": str(order_path or ""),
        "files": [
            str(path) for each in effect.attachments if (path := attachments.path_of(settings, id, each)).exists()
        ],
        "shown": [{"caption": picture.caption, "path": str(path)} for picture, path in shown],
        "worktrees": str(layout.worktrees(settings, id)),
        "repos": [_described(settings.repo(name), root) for name in repos],
    }
    if effect.context:
        values |= await _card_values(bot, effect, effect.context)
    readable = [layout.mirrors(settings), layout.attachments(settings, id), layout.worktrees(settings, id)]
    prompt = render(settings, effect.prompt, **values, continuing=False)
    is_first = effect.turn.agent_id == effect.turn.id
    return Briefing(
        agent=agent,
        title=effect.title,
        # Known agents ask before they write outside their folder. A team's own program is promised a worktree.
        cwd=root / repos[0] if len(repos) == 1 or (effect.order and agent.command) else root,
        result=result,
        order=order_path,
        prompt=prompt,
        follow_up=prompt if is_first else render(settings, effect.prompt, **values, continuing=True),
        writable=[root, result.parent, *([order_path.parent] if order_path else [])],
        readable=[path for path in (*readable, *tools.readable) if path != root and path.exists()],
        replay=tools.replay,
    )


async def find_same_as(bot: Bot, requirement: str, result: str | None) -> Overview | None:
    """The card that a result says this one repeats, if it is one that this card may know of."""
    with suppress(InvalidResult):
        if id := (read_talk_result(result).same_as or "").strip().upper():
            own, other = await bot.requirement(requirement), await bot.requirement(id)
            if own and other and own.id not in (other.id, other.relations.same_as) and not other.confidential:
                is_same_place = (other.card.service, other.card.place) == (own.card.service, own.card.place)
                return overview(other) if is_same_place else None
    return None


def _described(repo: Repo, root: Path) -> dict[str, Any]:
    keys = "name", "instructions", "copy_files", "setup", "check"
    return {key: getattr(repo, key) for key in keys} | {"path": str(root / repo.name)}


async def _card_values(bot: Bot, effect: StartTurn, context: CardContext) -> dict[str, Any]:
    others = await most_alike(bot, context.card, context.title)
    order = context.running_order
    try:
        report = (await bot.orders.read(order)).report if order else ""
    except (OSError, LookupError):
        report = ""
    return {
        "thread": await _earlier_lines(bot, effect, context.requester),
        "other_cards": [{"id": each.id, "title": each.title, "state": _state(each)} for each in others],
        "progress": progress_of(report),
    }


def _state(card: Overview) -> str:
    return f"{card.phase}, waiting for a person: {card.stop_kind}" if card.stop_kind else card.phase


async def _earlier_lines(bot: Bot, effect: StartTurn, requester: Person) -> list[dict[str, Any]]:
    """The card's own text and the newest of the rest, for an agent that has not seen them. The requester's words have
    room of their own, so that no amount of other people's can push them out."""
    rows = (await bot.store.rows(addresses.thread(effect.requirement)))[: effect.lines]
    kept: list[dict[str, Any]] = []
    room, identity, heard = dict(_THREAD_CHARACTERS), bot.settings.identity, set(effect.heard)
    for number in reversed(range(len(rows))):
        line = decode(rows[number], Line)
        whose = "bot" if not line.author else "requester" if identity(line.author) == identity(requester) else "others"
        if (room[whose] <= 0 and number) or line.id in heard:
            continue
        # The prompt gives the current summary, plan and confirmations itself, and old ones would mislead.
        if line.message and line.message.key not in ("ask.post", "confirmed"):
            line.text = clip(render(bot.settings, line.message), 2000)
        if line.text:
            room[whose] -= len(line.text) + _LINE_CHARACTERS
            kept.append({"author": to_builtins(line.author), "text": line.text, "edited": line.edited})
    return kept[::-1]
