"""What the rest of the rules may do to a requirement's checkouts and drafts."""

from msgspec.structs import replace

from bot.model.asks import GuardedCommit
from bot.model.checkouts import Checkout, Evidence
from bot.model.effects import GitEffect, TellDraft
from bot.model.placeholders import fill
from bot.model.requirement import GitJob
from bot.model.settings import DEFAULT_BRANCH
from bot.rules.requirement.context import Context
from bot.text.cards import slug_of


def match_summary(ctx: Context) -> None:
    """One for each of the summary's repositories: the same as before, unless it now names another target."""
    summary, delivery = ctx.r.summary, ctx.r.delivery
    by_repo = {each.repo: each for each in delivery.checkouts if each.repo in summary.repos or each.draft_state}
    for repo in summary.repos:
        old = by_repo.get(repo)
        if not old or (summary.target and summary.target != old.target and not old.draft_state):
            by_repo[repo] = _new(ctx, repo, f"-v{summary.version}" if old else "")
    delivery.checkouts = [by_repo.pop(repo) for repo in summary.repos] + list(by_repo.values())


def fetch_again(ctx: Context) -> None:
    """Before the next stage uses them."""
    for checkout in ctx.r.checkouts:
        checkout.ready = False


def forget_worktrees(ctx: Context) -> None:
    delivery = ctx.r.delivery
    delivery.checkouts = [
        replace(each, ready=False, evidence=None, check=None, unmerged=[]) for each in delivery.checkouts
    ]


def forget_checks(ctx: Context) -> None:
    for checkout in ctx.r.checkouts:
        checkout.check = None


def note_evidence(ctx: Context, evidence: list[Evidence]) -> None:
    for each in evidence:
        if checkout := ctx.r.checkout(each.repo):
            checkout.evidence = each


def note_built(ctx: Context, account: str) -> None:
    """A builder has finished: it has merged what it had to, and its account answers the follow-ups that it had."""
    for follow_up in ctx.r.delivery.follow_ups:
        follow_up.answer = follow_up.answer or (account if follow_up.taken else "")
    for checkout in ctx.r.checkouts:
        checkout.unmerged = []


def release(ctx: Context, guarded: GuardedCommit) -> None:
    if checkout := ctx.r.checkout(guarded.repo):
        checkout.released = guarded.commit


def start_git_job(ctx: Context, effect: GitEffect) -> None:
    effect.machine, effect.ticket = ctx.r.placement.machine, ctx.ticket()
    ctx.r.delivery.git_job = GitJob(effect.ticket, effect.checkout.repo)
    ctx.progressed()
    ctx.change.do(effect)


def drop_git_job(ctx: Context) -> None:
    ctx.r.delivery.git_job = None


def drop_follow_ups(ctx: Context) -> None:
    ctx.r.delivery.follow_ups, ctx.r.delivery.follow_up_at = [], None


def tell_drafts(ctx: Context, key: str, **values: object) -> None:
    for checkout in ctx.r.checkouts:
        if checkout.draft_state == "opened":
            ctx.change.do(TellDraft(requirement=ctx.r.id, checkout=checkout, message=ctx.words(key, **values)))


def _new(ctx: Context, name: str, suffix: str) -> Checkout:
    r = ctx.r
    repo = next((repo for repo in ctx.settings.repos if repo.name == name), None)
    pattern = repo.branch if repo else DEFAULT_BRANCH
    if not (slug := slug_of(ctx.public_title)):
        pattern = pattern.replace("-{slug}", "").replace("{slug}-", "")
    [branch] = fill([pattern], {"id": r.id, "slug": slug or "change"})
    return Checkout(name, branch + suffix, r.summary.target or (repo.target if repo else ""))
