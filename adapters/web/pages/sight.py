"""Which cards a visitor may see. No service is asked who can read a place, so a member sees only their own."""

from adapters.web.pages.visit import Refusal, Visit
from bot.app import queries
from bot.app.errors import Mistake
from bot.model import tags
from bot.model.cards import LOCAL
from bot.model.requirement import Requirement
from bot.rules import authority

_RECENT = 100


def sees(visit: Visit, r: Requirement) -> bool:
    return visit.is_staff or visit.settings.identity(visit.person) in authority.involved(visit.settings, r)


def own(visit: Visit, tag: str) -> str:
    """The part of a list that the visitor may see."""
    return tag if visit.is_staff else tags.of_person(visit.settings.identity(visit.person), tag)


async def requirement(visit: Visit) -> Requirement:
    """The one in the address. One that is hidden looks like one that does not exist."""
    try:
        r = await queries.requirement(visit.store, visit.request.match_info["id"])
    except Mistake:
        raise Refusal(404, "no_requirement") from None
    if not sees(visit, r):
        raise Refusal(404, "no_requirement")
    return r


async def repositories(visit: Visit) -> list[str]:
    """Where the visitor may open a card: for a member, those that their latest cards in chat have reached."""
    repos = visit.settings.repos
    if not visit.is_staff and len(repos) > 1:
        latest = await queries.overviews(visit.store, own(visit, tags.ALL), limit=_RECENT, newest=True)
        cards = {(each.card.service, each.card.place): each.card for each in latest}
        repos = [repo for card in cards.values() if card.service != LOCAL for repo in visit.settings.repos_for(card)]
    return list(dict.fromkeys(repo.name for repo in repos))
