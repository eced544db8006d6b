"""Starts agents' turns, waits for them, and gathers what they left."""

import asyncio
import json
import shutil
from contextlib import suppress
from datetime import datetime

from tzlocal import get_localzone

from bot.engine import attachments, briefing, browser_effects
from bot.engine.attempt import Attempt
from bot.engine.host import Bot
from bot.model import limits
from bot.model.agents import AgentRequest, TurnExit, Usage
from bot.model.durations import MINUTE
from bot.model.effects import AnswerTurn, AwaitTurn, ReleaseAgent, StartTurn, StopTurn, TurnRef
from bot.model.events import Event
from bot.model.outcomes import TurnAsked, TurnEnded, TurnFound, TurnStarted
from bot.model.settings import Agent
from bot.model.trials import TrialEnded, TryAgent
from bot.ports.agents import Briefing
from bot.ports.errors import Refused, words_of
from bot.support import layout
from bot.support.files import read_regular
from bot.support.secrets import mask, mask_json
from bot.support.usage import usage
from bot.text.errors import read_error
from bot.text.results import InvalidResult, read_talk_result

_TRIAL_SECONDS = 3 * MINUTE
_TITLE_CHARACTERS = 2000
_DETAIL_CHARACTERS = 4000


async def start(attempt: Attempt, effect: StartTurn) -> list[Event]:
    bot, turn = attempt.bot, effect.turn
    runtime, agent = bot.runtime(turn.agent.runtime), bot.settings.agents.by_role.get(turn.role)
    if not agent or agent.ref != turn.agent:
        await runtime.stop(turn)
        return [TurnEnded(exit=TurnExit("cancelled"), replaced=True)]
    unreadable = await attachments.download(attempt, effect)
    order = await briefing.sync_order(bot, effect.order) if effect.order else None
    ready = await briefing.brief(bot, effect, agent, order)
    try:
        await runtime.start(turn, ready)
    except Refused as refusal:
        return [TurnEnded(exit=TurnExit("error", str(refusal)), order=order)]
    if not effect.order:
        bot.reply_milliseconds[round(1000 * min(bot.now() - attempt.job.at, 1))] += 1
    return [TurnStarted(order=order, unreadable=unreadable)]


async def wait(attempt: Attempt, effect: AwaitTurn) -> list[Event]:
    bot, turn = attempt.bot, effect.turn
    runtime = bot.runtime(turn.agent.runtime)

    async def asked(request: AgentRequest | None) -> None:
        await bot.submit(TurnAsked(ticket=turn.id, request=request and _fit_to_show(request)), to=attempt.job.source)

    unwatched = attempt.restarted and not await runtime.is_running(turn)
    if attempt.restarted and not unwatched:
        attempt.restarted = False
        await bot.submit(TurnFound(ticket=turn.id), to=attempt.job.source)
    ended = TurnEnded(exit=await runtime.wait(turn, asked), unwatched=unwatched)
    _read_error(bot, ended.exit)
    _read_result(bot, effect, ended)
    ended.exit.usage = ended.exit.usage or _reported_usage(ended.result)
    if ended.exit.how == "cancelled" and not ((r := await bot.requirement(effect.requirement)) and r.awaits(turn.id)):
        return [ended]  # The bot stopped it, so only its usage matters, and its folders may be gone.
    results = layout.results(bot.settings, turn.id)
    ended.pictures, ended.refused_pictures = await browser_effects.collect_pictures(bot, results, ended.result)
    if effect.order:
        ended.order = await bot.orders.read(effect.order)
    else:
        ended.fault = ended.fault or await _unknown_target(bot, effect, ended.result)
        ended.same_as = await briefing.find_same_as(bot, effect.requirement, ended.result)
        for repo in briefing.known_repos(bot.settings, effect.repos) if effect.urgent else []:
            ended.default_targets[repo] = await bot.vcs.default_target(repo)
    try:
        for checkout in effect.checkouts:
            ended.evidence.append(await bot.vcs.inspect(effect.requirement, checkout, effect.urgent))
    except Refused as refusal:
        ended.fault = str(refusal)
    return [ended]


async def stop(attempt: Attempt, effect: StopTurn) -> list[Event]:
    await attempt.bot.runtime(effect.turn.agent.runtime).stop(effect.turn)
    return []


async def answer(attempt: Attempt, effect: AnswerTurn) -> list[Event]:
    await attempt.bot.runtime(effect.turn.agent.runtime).answer(effect.turn, effect.request, effect.allow, effect.text)
    return []


