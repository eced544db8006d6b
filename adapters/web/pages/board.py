"""`/board`: search and filters, the work under way by stage, the queue, and a list of requirements."""

from typing import Any, get_args

from aiohttp import web

from adapters.web.pages.request import PageRequest
from bot.app import queries
from bot.model import tags
from bot.model.overview import Overview
from bot.model.stages import SETTLED, STAGES, Column
from bot.rules import scheduler

COLUMNS = [column for column in get_args(Column) if column]
_FILTERS = {
    "": tags.ALL,
    "stopped": tags.STOPPED,
    "queued": tags.QUEUED,
    "paused": tags.PAUSED,
    **{column: tags.column(column) for column in COLUMNS},
    **{phase: tags.phase(phase) for phase in SETTLED},
}
_PER_PAGE = 25
_PER_COLUMN = 5
_PER_QUEUE = 10
_LONGEST_SEARCH = 200


async def show(request: PageRequest) -> web.Response:
    query, page = request.http.query, request.page_number
    search = query.get("q", "").strip()[:_LONGEST_SEARCH]
    shown = query["show"] if query.get("show") in _FILTERS else ""
    phase = query["phase"] if query.get("phase") in STAGES else ""

    async def find(whole: str, offset: int, limit: int) -> list[Overview]:
        tag = request.visible_part(whole)
        return await queries.overviews(request.store, tag, search=search, offset=offset, limit=limit, newest=True)

    lists = [request.visible_part(tag) for tag in _FILTERS.values()]
    counts = dict(zip(_FILTERS, await queries.counts(request.store, lists, search), strict=True))
    rows = await find(tags.phase(phase) if phase else _FILTERS[shown], (page - 1) * _PER_PAGE, _PER_PAGE + 1)
    is_overview = page == 1 and not (search or shown or phase)
    return request.render(
        "board",
        columns={name: await find(_FILTERS[name], 0, _PER_COLUMN) for name in COLUMNS if is_overview},
        queue=await _queue(request) if is_overview else None,
        per_queue=_PER_QUEUE,
        counts=counts,
        most_counted=queries.MOST_COUNTED if search else None,
        rows=rows[:_PER_PAGE],
        page=page,
        has_more=len(rows) > _PER_PAGE,
        search=search,
        shown=shown,
        phase=phase,
        repos=await request.repositories(),
    )


async def _queue(request: PageRequest) -> dict[str, Any]:
    """Of other people's cards, a member sees only the ids."""
    queue = scheduler.view(await queries.schedule(request.store))
    for row in [*queue["running"], *queue["waiting"][:_PER_QUEUE], *queue["paused"][:_PER_QUEUE]]:
        row["is_visible"] = request.can_see(await queries.requirement(request.store, row["id"]))
    return queue
