"""Carries out what the rules want said or read on a card."""

import hashlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from msgspec import structs

from bot.engine.attempt import Attempt
from bot.engine.codec import decode
from bot.engine.host import Bot
from bot.engine.housekeeping import KEPT_FOR
from bot.model import addresses, tags
from bot.model.card_events import CardChanged, Reacted, Said
from bot.model.cards import LOCAL, Button, CardRef, Message, message
from bot.model.durations import DAY
from bot.model.effects import (
    Edit,
    FindLink,
    MakeCard,
    Notify,
    Post,
    PostLogin,
    PostWaiting,
    ReadCard,
    ReadDiscussion,
    Receipt,
)
from bot.model.events import Event
from bot.model.links import Account
from bot.model.notice import Notice
from bot.model.outcomes import CardMade, CardRead, DiscussionRead, LinkFound, Posted
from bot.model.overview import Overview
from bot.model.pictures import Picture
from bot.model.problem import Problem, ProblemGone, ProblemSeen
from bot.ports.cards import Outgoing, ReadsDiscussions, ShowsPictures
from bot.ports.errors import Gone, Refused, Unpostable
from bot.support.rendering import render
from bot.support.uploads import UPLOAD_SECONDS, Uploads, upload_all

T = TypeVar("T")
_MOST_LISTED = 30
_RETRY_REFUSED_FOR = 10
"""Seconds for which a post is retried when its words are refused. Then it is given up, so that later ones get out."""
_UPLOAD_SECONDS_ON_RETRY = 4


async def post(attempt: Attempt, effect: Post) -> list[Event]:
    bot, card = attempt.bot, effect.card
    try:
        posted = await _render_and_send(attempt, effect, partial(bot.cards(card.service).post, card))
    except Gone:
        return [Posted()]
    except Unpostable as error:
        if _is_worth_retrying(attempt):
            raise
        words = render(bot.settings, message("unpostable", reason=str(error)), card.service)
        with suppress(Gone, Unpostable):
            notice = Outgoing(words, f"{attempt.job.id}x", again=True, since=attempt.job.at)
            await bot.cards(card.service).post(card, notice)
        return [Posted(refused=True)]
    return [structs.replace(posted, late=attempt.again)]


async def edit(attempt: Attempt, effect: Edit) -> list[Event]:
    card, cards = effect.card, attempt.bot.cards(effect.card.service)
    with suppress(Gone, Unpostable):
        if await _render_and_send(attempt, effect, partial(cards.edit, card, effect.post)):
            return []
    # The post was not rewritten. If the edit recorded a confirmation, people must still see that.
    if effect.hints.get("record"):
        record = render(attempt.bot.settings, effect.message, card.service).rpartition("\n\n")[2]
        with suppress(Gone, Unpostable):
            # A post may be edited again with the same record, which is then not posted again.
            marker = hashlib.sha256(f"{effect.post} {record}".encode()).hexdigest()[:24]
            await cards.post(card, Outgoing(record, marker, "answer", again=True, since=attempt.job.at))
    return []


async def receipt(attempt: Attempt, effect: Receipt) -> list[Event]:
    with suppress(Gone, Refused):
        await attempt.bot.cards(effect.card.service).receipt(effect.card, effect.post)
    return []


async def read_card(attempt: Attempt, effect: ReadCard) -> list[Event]:
    # The store forgets which replies it has seen after KEPT_FOR, so older ones would be taken for new.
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


async def read_discussion(attempt: Attempt, effect: ReadDiscussion) -> list[Event]:
    bot, card = attempt.bot, effect.card
    cards = bot.cards(card.service)
    try:
        if isinstance(cards, ReadsDiscussions):
            messages = await cards.discussion(card, effect.mention)
        else:
            messages = [each for each in await cards.read(card, None, []) if isinstance(each, Said)]
    except (Gone, Refused):
        return [DiscussionRead(card=card, messages=None)]
    for said in messages:
        if said.author and said.author.standing == "colleague":
            account = await bot.store.read(addresses.person(said.author.key))
            if account and decode(account[1], Account).allowed:
                said.author = structs.replace(said.author, standing="member")
    return [DiscussionRead(card=card, messages=messages)]


async def find_link(attempt: Attempt, effect: FindLink) -> list[Event]:
    try:
        return [LinkFound(url=await attempt.bot.cards(effect.card.service).link(effect.card))]
    except (Gone, Refused):
        return [LinkFound(url="")]


