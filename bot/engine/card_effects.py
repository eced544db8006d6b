"""Carries out what the rules want said or read on a card."""

from contextlib import suppress

from msgspec.structs import replace

from bot.engine.attempt import Attempt
from bot.engine.codec import decode
from bot.engine.housekeeping import KEPT_FOR
from bot.model import tags
from bot.model.card_events import CardChanged, Reacted
from bot.model.cards import LOCAL, Button, CardRef, Message, message
from bot.model.durations import DAY
from bot.model.effects import Edit, FindLink, MakeCard, Notify, Post, PostLogin, PostWaiting, ReadCard, Receipt
from bot.model.events import Event
from bot.model.outcomes import CardMade, CardRead, LinkFound, Posted
from bot.model.overview import Overview
from bot.ports.cards import Outgoing
from bot.ports.errors import Gone, Refused, Unpostable
from bot.support.rendering import render

_MOST_LISTED = 30
_REFUSED_FOR = 10
"""Seconds after which a post gives way to those that wait behind it."""


async def post(attempt: Attempt, effect: Post) -> list[Event]:
    bot, card = attempt.bot, effect.card
    outgoing = Outgoing(
        render(bot.settings, effect.message, card.service),
        attempt.job.id,
        effect.purpose,
        [Button(button.action, button.serial, bot.text(button.label)) for button in effect.buttons],
        effect.hints,
        attempt.again,
        attempt.job.at,
    )
    try:
        return [replace(await bot.cards(card.service).post(card, outgoing), late=attempt.again)]
    except Gone:
        return [Posted()]
    except Unpostable as error:
        if bot.now() - attempt.job.at < _REFUSED_FOR:
            raise
        words = render(bot.settings, message("unpostable", reason=str(error)), card.service)
        with suppress(Gone):
            await bot.cards(card.service).post(
                card, Outgoing(words, f"{outgoing.marker}x", again=True, since=outgoing.since)
            )
        return [Posted(refused=True)]


async def edit(attempt: Attempt, effect: Edit) -> list[Event]:
    bot, card = attempt.bot, effect.card
    outgoing = Outgoing(
        render(bot.settings, effect.message, card.service), attempt.job.id, effect.purpose, [], effect.hints
    )
    with suppress(Gone, Unpostable):
        await bot.cards(card.service).edit(card, effect.post, outgoing)
    return []


async def receipt(attempt: Attempt, effect: Receipt) -> list[Event]:
    with suppress(Gone, Refused):
        await attempt.bot.cards(effect.card.service).receipt(effect.card, effect.post)
    return []


async def read_card(attempt: Attempt, effect: ReadCard) -> list[Event]:
    # The store no longer knows which older replies it has seen, so they would act again.
    since = effect.since and max(effect.since, attempt.bot.now() - KEPT_FOR + DAY)
    try:
        events = await attempt.bot.cards(effect.card.service).read(effect.card, since, effect.posts, effect.reply)
    except Gone:
        return [CardChanged(card=effect.card, closed=True), CardRead()]
    except Refused:
        if effect.optional:
            return []
        raise
    return [*events, CardRead(reactions=[each for each in events if isinstance(each, Reacted) and not each.removed])]


async def find_link(attempt: Attempt, effect: FindLink) -> list[Event]:
    try:
        return [LinkFound(url=await attempt.bot.cards(effect.card.service).link(effect.card))]
    except (Gone, Refused):
        return [LinkFound(url="")]


async def make_card(attempt: Attempt, effect: MakeCard) -> list[Event]:
    bot, beside, job = attempt.bot, effect.card, attempt.job
    outgoing = Outgoing(render(bot.settings, effect.message, beside.service), job.id, again=attempt.again, since=job.at)
    made = await bot.cards(beside.service).make_card(beside, effect.title, outgoing, effect.confidential)
    if made:
        return [CardMade(card=CardRef(beside.service, beside.place, made.id), at=made.at or bot.now())]
    repos = bot.settings.repos_for(beside)
    return [CardMade(card=CardRef(LOCAL, repos[0].name if repos else "", job.id), at=bot.now())]


async def post_waiting(attempt: Attempt, effect: PostWaiting) -> list[Event]:
    bot, card = attempt.bot, effect.card
    briefs = await bot.store.find(tags.waiting_for(bot.settings.identity(effect.person)))
    waits = [decode(brief, Overview) for brief in briefs]
    waits = [
        each for each in waits if card.recipient or (each.card.service, each.card.place) == (card.service, card.place)
    ]
    rows = [
        {"id": each.id, "title": "" if each.confidential else each.title, "url": each.url, "stop": each.stop_kind}
        for each in waits[:_MOST_LISTED]
    ]
    if rows or effect.even_if_none:
        await _say(attempt, card, message("outside.waiting", waits=rows, more=len(waits) - len(rows)))
    return []


async def post_login(attempt: Attempt, effect: PostLogin) -> list[Event]:
    console = attempt.bot.console
    link = await console.login_link(effect.person) if console else ""
    await _say(attempt, effect.card, message("outside.login", link=link))
    return []


async def notify(attempt: Attempt, effect: Notify) -> list[Event]:
    bot = attempt.bot
    notifier = next((each for each in bot.settings.notifiers if each.name == effect.notifier), None)
    for adapter in bot.adapters.values():
        if notifier and (sender := adapter.senders.get(notifier.kind)):
            await sender.send(notifier, effect.notice, render(bot.settings, effect.notice.message), attempt.job.id)
    return [Posted()]


async def _say(attempt: Attempt, card: CardRef, words: Message) -> None:
    await post(attempt, Post(card=card, message=words, purpose="answer"))
