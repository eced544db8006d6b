"""The push: what has to be true before it, and what each answer of the remote leads to."""

from bot.model.asks import GuardedCommit
from bot.model.checkouts import Checkout, Commit
from bot.model.effects import Push, ReadDraft
from bot.model.outcomes import Pushed
from bot.model.work import Task
from bot.rules.requirement import stages
from bot.rules.requirement.agents import recovery
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.context import Context
from bot.rules.requirement.delivery import checkouts, checks, follow_ups
from bot.rules.requirement.work import pauses

_FIXES = {True: 3, False: 1}
"""How often a worker may try to cure a refusal of a known kind, and of an unknown one."""


def push(ctx: Context) -> None:
    r, delivery = ctx.r, ctx.r.delivery
    if r.work.has_waiting_instructions or any(not each.taken for each in delivery.follow_ups if each.kind == "comment"):
        # A comment that came in meanwhile may say not to push.
        follow_ups.start_fix(ctx)
    elif not checks.prepare(ctx):
        return
    elif {delivery.checked, delivery.verified, delivery.reviewed} != {r.revision}:
        stages.advance(ctx, "changed")
    elif not delivery.unpushed:
        delivery.outdated = False
        stages.advance(ctx, "done")
    else:
        checkout = delivery.unpushed[0]
        is_unread = checkout.draft_state and checkout.followed and ctx.draft_was_read != checkout.repo
        checkouts.start_git_job(ctx, (ReadDraft if is_unread else Push)(requirement=r.id, checkout=checkout))


def pushed(ctx: Context, checkout: Checkout, outcome: Pushed) -> None:
    r, delivery = ctx.r, ctx.r.delivery
    if outcome.outcome == "pushed":
        _note_push(ctx, checkout, outcome)
    elif outcome.outcome == "guarded":
        body = ctx.words("ask.body.release", files=outcome.files, commit=checkout.head, requester=r.requester)
        about = GuardedCommit(checkout.repo, checkout.head, outcome.files)
        asks.open(ctx, asks.new(ctx, "release", body, lane="work", about=about), detail=", ".join(outcome.files))
    elif outcome.outcome == "diverged":
        checkout.ready = False
    elif r.work.takeover:
        pauses.leave_unpushed(ctx, checkout.repo, outcome.reason)
    elif delivery.refusals.count(outcome.curable) < _FIXES[outcome.curable]:
        delivery.refusals.append(outcome.curable)
        ctx.journal("push_refused", repo=checkout.repo, reason=outcome.reason[-300:])
        stages.advance(ctx, "refused", Task(refusal=outcome.reason or "(it gave no reason)"))
    else:
        recovery.stop(ctx, "work", "push", "push", outcome.reason, [])


def _note_push(ctx: Context, checkout: Checkout, outcome: Pushed) -> None:
    delivery = ctx.r.delivery
    if checkout.evidence and outcome.commit and outcome.commit != checkout.head:
        checkout.evidence.commits.append(Commit(outcome.commit, ""))
        checkout.evidence.head = outcome.commit
    checkout.branch, checkout.target = outcome.branch or checkout.branch, outcome.target or checkout.target
    checkout.pushed, delivery.refusals = checkout.head, []
    if not ctx.r.work.takeover:
        delivery.persons_pushes.pop(checkout.repo, None)
    for row in delivery.evidence if delivery.verified == ctx.r.revision else []:
        row.commit = delivery.main_commit
    ctx.journal("push", repo=checkout.repo, branch=checkout.branch, commit=checkout.head)
    # A red pipeline or a conflict was about the commit before this one.
    delivery.follow_ups = [
        each for each in delivery.follow_ups if each.taken or each.kind == "comment" or each.repo != checkout.repo
    ]
