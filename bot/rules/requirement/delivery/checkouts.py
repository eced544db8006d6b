"""What the rest of the rules may do to a requirement's checkouts and drafts."""

import re
from typing import Literal

from msgspec.structs import replace

from bot.model.asks import GuardedCommit
from bot.model.checkouts import Checkout, Evidence
from bot.model.delivery import FollowUp, GitJob
from bot.model.effects import BrowserEffect, CleanUp, GitEffect, Prepare, TellDraft
from bot.model.placeholders import fill
from bot.model.results import WorkResult
from bot.model.settings import DEFAULT_BRANCH
from bot.model.stages import SETTLED
from bot.model.walkthroughs import failed
from bot.rules.requirement.context import Context
from bot.text.cards import slug_of
from bot.text.results import clip

_COMMENTS_KEPT = 5


def match_summary(ctx: Context) -> None:
    """Gives each of the summary's repositories a checkout. An existing one stays, unless the target has changed."""
    summary, delivery = ctx.r.summary, ctx.r.delivery
    by_repo = {each.repo: each for each in delivery.checkouts if each.repo in summary.repos or each.draft_state}
    if unused := [each for each in delivery.checkouts if each.repo not in by_repo and each.evidence]:
        ctx.change.do(CleanUp(machine=ctx.r.placement.machine, requirement=ctx.r.id, what="work", checkouts=unused))
    for repo in summary.repos:
        old = by_repo.get(repo)
        if not old or (summary.target and summary.target != old.target and not old.draft_state):
            by_repo[repo] = _new(ctx, repo, f"-v{summary.version}" if old else "")
    delivery.checkouts = [by_repo.pop(repo) for repo in summary.repos] + list(by_repo.values())
    delivery.change, delivery.outdated = "visible", any(each.draft_state for each in delivery.checkouts)
    for each in delivery.checkouts:
        was_dropped, each.dropped = each.dropped, each.repo not in summary.repos and each.draft_state != "merged"
        if each.dropped and not was_dropped:
            answer(ctx, each.repo, "", "draft.dropped")


def hide_title(ctx: Context) -> None:
    """A card may become confidential after its branch was named, and before anyone has seen that name."""
    for checkout in ctx.r.checkouts:
        new = _new(ctx, checkout.repo, "")
        if not checkout.pushed and checkout.wanted and checkout.wanted[0] != new.branch:
            checkout.branch, checkout.wanted, checkout.ready = new.branch, (new.branch, checkout.wanted[1]), False


def prepare_early(ctx: Context) -> None:
    """Prepares the worktrees while the first summary waits for its yes, so that the worker can start at once."""
    r, delivery = ctx.r, ctx.r.delivery
    if r.placement.machine and not (delivery.early or delivery.checkouts or r.summary.parts):
        delivery.early, delivery.early_machine = [_new(ctx, repo, "") for repo in r.summary.repos], r.placement.machine
        for checkout in delivery.early:
            ctx.change.do(Prepare(machine=delivery.early_machine, requirement=r.id, checkout=checkout, early=True))


def remove_unused(ctx: Context) -> None:
    """Worktrees that were prepared early go, once it is certain that the work will not be done in them."""
    r, delivery = ctx.r, ctx.r.delivery
    if delivery.early and (delivery.has_worktree or r.phase in SETTLED or r.phase == "parts"):
        is_here = delivery.early_machine == r.placement.machine
        if unused := [each for each in delivery.early if not (is_here and r.checkout(each.repo))]:
            ctx.change.do(CleanUp(machine=delivery.early_machine, requirement=r.id, what="work", checkouts=unused))
        delivery.early = []


def follow_settings(ctx: Context) -> None:
    """For `*retry`: until its draft is open, a checkout takes a branch pattern or a target that was corrected."""
    ctx.r.delivery.refusals = []
    for checkout in ctx.r.checkouts:
        new, (branch, target) = _new(ctx, checkout.repo, ""), checkout.wanted or (checkout.branch, checkout.target)
        checkout.ready = False
        if not checkout.draft_state and (new.branch, new.target) != (branch, target):
            checkout.branch = checkout.branch if new.branch == branch else new.branch
            checkout.target = checkout.target if new.target == target else new.target
            checkout.wanted, checkout.pushed = new.wanted, ""


def fetch_again(ctx: Context) -> None:
    """Has the checkouts brought up to date before the next stage uses them."""
    for checkout in ctx.r.checkouts:
        checkout.ready = False


