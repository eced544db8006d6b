"""`/stats`: 人工介入."""

from datetime import UTC, datetime

from aiohttp import web

from adapters.web.pages.visit import Visit, number
from bot.app import queries
from bot.app.stats import summarise
from bot.model.durations import DAY

_PERIODS = (7, 30, 90, 365)


async def show(visit: Visit) -> web.Response:
    asked = number(visit.request.query.get("days", ""))
    days = asked if asked and asked in _PERIODS else 30
    since = datetime.fromtimestamp(visit.bot.now() - days * DAY, UTC).date().isoformat()
    stats = summarise(await queries.figures(visit.store, since), since)
    return visit.render("stats", stats=stats, days=days, periods=_PERIODS)
