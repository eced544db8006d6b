"""`/`: the problems that stand, and all that waits for a person, the longest wait first."""

from aiohttp import web

from adapters.web.pages import asking, sight
from adapters.web.pages.visit import Visit
from bot.app import queries
from bot.model import tags
from bot.rules.alerts import standing

_PER_PAGE = 20


async def show(visit: Visit) -> web.Response:
    store = visit.store
    waiting = sight.own(visit, tags.WAITING)
    total, stored = await store.count([waiting, tags.ALL])
    page = _within(visit.page_number, total)
    shown = await queries.overviews(store, waiting, offset=(page - 1) * _PER_PAGE, limit=_PER_PAGE)
    waits = []
    for each in shown:
        r = await queries.requirement(store, each.id)
        if r.ask or r.pause:
            latest = await queries.thread(store, r.id, max(0, r.lines - asking.LATEST_LINES))
            waits.append(asking.wait_of(visit, r, latest))
    problems = standing(await queries.board(store)) if visit.is_staff else []
    return visit.render(
        "waiting",
        waits=waits,
        total=total,
        is_new=not stored,
        problems=[each for each in problems if not each.hidden],
        page=page,
        has_more=total > page * _PER_PAGE,
    )


def _within(page: int, total: int) -> int:
    """Answering the last ask of the last page must not lead to an empty one."""
    return max(1, min(page, -(-total // _PER_PAGE)))
