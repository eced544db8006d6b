"""A requirement in parts. One yes confirms the whole; each part then is a requirement with its own card and draft."""

from msgspec.structs import replace

from bot.model import addresses
from bot.model.asks import StrandedParts
from bot.model.cards import Person
from bot.model.relations import NewCard, PartNews, PartOfWhole, PartTerms
from bot.model.results import Part
from bot.model.work import Pause
from bot.rules.requirement import ending, stages
from bot.rules.requirement.agents import slots
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.context import Context
from bot.rules.requirement.conversation import summaries
from bot.rules.requirement.relations import linked_cards
from bot.rules.requirement.work import instructions, pauses, pipeline


def start(ctx: Context, by: Person) -> None:
    """After a yes to the whole. A part that an earlier version had with the same summary or title keeps its card."""
    r, relations = ctx.r, ctx.r.relations
    earlier = {each.part.title: each for each in relations.parts}
    relations.parts = []
    for number, part in enumerate(r.summary.parts, 1):
        same_work = (title for title, each in earlier.items() if each.part.summary == part.summary)
        known = earlier.pop(next(same_work, part.title), None)
        if known and (not known.finished or known.part.summary == part.summary):
            known.part = part
        else:
            known = PartOfWhole(ctx.ticket(), part)
            words = ctx.words("parts.card", part=part, number=number, count=len(r.summary.parts), url=r.url)
            linked_cards.make_card(
                ctx, known.key, NewCard(part.summary, r.requester, False, is_part=True), part.title, words
            )
        relations.parts.append(known)
    linked_cards.cancel_parts(ctx, list(earlier.values()), by)
    stages.advance(ctx, "in_parts")


def cancel_all(ctx: Context, by: Person) -> None:
    """Cancels the parts, because a version without parts has been confirmed."""
    linked_cards.cancel_parts(ctx, ctx.r.relations.parts, by)
    ctx.r.relations.parts = []


def update_part(ctx: Context, news: PartNews) -> None:
    r = ctx.r
    known = next((each for each in r.relations.parts if each.key == news.key), None)
    if known:
        known.id, known.url, known.phase = news.id, news.url, news.phase
        known.merged, known.waits_for = news.merged, news.waits_for
    if not known or r.finished:
        # It was dropped while its card was still being opened.
        dropped = PartOfWhole(news.key, Part("", ""), news.id, phase=news.phase)
        linked_cards.cancel_parts(ctx, [dropped], r.requester)


def advance(ctx: Context) -> None:
    """Tell the parts how things stand, ask about those that follow a missing one, and end with the last."""
    r, parts = ctx.r, ctx.r.relations.parts
    for each in parts:
        if each.id and not each.finished and (terms := _terms(ctx, each)) and terms != each.terms:
            each.terms = terms
            ctx.change.send(addresses.requirement(each.id), terms)
    if r.phase != "parts":
        return
    stranded, ask = _stranded(parts), asks.of_kind(r, "parts")
    about = StrandedParts([each.id for each in stranded])
    if ask and ask.about != about:
        asks.close(ctx, ask)
    if stranded and not asks.of_kind(r, "parts"):
        cancelled = [each for each in parts if each.is_missing and each.phase == "cancelled"]
        unmerged = [each for each in parts if each.is_missing and each.phase == "done"]
        body = ctx.words(
            "ask.body.parts", cancelled=_named(cancelled), unmerged=_named(unmerged), stranded=_named(stranded)
        )
        asks.open(ctx, asks.new(ctx, "parts", body, about=about))
    if all(each.finished for each in parts):
        cancelled = [each for each in parts if each.phase == "cancelled"]
        is_complete = len(cancelled) < len(parts)
        ending.finish(
            ctx,
            "complete" if is_complete else "cancelled",
            "end.parts",
            cancelled=_named(cancelled),
            any_done=is_complete,
        )


def go_on_anyway(ctx: Context) -> None:
    for each in ctx.r.relations.parts:
        each.waived = each.finished


