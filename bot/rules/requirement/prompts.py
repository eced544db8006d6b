"""What agents are told: the values of each prompt and work order. The words are in templates/prompts."""

from msgspec.structs import replace

from bot.model.cards import Message
from bot.model.checkouts import Checkout
from bot.model.order import Order
from bot.model.pictures import Picture
from bot.model.requirement import Requirement
from bot.model.walkthroughs import failed
from bot.model.work import Instruction, Step
from bot.rules import authority
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.context import Context
from bot.rules.requirement.thread import status
from bot.text.results import clip

_EARLIER_ORDERS = 3
_COMMENTS = 5
_DELIVERED_INSTRUCTIONS = 10


def conversation(ctx: Context) -> Message:
    r, step, work = ctx.r, ctx.r.conversation.step, ctx.r.work
    ask = next((ask for ask in reversed(r.approvals.asks) if ask.lane != "talk"), None)
    speakers = {reply.author for reply in r.conversation.in_turn}
    return ctx.words(
        "prompts/conversation.md",
        now=ctx.now,
        why=step.why,
        detail=step.detail,
        heard=r.conversation.in_turn,
        left_out=r.conversation.left_out,
        shared=r.thread.shared,
        agreed=[yes.author for yes in r.approvals.consents if yes.how != "auto"],
        approvers=[each for each in speakers if authority.is_approver(ctx.settings, each)],
        requester=r.requester,
        phase=r.phase,
        status=status.line(r, ctx.now),
        summary=r.summary,
        confirmations=r.approvals.confirmations[-3:],
        answers=work.answers,
        instructions=_instructions(r),
        plan=work.plan.text,
        plan_is_settled=work.plan.settled,
        has_mockups=bool(work.plan.pictures),
        built=work.built,
        evidence=[{"text": row.text, "verdict": row.verdict} for row in r.delivery.evidence if row.replays],
        comments=[
            {"author": each.author, "text": clip(each.text, 500), "answer": clip(each.answer, 500)}
            for each in [*r.delivery.answered, *r.delivery.follow_ups][-_COMMENTS:]
            if each.kind == "comment"
        ],
        ask=asks.view(r, ask) | {"body": ask.body if ask.lane or ask.kind == "parts" else None, "lead": ask.lead}
        if ask
        else None,
        questions=ask.questions if ask and ask.questions else r.conversation.questions,
        checkouts=[
            {"repo": each.repo, "branch": each.branch, "draft_url": each.draft_url}
            for each in r.checkouts
            if each.evidence
        ],
        origin=r.relations.origin,
        parts=[{"id": each.id, "title": each.part.title, "phase": each.phase} for each in r.relations.parts],
        same_as=r.relations.same_as,
    )


def worker(ctx: Context, step: Step, order: Order) -> Message:
    r = ctx.r
    return ctx.words(
        "prompts/worker.md",
        step=step.name,
        why=step.why,
        detail=step.detail,
        renew=order.latest_renew,
        resumed=r.work.resumed,
        hotfix=r.relations.hotfix,
        persons_commits=[commit.sha[:10] for each in r.checkouts for commit in each.persons_commits],
        behind=sorted({f"origin/{each.target}" for each in r.checkouts if each.behind}),
    )


def order_brief(ctx: Context, step: Step) -> Message:
    r, work = ctx.r, ctx.r.work
    replays = r.delivery.replays if r.delivery.verified == r.revision else []
    is_rework = work.earlier_summary and step.name in ("plan", "build")
    return ctx.words(
        f"prompts/steps/{step.name}.md",
        step=step.name,
        summary=r.summary.text,
        whole=r.relations.terms.whole if r.relations.terms else "",
        changes=r.summary.changes if is_rework else [],
        earlier_summary=work.earlier_summary if is_rework else "",
        keeps_plan=r.summary.keeps_plan,
        answers=work.answers,
        remarks=list(work.remarks.values()),
        instructions=[
            {
                "text": each.text,
                "state": each.state,
                "by": each.by,
                "sets_rules": authority.is_approver(ctx.settings, each.by),
            }
            for each in _instructions(r)
        ],
        plan=work.plan.text,
        earlier_plan=work.plan.shown if is_rework else "",
        built=work.built,
        details=work.details,
        unfinished=work.unfinished,
        checkouts=[_checkout(each) for each in r.checkouts],
        comments=r.delivery.taken_comments,
        follow_ups=[each for each in r.delivery.follow_ups if each.taken and each.kind != "comment"],
        replays=replays if step.name == "review" else failed(replays),
        interrupted=r.interrupted,
        earlier=[{"file": order.file, "step": order.step} for order in _orders_that_still_hold(r)],
        task=step.task,
    )


def pictures(r: Requirement, step: Step) -> list[Picture]:
    """The pictures made by the bot that an agent should look at."""
    if step.lane == "talk":
        return r.relations.origin.pictures if r.relations.origin and not r.was_confirmed else []
    return r.work.plan.pictures if step.name in ("build", "plan_revise") else []


def _checkout(checkout: Checkout) -> dict[str, object]:
    keys = "repo", "branch", "target", "check", "unmerged", "persons_commits"
    has_stash = bool(checkout.evidence and checkout.evidence.has_stash)
    return {key: getattr(checkout, key) for key in keys} | {"has_stash": has_stash}


def _instructions(r: Requirement) -> list[Instruction]:
    delivered = [each for each in r.work.instructions if each.state == "delivered"][-_DELIVERED_INSTRUCTIONS:]
    return [*(replace(each, text=clip(each.text, 2000)) for each in delivered), *r.work.undelivered_instructions]


def _orders_that_still_hold(r: Requirement) -> list[Order]:
    """The latest plan's order, which has its details, and the last few since. Superseded orders would mislead."""
    worked = [(at, order) for at, order in enumerate(r.work.orders) if order.id and order.started_at is not None]
    plans = [
        (at, order) for at, order in worked if order.step in ("plan", "plan_revise") and order.status != "ABANDONED"
    ]
    plan = plans[-1:] if r.work.plan.text else []
    since = max([r.work.first_order, *(at + 1 for at, _ in plan)])
    return [order for _, order in plan + [each for each in worked if each[0] >= since][-_EARLIER_ORDERS:]]
