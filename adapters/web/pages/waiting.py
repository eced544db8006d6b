"""`/`: open problems, what waits for the user, and then what waits for others. The longest wait comes first."""

from aiohttp import web

from adapters.web.pages import open_ask, visibility
from adapters.web.pages.request import PageRequest
from bot.app import queries
from bot.model import tags
from bot.rules.alerts import open_alerts

_PER_PAGE = 20


async def show(request: PageRequest) -> web.Response:
    store, everyones = request.store, visibility.tag(request, tags.WAITING)
    # The operator is no account that an ask could name, and may answer all of them.
    own = everyones if request.is_operator else tags.waiting_for(request.settings.identity(request.person))
    own_count, total, stored = await store.count([own, everyones, tags.ALL])
    # Answering the last ask of the last page must not lead to an empty page.
    page = max(1, min(request.page_number, -(-total // _PER_PAGE)))
    end = page * _PER_PAGE
    listed = [*await queries.overviews(store, own, limit=end), *await queries.overviews(store, everyones, limit=end)]
    ids = dict.fromkeys(each.id for each in listed)
    waits = []
    for id in list(ids)[end - _PER_PAGE : end]:
        r = await queries.requirement(store, id)
        if (r.ask or r.work.pause) and visibility.can_see(request, r):
            latest = await queries.thread(store, id, max(0, r.thread.lines - open_ask.LATEST_LINES))
            waits.append(open_ask.view(request, r, latest))
    problems = open_alerts(await queries.board(store)) if request.is_staff else []
    return request.render(
        "waiting",
        waits=waits,
        own_count=own_count,
        others_count=max(0, total - own_count),
        is_maintenance=(await queries.schedule(store)).maintenance,
        is_new=not stored,
        problems=[each for each in problems if not each.hidden],
        page=page,
        has_more=total > end,
    )
