"""Which cards a user may see. No service is asked who can read a place, so a member sees only their own."""

from adapters.web.pages.request import PageError, PageRequest
from bot.app import queries
from bot.app.errors import Mistake
from bot.model import tags
from bot.model.cards import LOCAL
from bot.model.requirement import Requirement
from bot.rules import authority

_RECENT = 100


def can_see(request: PageRequest, r: Requirement) -> bool:
    return request.is_staff or request.settings.identity(request.person) in authority.involved(request.settings, r)


def tag(request: PageRequest, whole: str) -> str:
    """The part of a list that the user may see."""
    return whole if request.is_staff else tags.of_person(request.settings.identity(request.person), whole)


async def requirement(request: PageRequest, id: str = "") -> Requirement:
    """By default the one in the address. One that is hidden looks like one that does not exist."""
    try:
        r = await queries.requirement(request.store, id or request.params.get("id", ""))
    except Mistake:
        raise PageError(404, "no_requirement") from None
    if not can_see(request, r):
        raise PageError(404, "no_requirement")
    return r


async def repositories(request: PageRequest) -> list[str]:
    """Where the user may open a card: for a member, those that their latest cards in chat have reached."""
    repos = request.settings.repos
    if not request.is_staff and len(repos) > 1:
        latest = await queries.overviews(request.store, tag(request, tags.ALL), limit=_RECENT, newest=True)
        cards = {(each.card.service, each.card.place): each.card for each in latest}
        repos = [repo for card in cards.values() if card.service != LOCAL for repo in request.settings.repos_for(card)]
    return list(dict.fromkeys(repo.name for repo in repos))
