"""Puts a post's pictures into it, or says where they can be seen."""

from dataclasses import replace

from bot.engine.attempt import Attempt
from bot.engine.host import Bot
from bot.model.cards import LOCAL, CardRef
from bot.model.pictures import Picture
from bot.model.problem import Problem, ProblemGone, ProblemSeen
from bot.ports.cards import Outgoing, ShowsPictures
from bot.support.uploads import UPLOAD_SECONDS, Uploads, upload_all

_UPLOAD_SECONDS_ON_RETRY = 4


async def with_pictures(attempt: Attempt, card: CardRef, post: Outgoing, pictures: list[Picture]) -> Outgoing:
    # The console and the terminal show the pictures of their own cards.
    if not pictures or card.service == LOCAL:
        return post
    bot, cards = attempt.bot, attempt.bot.cards(card.service)
    overview = await bot.requirement_of(card)
    if (overview and overview.confidential) or not isinstance(cards, ShowsPictures):
        return await with_link(attempt, post, "elsewhere")
    seconds = _UPLOAD_SECONDS_ON_RETRY if attempt.again and not attempt.restarted else UPLOAD_SECONDS
    uploads = await upload_all(
        bot.store, f"{card.service}/{card.place}", pictures, lambda *each: cards.upload(card, *each), seconds
    )
    await _report(bot, card.service, uploads)
    post = replace(post, pictures=uploads.done)
    return post if len(uploads.done) == len(pictures) else await with_link(attempt, post, "missing")


async def with_link(attempt: Attempt, post: Outgoing, reason: str) -> Outgoing:
    """The line goes ahead of the last paragraph, which says what to do next."""
    bot, id = attempt.bot, attempt.job.source.partition("/")[2]
    line = bot.text(f"card_pictures.{reason}", link=await bot.console.link(id) if bot.console else "")
    body, _, last = post.markdown.rpartition("\n\n")
    is_last_whole = body and not any(fence in last for fence in ("```", "~~~"))
    return replace(post, markdown="\n\n".join([body, line, last] if is_last_whole else [post.markdown, line]))


async def _report(bot: Bot, service: str, uploads: Uploads) -> None:
    if uploads.refusal:
        await bot.submit(ProblemSeen(problem=Problem("pictures", service, uploads.refusal), machine="", source="work"))
    elif uploads.done:
        await bot.submit(ProblemGone(kind="pictures", subject=service, machine="", source="work"))
