"""Opening another card from this one, and what the two then tell each other."""

from bot.model import addresses
from bot.model.aggregates import Overlaps
from bot.model.card_events import Opened
from bot.model.cards import Message, Person
from bot.model.effects import MakeCard
from bot.model.links import Begin
from bot.model.outcomes import CardMade
from bot.model.relations import Branched, Hotfix, NewCard, Origin, PartCancelled, PartOfWhole
from bot.model.stages import SETTLED
from bot.model.walkthroughs import delivery_pictures
from bot.rules.requirement.context import Context
from bot.text.cards import title_of
from bot.text.results import clip

_PATCH_KEPT = 30_000
_OVERLAPS_KEPT = 20


def open_card(ctx: Context, text: str, requester: Person, urgent: bool = False) -> None:
    words = ctx.words("linked.card", text=clip(text), requester=requester, urgent=urgent, url=ctx.r.url)
    make_card(ctx, ctx.ticket(), NewCard(text, requester, urgent), text, words)


def make_card(ctx: Context, ticket: str, new: NewCard, title: str, words: Message) -> None:
    r = ctx.r
    r.relations.new_cards[ticket] = new
    ctx.change.do(
        MakeCard(card=r.card, ticket=ticket, title=title_of(title), message=words, confidential=r.confidential)
    )


def cancel_parts(ctx: Context, parts: list[PartOfWhole], by: Person) -> None:
    for each in parts:
        if each.id and not each.finished:
            ctx.change.send(addresses.requirement(each.id), PartCancelled(by=by))


def note_same_as(ctx: Context, id: str) -> None:
    ctx.r.relations.same_as = id


def note_overlap(ctx: Context, overlap: Overlaps) -> None:
    """It is for developers, so it goes to the draft and never to the card."""
    ctx.r.relations.overlaps[overlap.other] = overlap.files[:_OVERLAPS_KEPT]
    ctx.journal("overlap", other=overlap.other, files=overlap.files[:_OVERLAPS_KEPT])


def card_made(ctx: Context, made: CardMade) -> None:
    r = ctx.r
    if new := r.relations.new_cards.pop(made.ticket, None):
        opened = Opened(card=made.card, author=new.requester, text=new.text, at=made.at, confidential=r.confidential)
        pictures = [*delivery_pictures(r.delivery.replays), *r.work.pictures] or r.work.plan.pictures
        origin = Origin(r.id, r.url, new.urgent, r.summary.text, r.draft_urls, r.thread.attachments, pictures)
        origin.part = made.ticket if new.is_part else ""
        if new.is_part and made.card.service != r.card.service and not r.relations.has_parts_elsewhere:
            r.relations.has_parts_elsewhere = True
            ctx.say("parts.elsewhere", requester=r.requester)
        ctx.change.send(addresses.COUNTER, Begin(opened=opened, requester=new.requester, origin=origin))


def learn_url(ctx: Context, url: str) -> None:
    r, origin = ctx.r, ctx.r.relations.origin
    r.url = url
    if origin and not origin.part:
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
            ended=r.phase if r.phase in SETTLED else "",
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