async def make_card(attempt: Attempt, effect: MakeCard) -> list[Event]:
    bot, beside, job = attempt.bot, effect.card, attempt.job
    outgoing = Outgoing(render(bot.settings, effect.message, beside.service), job.id, again=attempt.again, since=job.at)
    # Where the service will not take the card, it opens in the console, so that the thread's later posts go on.
    with suppress(Gone, Refused):
        if made := await bot.cards(beside.service).make_card(beside, effect.title, outgoing, effect.confidential):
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
            text = await with_answer_link(bot, render(bot.settings, effect.notice.message), effect.notice)
            await sender.send(notifier, effect.notice, text, attempt.job.id)
    return [Posted()]


async def _render_and_send(attempt: Attempt, effect: Post | Edit, send: Callable[[Outgoing], Awaitable[T]]) -> T:
    bot, job = attempt.bot, attempt.job
    buttons = [Button(button.action, button.serial, bot.text(button.label)) for button in effect.buttons]
    text = render(bot.settings, effect.message, effect.card.service)
    if requirement := effect.hints.get("link_to"):
        text += f"\n\n{await _answer_link(bot, requirement)}"
    words = Outgoing(text, job.id, effect.purpose, buttons, effect.hints, attempt.again, job.at)
    whole = await _with_pictures(attempt, effect.card, words, effect.pictures)
    try:
        return await send(whole)
    except Unpostable:
        if not whole.pictures or (isinstance(effect, Post) and _is_worth_retrying(attempt)):
            raise
        # It may be a picture that the service will not take.
        return await send(await _with_pictures_link(attempt, words, "missing"))


def _is_worth_retrying(attempt: Attempt) -> bool:
    return attempt.bot.now() - attempt.job.at < _RETRY_REFUSED_FOR


async def _say(attempt: Attempt, card: CardRef, words: Message) -> None:
    await post(attempt, Post(card=card, message=words, purpose="answer"))


async def _with_pictures(attempt: Attempt, card: CardRef, post: Outgoing, pictures: list[Picture]) -> Outgoing:
    # The console and the terminal show the pictures of their own cards.
    if not pictures or card.service == LOCAL:
        return post
    bot, cards = attempt.bot, attempt.bot.cards(card.service)
    overview = await bot.requirement_of(card)
    if (overview and overview.confidential) or not isinstance(cards, ShowsPictures):
        return await _with_pictures_link(attempt, post, "elsewhere")
    seconds = _UPLOAD_SECONDS_ON_RETRY if attempt.again and not attempt.restarted else UPLOAD_SECONDS
    uploads = await upload_all(
        bot.store, f"{card.service}/{card.place}", pictures, lambda *each: cards.upload(card, *each), seconds
    )
    await _report_uploads(bot, card.service, uploads)
    post = replace(post, pictures=uploads.done)
    return post if len(uploads.done) == len(pictures) else await _with_pictures_link(attempt, post, "missing")


async def _with_pictures_link(attempt: Attempt, post: Outgoing, reason: str) -> Outgoing:
    """The line goes ahead of the last paragraph, which says what to do next."""
    bot, id = attempt.bot, attempt.job.source.partition("/")[2]
    line = bot.text(f"card_pictures.{reason}", link=await bot.console.link(id) if bot.console else "")
    body, _, last = post.markdown.rpartition("\n\n")
    is_last_whole = body and not any(fence in last for fence in ("```", "~~~"))
    return replace(post, markdown="\n\n".join([body, line, last] if is_last_whole else [post.markdown, line]))


async def _report_uploads(bot: Bot, service: str, uploads: Uploads) -> None:
    if uploads.refusal:
        await bot.submit(ProblemSeen(problem=Problem("pictures", service, uploads.refusal), machine="", source="work"))
    elif uploads.done:
        await bot.submit(ProblemGone(kind="pictures", subject=service, machine="", source="work"))


async def with_answer_link(bot: Bot, text: str, notice: Notice) -> str:
    """For a notifier. A notice about a card that has an address links to it already."""
    if notice.card_url or notice.details.get("recovered") or notice.details.get("test"):
        return text
    return f"{text}\n\n{await _answer_link(bot, notice.requirement, notice.type == 'alert')}".rstrip()


async def _answer_link(bot: Bot, requirement: str, is_alert: bool = False) -> str:
    """Where to answer a notice, since a robot reads no replies: in the console, or else with a command."""
    link = await bot.console.link(requirement) if bot.console else ""
    return bot.text("robot.answer_at", link=link, id=requirement, is_alert=is_alert)
