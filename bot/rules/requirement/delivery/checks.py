"""What the bot tries by itself: the repository's `check`, the walkthroughs, and drawing the plan's mock-ups."""

from bot.model.checkouts import Checkout
from bot.model.effects import Check, Prepare, RenderMockups, Verify
from bot.model.outcomes import Checked, Prepared
from bot.model.walkthroughs import Replay, evidence, failed
from bot.rules.requirement import stages
from bot.rules.requirement.context import Context
from bot.rules.requirement.delivery import checkouts
from bot.rules.requirement.work import pipeline
from bot.text.criteria import criteria


def prepare(ctx: Context) -> bool:
    """Returns whether every worktree is ready. If not, it starts preparing the next one."""
    if ctx.r.confidential:
        checkouts.hide_title(ctx)
    checkout = next((each for each in ctx.r.checkouts if not each.ready), None)
    if checkout:
        checkouts.start_git_job(ctx, Prepare(requirement=ctx.r.id, checkout=checkout))
    return not checkout


def prepared(ctx: Context, checkout: Checkout, outcome: Prepared) -> None:
    r, delivery, before = ctx.r, ctx.r.delivery, ctx.r.revision
    is_unmoved = outcome.evidence.head == checkout.head and not outcome.unmerged
    was_resolved = checkout.merge_target and checkout.merged_target and is_unmoved
    if checkout.draft_state == "merged" and not checkout.is_overtaken:
        # Whatever has come in is people's own, and was merged with the draft.
        checkout.described = outcome.evidence.head
    known = {commit.sha for commit in checkout.evidence.commits} if checkout.evidence else set()
    if any(commit.by_person and commit.sha not in known for commit in outcome.evidence.commits):
        checkouts.note_change(ctx, "visible")
        if r.phase == "acceptance":
            delivery.persons_pushes[checkout.repo] = outcome.evidence.head
    checkout.merged_target |= checkout.merge_target
    checkout.branch, checkout.target, checkout.evidence = outcome.branch, outcome.target, outcome.evidence
    checkout.ready, checkout.merge_target, checkout.unmerged = True, False, outcome.unmerged
    checkout.behind = outcome.target_moved
    if r.phase in ("verify", "review", "push") and (r.revision != before or outcome.unmerged):
        pipeline.drop_step(ctx)
        stages.advance(ctx, "changed")
    elif was_resolved:
        delivery.follow_ups = [
            each for each in delivery.follow_ups if (each.kind, each.repo) != ("conflict", checkout.repo)
        ]
        is_wanted = any(each.taken for each in delivery.follow_ups) or r.work.undelivered_instructions
        if r.work.step and r.work.step.task.follow_up and not is_wanted and not delivery.unpushed:
            stages.advance(ctx, "unchanged")


def check(ctx: Context) -> None:
    r, delivery = ctx.r, ctx.r.delivery
    if not prepare(ctx):
        return
    if delivery.checked != r.revision:
        delivery.checked = r.revision
        for checkout in r.checkouts:
            checkout.check = None
    has_check = {repo.name for repo in ctx.settings.repos if repo.check}
    unchecked = [each for each in r.checkouts if each.changed and not each.check and each.repo in has_check]
    if any(checkout.unmerged for checkout in r.checkouts):
        stages.advance(ctx, "conflict")
    elif not any(checkout.changed for checkout in r.checkouts):
        stages.advance(ctx, "lost")
    elif unchecked:
        checkouts.start_git_job(ctx, Check(requirement=r.id, checkout=unchecked[0]))
    else:
        stages.advance(ctx, "failed" if delivery.failed_checks and pipeline.may_repair(ctx) else "done")


def checked(ctx: Context, checkout: Checkout, outcome: Checked) -> None:
    checkout.check = outcome.result
    ctx.journal("check", repo=checkout.repo, outcome=outcome.result.outcome)


def verify(ctx: Context) -> None:
    r, delivery = ctx.r, ctx.r.delivery
    if not prepare(ctx):
        return
    if delivery.verified != r.revision:
        if r.work.walkthroughs:
            effect = Verify(requirement=r.id, checkouts=r.checkouts, walkthroughs=r.work.walkthroughs)
            checkouts.start_git_job(ctx, effect)
            return
        verified(ctx, [])
    if failed(delivery.replays) and pipeline.may_repair(ctx):
        stages.advance(ctx, "failed")
    else:
        stages.advance(ctx, "reviewed_before" if r.is_reviewed else "done")


def verified(ctx: Context, replays: list[Replay]) -> None:
    r, delivery = ctx.r, ctx.r.delivery
    delivery.verified = r.revision
    delivery.evidence = evidence(criteria(r.summary.text), replays, delivery.main_commit)
    if replays:
        ctx.journal("verify", evidence=[row.public for row in delivery.evidence])


def draw_mockups(ctx: Context) -> None:
    r = ctx.r
    if r.work.plan.mockups:
        effect = RenderMockups(requirement=r.id, checkouts=r.checkouts, mockups=r.work.plan.mockups)
        checkouts.start_git_job(ctx, effect)
    else:
        pipeline.put_plan_to_requester(ctx)
