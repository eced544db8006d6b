"""`/stats`: how often people were needed, where the time went, and what was spent."""

from aiohttp import web

from adapters.web.pages.request import PageRequest, number
from bot.app import stats
from bot.engine.digest import gather
from bot.rules import digest

_PERIODS = (7, 30, 90, 365)


async def show(request: PageRequest) -> web.Response:
    asked, settings, now = number(request.http.query.get("days", "")), request.settings, request.bot.now()
    days = asked if asked and asked in _PERIODS else 30
    report = await stats.report(request.store, settings, now, stats.first_day(settings, now, days))
    today = await gather(request.store, settings, settings.day_of(now), now) if request.is_staff else None
    return request.render("stats", stats=report, digest=today and digest.words(today), days=days, periods=_PERIODS)
