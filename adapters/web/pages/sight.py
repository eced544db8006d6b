"""Which cards a visitor may see. No service is asked who can read a place, so a member sees only their own."""

from adapters.web.pages.visit import Refusal, Visit
from bot.app import queries
from bot.app.errors import Mistake
from bot.model import tags
from bot.model.cards import LOCAL
from bot.model.overview import Overview
from bot.model.requirement import Requirement
from bot.rules import authority

_RECENT = 100
"""How many of the newest cards are opened to see whether a member wrote on them. Older ones open by their address."""


def sees(visit: Visit, r: Requirement) -> bool:
    settings, person = visit.settings, visit.person
    if visit.is_staff or authority.is_same(settings, person, r.requester) or settings.identity(person) in r.voices:
        return True
    return not r.confidential and any(authority.is_same(settings, person, ask.handed_to) for ask in r.asks)


async def requirement(visit: Visit) -> Requirement:
    """The one in the address. One that is hidden looks like one that does not exist."""
    try:
        r = await queries.requirement(visit.store, visit.request.match_info["id"])
    except Mistake:
        raise Refusal(404, "no_requirement") from None
    if not sees(visit, r):
        raise Refusal(404, "no_requirement")
    return r


async def own_cards(visit: Visit, tag: str = tags.ALL) -> list[Overview]:
    """A member's on one list, the newest first."""
    store, identity = visit.store, visit.settings.identity(visit.person)
    found = {each.id: each for each in await _requested(visit, tag)}
    asked = await queries.overviews(store, tags.waiting_for(identity))
    for each in [*asked, *await queries.overviews(store, tag, limit=_RECENT, newest=True)]:
        if each.id not in found and sees(visit, await queries.requirement(store, each.id)):
            found[each.id] = each
    return newest_first(list(found.values()))


async def repositories(visit: Visit) -> list[str]:
    """Where the visitor may open a card: for a member, those that their cards in chat have reached."""
    repos = visit.settings.repos
    if not visit.is_staff and len(repos) > 1:
        cards = {(each.card.service, each.card.place): each.card for each in await _requested(visit, tags.ALL)}
        repos = [repo for card in cards.values() if card.service != LOCAL for repo in visit.settings.repos_for(card)]
    return list(dict.fromkeys(repo.name for repo in repos))


def newest_first(cards: list[Overview]) -> list[Overview]:
    return sorted(cards, key=lambda each: -int(each.id[1:]))


async def _requested(visit: Visit, tag: str) -> list[Overview]:
    settings, person = visit.settings, visit.person
    names = {name.lower() for name in (person.name, settings.name_of(person)) if name}
    found = [each for name in names for each in await queries.overviews(visit.store, tag, search=name)]
    return [each for each in found if authority.is_same(settings, person, each.requester)]
