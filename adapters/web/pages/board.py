"""`/board`: work under way by stage, the queue, and every requirement with search and paging."""

from typing import Any, get_args

from aiohttp import web

from adapters.web.pages import visibility
from adapters.web.pages.request import PageRequest
from bot.app import queries
from bot.model import tags
from bot.model.overview import Overview
from bot.model.stages import STAGES, Column, Phase
from bot.rules import scheduler

COLUMNS = [column for column in get_args(Column) if column]
_PER_PAGE = 25
_PER_STAGE = 5
_LONGEST_SEARCH = 200


async def show(request: PageRequest) -> web.Response:
    query, page = request.http.query, request.page_number
    search = query.get("q", "").strip()[:_LONGEST_SEARCH]
    phase = query["phase"] if query.get("phase") in get_args(Phase) else ""

    async def find(phase: str, search: str, offset: int, limit: int) -> list[Overview]:
        tag = visibility.tag(request, tags.phase(phase) if phase else tags.ALL)
        return await queries.overviews(request.store, tag, search=search, offset=offset, limit=limit, newest=True)

    lengths = await request.store.count([visibility.tag(request, tags.phase(each)) for each in get_args(Phase)])
    counts = dict(zip(get_args(Phase), lengths, strict=True))
    stages = []
    for name in COLUMNS if page == 1 and not search and not phase else ():
        phases = [each for each, stage in STAGES.items() if stage.column == name]
        cards = [card for each in phases if counts[each] for card in await find(each, "", 0, _PER_STAGE)]
        cards.sort(key=lambda card: -int(card.id[1:]))
        stages.append((name, sum(counts[each] for each in phases), cards[:_PER_STAGE]))
    rows = await find(phase, search, (page - 1) * _PER_PAGE, _PER_PAGE + 1)
    return request.render(
        "board",
        stages=stages,
        counts={each: counts[each] for each in get_args(Phase) if counts[each] or each == phase},
        rows=rows[:_PER_PAGE],
        page=page,
        has_more=len(rows) > _PER_PAGE,
        search=search,
        phase=phase,
        queue=await _queue(request),
        repos=await visibility.repositories(request),
    )


async def _queue(request: PageRequest) -> dict[str, Any]:
    """Of other people's cards, a member sees only the ids."""
    queue = scheduler.view(await queries.schedule(request.store))
    for row in [*queue["running"], *queue["waiting"], *queue["paused"]]:
        row["seen"] = visibility.can_see(request, await queries.requirement(request.store, row["id"]))
    return queue
