"""Opening another card from this one, and what the two then tell each other."""

from bot.model import addresses
from bot.model.card_events import Opened
from bot.model.cards import Person
from bot.model.effects import MakeCard
from bot.model.links import Begin
from bot.model.outcomes import CardMade
from bot.model.relations import Branched, Hotfix, NewCard, Origin
from bot.rules.requirement.context import Context
from bot.text.cards import title_of

_PATCH_KEPT = 30_000


def open_card(ctx: Context, text: str, requester: Person, urgent: bool = False) -> None:
    r, ticket = ctx.r, ctx.ticket()
    r.relations.new_cards[ticket] = NewCard(text, requester, urgent)
    words = ctx.words("linked.card", text=text, requester=requester, urgent=urgent, url=r.url)
    ctx.change.do(
        MakeCard(card=r.card, ticket=ticket, title=title_of(text), message=words, confidential=r.confidential)
    )


def card_made(ctx: Context, made: CardMade) -> None:
    r = ctx.r
    if new := r.relations.new_cards.pop(made.ticket, None):
        opened = Opened(card=made.card, author=new.requester, text=new.text, at=made.at, confidential=r.confidential)
        begin = Begin(opened=opened, requester=new.requester, origin=Origin(r.id, r.url, new.urgent))
        ctx.change.send(addresses.COUNTER, begin)


def learn_url(ctx: Context, url: str) -> None:
    r, origin = ctx.r, ctx.r.relations.origin
    r.url = url
    if origin:
        ctx.change.send(addresses.requirement(origin.id), Branched(id=r.id, url=url, urgent=r.urgent))


def announce(ctx: Context, opened: Branched) -> None:
    ctx.journal("linked", other=opened.id, urgent=opened.urgent)
    ctx.say("linked.opened", other=opened.id, url=opened.url, urgent=opened.urgent)


def report_to_origin(ctx: Context) -> None:
    """Urgent work tells the requirement that waits for it what it has changed, and when it has ended."""
    r = ctx.r
    if r.interrupted:
        evidence = [checkout.evidence for checkout in r.checkouts if checkout.evidence]
        hotfix = Hotfix(
            id=r.id,
            ended="done" if r.phase == "done" else "cancelled" if r.phase == "cancelled" else "",
            files={each.repo: each.files for each in evidence},
            patch="\n".join(each.patch for each in evidence)[:_PATCH_KEPT],
        )
        ctx.change.send(addresses.requirement(r.interrupted), hotfix)


def note_hotfix(ctx: Context, hotfix: Hotfix | None) -> None:
    relations = ctx.r.relations
    if hotfix and relations.hotfix:
        hotfix.patch = hotfix.patch or relations.hotfix.patch
    relations.hotfix = hotfix


def note_default_targets(ctx: Context, targets: dict[str, str]) -> None:
    ctx.r.relations.default_targets |= targets