def forget_worktrees(ctx: Context) -> None:
    delivery = ctx.r.delivery
    delivery.checked = ""
    delivery.checkouts = [
        replace(each, ready=False, evidence=None, check=None, unmerged=[]) for each in delivery.checkouts
    ]


def note_evidence(ctx: Context, evidence: list[Evidence]) -> None:
    for each in evidence:
        if checkout := ctx.r.checkout(each.repo):
            checkout.evidence = each


def note_built(ctx: Context, result: WorkResult, new_walkthroughs: bool) -> None:
    """A builder has finished: it has merged what it had to, answered the follow-ups, and may have mended a failure."""
    delivery = ctx.r.delivery
    answers = {each.comment: each.text for each in result.answers}
    for number, comment in enumerate(delivery.taken_comments, 1):
        comment.answer = answers.get(number, comment.answer)
    for follow_up in delivery.follow_ups:
        follow_up.answer = follow_up.answer or (result.summary if follow_up.taken else "")
    for checkout in delivery.checkouts:
        checkout.unmerged = []
    if not ctx.r.is_reviewed:
        # A failure may have been a passing one, so it is tried again even if no file has changed.
        delivery.checked = "" if delivery.failed_checks else delivery.checked
        delivery.verified = "" if failed(delivery.replays) else delivery.verified
    if new_walkthroughs:
        delivery.verified = delivery.reviewed = ""


def note_reviewed(ctx: Context) -> None:
    ctx.r.delivery.reviewed = ctx.r.revision


def note_change(ctx: Context, change: Literal["internal", "visible"]) -> None:
    if ctx.r.delivery.change != "visible":
        ctx.r.delivery.change = change


def remember_comments(ctx: Context, comments: list[FollowUp]) -> None:
    kept = [
        FollowUp("comment", each.repo, clip(each.text, 500), each.author, answer=clip(each.answer, 500))
        for each in comments
    ]
    ctx.r.delivery.answered = [*ctx.r.delivery.answered, *kept][-_COMMENTS_KEPT:]


def give_back_follow_ups(ctx: Context) -> None:
    """A fix has ended early, so the follow-ups that it did not answer go to the next one."""
    for follow_up in ctx.r.delivery.follow_ups:
        follow_up.taken = bool(follow_up.answer)


def drop_comment(ctx: Context, comment: FollowUp) -> None:
    ctx.r.delivery.follow_ups.remove(comment)


def release(ctx: Context, guarded: GuardedCommit) -> None:
    if checkout := ctx.r.checkout(guarded.repo):
        checkout.released = guarded.commit


def start_git_job(ctx: Context, effect: GitEffect | BrowserEffect) -> None:
    effect.machine, effect.ticket = ctx.r.placement.machine, ctx.ticket()
    repo = effect.checkout.repo if isinstance(effect, GitEffect) else ""
    ctx.r.delivery.git_job = GitJob(effect.ticket, repo, type(effect).__name__)
    ctx.progressed()
    ctx.change.do(effect)


def drop_git_job(ctx: Context) -> None:
    ctx.r.delivery.git_job = None


def drop_follow_ups(ctx: Context) -> None:
    ctx.r.delivery.follow_ups, ctx.r.delivery.follow_up_at = [], None


def tell_drafts(ctx: Context, key: str, **values: object) -> None:
    for checkout in ctx.r.checkouts:
        if checkout.draft_state == "opened" and not checkout.dropped:
            answer(ctx, checkout.repo, "", key, **values)


def answer(ctx: Context, repo: str, discussion: str, key: str, /, **values: object) -> None:
    """Comments on one draft: in the given discussion, or else in a new one."""
    if checkout := ctx.r.checkout(repo):
        words = ctx.words(key, **values)
        ctx.change.do(TellDraft(requirement=ctx.r.id, checkout=checkout, message=words, discussion=discussion))


def _new(ctx: Context, name: str, suffix: str) -> Checkout:
    r = ctx.r
    repo = next((repo for repo in ctx.settings.repos if repo.name == name), None)
    pattern = repo.branch if repo else DEFAULT_BRANCH
    slug = "" if r.confidential else r.slug or slug_of(r.title)
    if not re.search("[a-z]", slug):  # a stray number from a Chinese title would read as part of the id
        slug = ""
        pattern = pattern.replace("-{slug}", "").replace("{slug}-", "")
    [branch] = fill([pattern], {"id": r.id, "slug": slug or "change"})
    target, is_named = r.summary.target or (repo.target if repo else ""), bool(r.summary.target)
    return Checkout(name, branch + suffix, target, target_is_named=is_named, wanted=(branch, target), token=r.token)
