"""`/stats`: how often people were needed, where the time went, and what was spent."""

from aiohttp import web

from adapters.web.pages.request import PageRequest, number
from bot.app.stats import first_day, report

_PERIODS = (7, 30, 90, 365)


async def show(request: PageRequest) -> web.Response:
    asked = number(request.http.query.get("days", ""))
    days = asked if asked and asked in _PERIODS else 30
    settings, now = request.bot.settings, request.bot.now()
    stats = await report(request.store, settings, now, first_day(settings, now, days))
    return request.render("stats", stats=stats, days=days, periods=_PERIODS)
