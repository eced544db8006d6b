"""`/stats`: how often people were needed, where the time went, and what was spent."""

from datetime import UTC, datetime

from aiohttp import web

from adapters.web.pages.request import PageRequest, number
from bot.app import queries
from bot.app.stats import summarise
from bot.model.durations import DAY

_PERIODS = (7, 30, 90, 365)


async def show(request: PageRequest) -> web.Response:
    asked = number(request.http.query.get("days", ""))
    days = asked if asked and asked in _PERIODS else 30
    since = datetime.fromtimestamp(request.bot.now() - days * DAY, UTC).date().isoformat()
    stats = summarise(await queries.figures(request.store, since), since)
    return request.render("stats", stats=stats, days=days, periods=_PERIODS)