async def release(attempt: Attempt, effect: ReleaseAgent) -> list[Event]:
    await attempt.bot.runtime(effect.turn.agent.runtime).release(effect.turn)
    return []


async def trial(attempt: Attempt, effect: TryAgent) -> list[Event]:
    bot, exit = attempt.bot, TurnExit("cancelled")
    for role, agent in bot.settings.agents.by_role.items():
        if agent.ref == effect.agent:
            turn = TurnRef(effect.id, "trial", "clarify", agent.ref, effect.id, role, effect.machine)
            exit = await _trial_turn(bot, turn, agent)
            break
    _read_error(bot, exit)
    return [
        TrialEnded(
            id=effect.id, agent=effect.agent, machine_name=effect.machine_name, began_at=effect.began_at, exit=exit
        )
    ]


async def _trial_turn(bot: Bot, turn: TurnRef, agent: Agent) -> TurnExit:
    runtime, prompt = bot.runtime(agent.runtime), bot.text("agents.trial")
    folder, result = layout.talk_checkouts(bot.settings, turn.id), briefing.result_file(bot.settings, turn.id)
    requests: list[AgentRequest | None] = []

    async def asked(request: AgentRequest | None) -> None:
        # A request proves that the model answers, so the trial has passed.
        requests.append(request)
        await runtime.stop(turn)

    try:
        for each in (folder, result.parent):
            each.mkdir(parents=True, exist_ok=True)
        async with asyncio.timeout(_TRIAL_SECONDS):
            await runtime.start(turn, Briefing(agent, "trial", folder, result, None, prompt, prompt, [folder], []))
            exit = await runtime.wait(turn, asked)
    except Exception as error:
        # The next trial comes anyway, and the runtime's own probe reports an outage.
        exit = TurnExit("vanished", words_of(error))
    with suppress(Exception):
        await runtime.stop(turn)
        await runtime.release(turn)
    for each in (folder, result.parent):
        shutil.rmtree(each, ignore_errors=True)
    return TurnExit("finished", usage=exit.usage) if any(requests) else exit


def _fit_to_show(request: AgentRequest) -> AgentRequest:
    """It is masked before it is cut, since half a secret would not be recognised."""
    detail = mask(request.detail)
    if len(detail) > _DETAIL_CHARACTERS:
        detail = f"{detail[:_DETAIL_CHARACTERS]}…"
    return AgentRequest(request.id, request.kind, mask(request.title)[:_TITLE_CHARACTERS], detail)


def _read_error(bot: Bot, exit: TurnExit) -> None:
    """Masks the error and finds its reset time, here because only this machine knows the agent's time zone."""
    exit.error = mask(exit.error)
    if exit.how == "error" and not exit.reset_at:
        zone = get_localzone()
        reset = read_error(exit.error, datetime.fromtimestamp(bot.now(), zone), zone).reset_at
        exit.reset_at = reset.timestamp() if reset else None


def _read_result(bot: Bot, effect: AwaitTurn, ended: TurnEnded) -> None:
    try:
        data = read_regular(briefing.result_file(bot.settings, effect.turn.id), limits.FILE_BYTES)
        ended.result = mask_json(data.decode("utf-8-sig"))
    except FileNotFoundError:
        pass
    except (OSError, ValueError) as error:
        ended.fault = f"it is not a plain UTF-8 file of at most 1 MB: {error}"


def _reported_usage(result: str | None) -> Usage | None:
    """An agent whose runtime reports no usage may state its own, also in a result that is otherwise invalid."""
    with suppress(ValueError, TypeError, LookupError, RecursionError, AttributeError):
        given = json.loads(result or "")["usage"]
        used = usage(given.get("input_tokens"), given.get("output_tokens"), given.get("cost_usd"))
        if used and given.get("cost_usd") == 0:
            used.cost_usd = 0  # A program that states a cost of 0 means it, unlike a CLI.
        return used
    return None


async def _unknown_target(bot: Bot, effect: AwaitTurn, text: str | None) -> str:
    """What to tell the agent if its result names a target branch that does not exist."""
    with suppress(InvalidResult):
        result = read_talk_result(text)
        repos = briefing.known_repos(bot.settings, result.repos or effect.repos)
        for repo in repos if result.target else []:
            if result.target not in (branches := await bot.vcs.branches(repo)):
                return f"`target` must be an existing branch of {repo}, such as {', '.join(branches[:20])}"
    return ""
