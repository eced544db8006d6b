"""`/`: the problems that stand, and all that waits for a person, the longest wait first."""

from aiohttp import web

from adapters.web.pages import open_ask, visibility
from adapters.web.pages.request import PageRequest
from bot.app import queries
from bot.model import tags
from bot.rules.alerts import open_alerts

_PER_PAGE = 20


async def show(request: PageRequest) -> web.Response:
    store = request.store
    waiting = visibility.tag(request, tags.WAITING)
    total, stored = await store.count([waiting, tags.ALL])
    page = _existing_page(request.page_number, total)
    shown = await queries.overviews(store, waiting, offset=(page - 1) * _PER_PAGE, limit=_PER_PAGE)
    waits = []
    for each in shown:
        r = await queries.requirement(store, each.id)
        if r.ask or r.work.pause:
            latest = await queries.thread(store, r.id, max(0, r.thread.lines - open_ask.LATEST_LINES))
            waits.append(open_ask.view(request, r, latest))
    problems = open_alerts(await queries.board(store)) if request.is_staff else []
    return request.render(
        "waiting",
        waits=waits,
        total=total,
        is_new=not stored,
        problems=[each for each in problems if not each.hidden],
        page=page,
        has_more=total > page * _PER_PAGE,
    )


def _existing_page(page: int, total: int) -> int:
    """Answering the last ask of the last page must not lead to an empty one."""
    return max(1, min(page, -(-total // _PER_PAGE)))
