"""A person takes the branch: the worker stops, what it committed is pushed unchecked, and the bot keeps off."""

from msgspec.structs import replace

from bot.model.cards import Person
from bot.model.effects import Push
from bot.model.results import WorkResult
from bot.model.work import Pause, Step, Takeover
from bot.rules.requirement import stages
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.context import Context
from bot.rules.requirement.delivery import checkouts, checks, drafts
from bot.rules.requirement.work import pauses, pipeline, workers


def begin(ctx: Context, takeover: Takeover) -> None:
    r = ctx.r
    if r.work.takeover:
        ctx.say("takeover.stands", by=r.work.takeover.by)
    elif not r.delivery.has_worktree:
        ctx.say("takeover.no_branch")
    else:
        pauses.hold(ctx, Pause("", ctx.now, takeover=takeover))
        asks.withdraw(ctx, lambda ask: ask.lane == "work" and not ask.rule.discussed)
        if asks.of_kind(r, "acceptance"):
            asks.shelve(ctx)
        checkouts.drop_git_job(ctx)
        checkouts.fetch_again(ctx)


def begin_as_asked(ctx: Context, step: Step, result: WorkResult) -> bool:
    """A worker has read in a comment that its author wants the branch. False if no reviewer wrote one."""
    comments = enumerate(ctx.r.delivery.taken_comments, 1)
    by_reviewers = {number: each for number, each in comments if each.reviewer and not each.answer}
    answered = [by_reviewers[each.comment] for each in result.answers if each.comment in by_reviewers]
    candidates = answered or list(by_reviewers.values())
    if not candidates or not (asking := candidates[0]).reviewer:
        return False
    others = [each for each in ctx.r.delivery.follow_ups if not each.answer]
    # Whatever it says of its status, its order is over, and the rest is the person's.
    workers.take(ctx, step, replace(result, status="done", business_questions=[]))
    begin(ctx, Takeover(asking.reviewer, repo=asking.repo, discussion=asking.discussion))
    for each in others:
        each.taken, each.answer = False, ""
    if len(candidates) == 1:
        checkouts.drop_comment(ctx, asking)
    return True


def advance(ctx: Context, takeover: Takeover) -> bool:
    """Called until it returns True, when the person has been told that the branch is theirs."""
    r = ctx.r
    if not checks.prepare(ctx):
        return False
    # With nothing committed an empty branch is pushed, so that the person's commits on it are known to belong here.
    given = [each for each in r.checkouts if each.changed] or r.checkouts[:1]
    for checkout in given:
        if checkout.repo in takeover.unpushed or checkout.head == checkout.pushed or checkout.draft_state == "merged":
            continue
        if checkout.unmerged:
            pauses.leave_unpushed(ctx, checkout.repo, "it conflicts with the commits on the remote")
        else:
            checkouts.start_git_job(ctx, Push(requirement=r.id, checkout=checkout))
            return False
    is_unchecked = r.delivery.has_commits and not r.is_reviewed
    if is_unchecked and not takeover.unpushed and drafts.describe_next(ctx):
        return False
    pauses.finish_takeover(ctx)
    branches = [
        {"repo": each.repo, "branch": each.branch, "uncommitted": each.evidence.uncommitted if each.evidence else []}
        for each in given
    ]
    values = {"by": takeover.by, "branches": branches, "unpushed": takeover.unpushed, "unchecked": is_unchecked}
    for repo in [each.repo for each in r.checkouts if each.draft_state == "opened"]:
        checkouts.answer(ctx, repo, takeover.discussion if repo == takeover.repo else "", "takeover.done", **values)
    if takeover.repo:
        ctx.say("takeover.on_draft", by=takeover.by)
    else:
        ctx.say("takeover.done", **values)
    return True


def hand_back(ctx: Context, by: Person) -> None:
    """The work goes on from the person's commits, which are checked and reviewed like any others."""
    r = ctx.r
    if not r.work.takeover:
        ctx.say("takeover.none")
        return
    ctx.journal("handback", by=by)
    asks.withdraw(ctx, lambda ask: ask.kind == "release")
    checkouts.drop_git_job(ctx)
    pipeline.fresh_rounds(ctx)
    pauses.resume(ctx)
    if r.phase == "acceptance":
        asks.shelve(ctx)
        stages.advance(ctx, "changed")
    elif r.phase == "merge_request":
        stages.advance(ctx, "retry")
    if r.closed:
        pauses.card_closed(ctx)
    elif r.relations.terms and r.relations.terms.paused:
        pauses.hold(ctx, Pause("", ctx.now, with_whole=True))
