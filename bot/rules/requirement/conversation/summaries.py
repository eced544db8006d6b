"""The summary's versions: when a result makes a new one, and putting it to the requester."""

from msgspec.structs import replace

from bot.model.cards import Message
from bot.model.relations import PartTerms
from bot.model.requirement import Requirement, Summary
from bot.model.results import TalkResult
from bot.model.stages import STAGES
from bot.model.work import PendingReply
from bot.rules.requirement import stages
from bot.rules.requirement.agents import slots
from bot.rules.requirement.approvals import asks, consent
from bot.rules.requirement.context import Context
from bot.rules.requirement.conversation import inbox
from bot.rules.requirement.delivery import checkouts
from bot.rules.requirement.relations import linked_cards
from bot.rules.requirement.work import pipeline
from bot.text.cards import slug_of, title_of
from bot.text.replies import ends_in_question
from bot.text.results import read_start

_CHANGES_KEPT = 10


def rename(ctx: Context, result: TalkResult) -> None:
    """A branch that exists keeps its name."""
    r = ctx.r
    r.title, r.slug = title_of(result.title or "") or r.title, slug_of(result.slug or "") or r.slug


def next_version(ctx: Context, result: TalkResult) -> Summary:
    old = ctx.r.summary
    start_at = read_start(result.start_at, ctx.settings.zone) if result.start_at else old.start_at
    return replace(
        old,
        text=result.summary.strip() if result.summary and result.summary.split() != old.text.split() else old.text,
        profile=result.profile or old.profile,
        ui_change=old.ui_change if result.ui_change is None else result.ui_change,
        repos=list(dict.fromkeys(result.repos or old.repos or slots.repos_for(ctx, "talk"))),
        target=result.target or old.target,
        start_at=None if result.start_at and start_at and start_at <= ctx.now else start_at,
        parts=old.parts if result.parts is None else result.parts,
    )


def needs_confirming(ctx: Context, new: Summary) -> bool:
    old = ctx.r.summary
    if ctx.r.phase in ("clarify", "answered"):
        return bool(new.text) and new != old
    if new.ui_change and not old.ui_change and STAGES[ctx.r.phase].column == "plan":
        return True
    targets = {old.target, *(each.target for each in ctx.r.checkouts)}
    return (new.text, new.parts, set(new.repos)) != (old.text, old.parts, set(old.repos)) or new.target not in targets


def keep_settings(ctx: Context, summary: Summary) -> None:
    """What may change without a new yes: anything before the first summary, and the start until work has begun."""
    r = ctx.r
    if not r.summary.text:
        r.summary = summary
    elif summary.start_at != r.summary.start_at and not r.work.turn:
        r.summary.start_at = summary.start_at
        ctx.note("booked", start_at=summary.start_at)


def put_to_requester(
    ctx: Context, summary: Summary, result: TalkResult, lead: Message | None, decided: list[PendingReply]
) -> None:
    r, old = ctx.r, ctx.r.summary
    halted, is_first_ask = r.phase not in ("clarify", "answered"), not asks.of_kind(r, "requirement")
    # A change of defaults alone answers no question.
    still_open = None if result.summary else asks.of_kind(r, "requirement")
    if still_open:
        asks.note_replies(still_open, decided)
    questions = still_open.questions if still_open else []
    questions = questions if result.business_questions is None else result.business_questions
    changes, keeps_plan = old.changes, old.keeps_plan
    if halted or summary.text != old.text:
        # Both count from the confirmed version, so each version since then has to have given them.
        is_told = result.changes and (halted or old.changes)
        changes = [*([] if halted else changes), result.changes or ""][-_CHANGES_KEPT:] if is_told else []
        keeps_plan = result.keeps_plan and (halted or keeps_plan)
    new = replace(summary, changes=changes, keeps_plan=keeps_plan and _plan_can_stay(r, summary))
    _adopt(ctx, new)
    lines, old_lines = summary.text.splitlines(), old.text.splitlines()
    body = ctx.words(
        "ask.body.requirement",
        title=r.title,
        summary=r.summary,
        is_first=not old.text,
        changes=result.changes or "",
        added=[line for line in lines if line.strip() and line not in old_lines] if old.text else [],
        removed=[line for line in old_lines if line.strip() and line not in lines],
        cancelled_parts=[each.part.summary for each in r.relations.parts if each.phase == "cancelled"],
        new_parts=summary.parts != old.parts,
        new_defaults=_defaults(summary) != _defaults(old),
        halted=halted,
        urgent=r.urgent,
        targets=[target for repo in summary.repos if (target := r.relations.default_targets.get(repo))],
        confidential=r.confidential,
    )
    ask = asks.new(ctx, "requirement", body, version=r.summary.version, questions=questions)
    ask.replies = still_open.replies if still_open else {}
    ask.open_question = ends_in_question(result.reply or "")
    ask.deadline = consent.auto_confirm_at(ctx, ask)
    asks.open(ctx, ask, lead, counts=is_first_ask)
    checkouts.prepare_early(ctx)


def adopt_part(ctx: Context, terms: PartTerms) -> None:
    """The requester has seen it in the summary of the whole, and confirmed it there."""
    part = terms.part
    ctx.r.title = title_of(part.title)
    _adopt(ctx, Summary(0, part.summary, part.profile, part.ui_change, terms.repos, terms.target, terms.start_at))


def _adopt(ctx: Context, summary: Summary) -> None:
    r = ctx.r
    if r.phase not in ("clarify", "answered"):
        pipeline.drop_step(ctx)
        checkouts.give_back_follow_ups(ctx)
        checkouts.tell_drafts(ctx, "draft.out_of_date")
    asks.withdraw(ctx, lambda ask: ask.kind != "reopen", uncover=False)
    r.summary = replace(summary, version=r.summary.version + 1)
    inbox.close_question(ctx)
    linked_cards.note_same_as(ctx, "")
    stages.advance(ctx, "new_summary")
    ctx.journal("summary", summary=r.summary)


def _plan_can_stay(r: Requirement, summary: Summary) -> bool:
    """Not if the interface now changes and the requester has confirmed no plan for that."""
    plan, is_same_place = r.work.plan, set(summary.repos) == {each.repo for each in r.checkouts}
    return plan.settled and is_same_place and (plan.ui_change or not summary.ui_change or plan.for_ui_change)


def _defaults(summary: Summary) -> tuple[object, ...]:
    return summary.profile, summary.ui_change, summary.repos, summary.target, summary.start_at