def cancel_those_that_follow(ctx: Context, by: Person) -> None:
    parts = ctx.r.relations.parts
    while stranded := _stranded(parts):
        linked_cards.cancel_parts(ctx, stranded, by)
        for each in stranded:
            each.phase = "cancelled"
    go_on_anyway(ctx)


def take_terms(ctx: Context, terms: PartTerms) -> None:
    """A part applies what the whole has sent it."""
    r = ctx.r
    if r.finished:
        return
    old, r.relations.terms = r.relations.terms, terms
    r.confidential |= terms.confidential
    if terms.requester and terms.requester != r.requester and (not old or old.requester == r.requester):
        # The whole was handed over. A part that was given to somebody else on its own card stays with them.
        asks.change_requester(ctx, terms.requester)
    has_moved = old and (old.repos, old.target) != (terms.repos, terms.target) and not r.draft_urls
    is_new = not old or has_moved or replace(old.part, title="", after=[]) != replace(terms.part, title="", after=[])
    if is_new:
        summaries.adopt_part(ctx, terms)
        asks.adopt_confirmation(ctx, terms.confirmation)
        instructions.inherit(ctx, terms)
    elif old and terms.start_at != old.start_at:
        summaries.keep_settings(ctx, replace(r.summary, start_at=terms.start_at))
    for id in old.remarks.keys() - terms.remarks.keys() if old else ():
        instructions.forget_remark(ctx, id)
    for text, by in terms.instructions[len(old.instructions) if old else 0 :]:
        ctx.note(f"instructed.{instructions.add(ctx, text, by)}")
    if terms.urgency and terms.urgency != (old and old.urgency):
        slots.raise_urgency(ctx, terms.urgency)
    if terms.paused and not r.work.pause:
        pauses.hold(ctx, Pause("", ctx.now, with_whole=True))
    elif not terms.paused and r.work.pause and r.work.pause.with_whole:
        pauses.resume(ctx)
    if is_new or (r.phase == "waiting" and terms.may_start):
        pipeline.start_work(ctx)


def tell_whole(ctx: Context) -> None:
    r, relations = ctx.r, ctx.r.relations
    if relations.origin and relations.parent:
        news = PartNews(key=relations.origin.part, id=r.id, url=r.url, phase=r.phase)
        news.merged = r.phase == "done" and all(each.draft_state == "merged" for each in r.checkouts if each.changed)
        news.waits_for = "pause" if r.work.pause else r.ask.kind if r.ask and r.ask.stop else ""
        if news != relations.told_whole:
            relations.told_whole = news
            ctx.change.send(addresses.requirement(relations.parent), news)


def _terms(ctx: Context, own: PartOfWhole) -> PartTerms | None:
    r = ctx.r
    if r.phase != "parts":
        # A changed summary waits for its yes, and until then the parts stand still.
        if r.finished or not own.terms:
            return None
        return replace(own.terms, paused=True, confidential=r.confidential, requester=r.requester)
    earlier = [r.relations.parts[number - 1] for number in own.part.after]
    return PartTerms(
        part=own.part,
        whole=r.summary.text,
        repos=r.summary.repos,
        target=r.summary.target,
        start_at=r.summary.start_at,
        confirmation=r.approvals.confirmed("requirement")[-1],
        answers=r.work.answers,
        remarks=dict(r.work.remarks),
        instructions=[(each.text, each.by) for each in r.work.instructions],
        after=[each.id for each in earlier if each.id],
        may_start=all(each.merged or each.waived for each in earlier),
        paused=bool(r.work.pause),
        urgency=r.placement.urgency,
        confidential=r.confidential,
        requester=r.requester,
    )


def _stranded(parts: list[PartOfWhole]) -> list[PartOfWhole]:
    """The parts that depend on a missing one."""
    missing = {number for number, each in enumerate(parts, 1) if each.is_missing}
    return [each for each in parts if each.id and not each.finished and not missing.isdisjoint(each.part.after)]


def _named(parts: list[PartOfWhole]) -> list[dict[str, str]]:
    return [{"id": each.id, "title": each.part.title} for each in parts]
