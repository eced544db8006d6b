"""The stages that need no agent: preparing worktrees, checks, the push and the draft."""

from bot.model.asks import GuardedCommit
from bot.model.cards import Message, Person
from bot.model.checkouts import Checkout
from bot.model.effects import Check, OpenDraft, Prepare, Push, TellDraft
from bot.model.outcomes import Checked, Drafted, GaveUp, Outcome, Prepared, Pushed, Retried
from bot.model.requirement import Requirement
from bot.rules import authority
from bot.rules.requirement import stages
from bot.rules.requirement.agents import recovery
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.context import Context
from bot.rules.requirement.delivery import checkouts
from bot.rules.requirement.relations import linked_cards
from bot.rules.requirement.work import instructions, orders, pipeline


def prepare(ctx: Context) -> bool:
    """Whether every worktree is ready; if not, the next is being made so."""
    checkout = next((each for each in ctx.r.checkouts if not each.ready), None)
    if checkout:
        checkouts.start_git_job(ctx, Prepare(requirement=ctx.r.id, checkout=checkout))
    return not checkout


def check(ctx: Context) -> None:
    r = ctx.r
    if not prepare(ctx):
        return
    if any(checkout.unmerged for checkout in r.checkouts):
        stages.advance(ctx, "conflict")
        return
    has_check = {repo.name for repo in ctx.settings.repos if repo.check}
    for checkout in r.checkouts:
        if checkout.changed and not checkout.check and checkout.repo in has_check:
            checkouts.start_git_job(ctx, Check(requirement=r.id, checkout=checkout))
            return
    stages.advance(ctx, "done")


def push(ctx: Context) -> None:
    r = ctx.r
    if r.work.has_waiting_instructions:
        pipeline.fresh_rounds(ctx)
        stages.advance(ctx, "feedback")
    elif checkout := next((each for each in r.delivery.deliverable if each.head != each.pushed), None):
        checkouts.start_git_job(ctx, Push(requirement=r.id, checkout=checkout))
    else:
        stages.advance(ctx, "done")


def open_drafts(ctx: Context) -> None:
    """Each description links to the other drafts, so it is written again when one more has opened."""
    r = ctx.r
    waiting = [each for each in r.delivery.deliverable if each.described != _edition(r)]
    if not waiting:
        _deliver(ctx)
        return
    checkout = min(waiting, key=lambda each: each.draft_state is not None)
    title = f"[{r.id}] {ctx.public_title}".strip()
    description = _description(ctx, checkout)
    checkouts.start_git_job(
        ctx, OpenDraft(requirement=r.id, checkout=checkout, title=title, description=description, card_url=r.url)
    )


def returned(ctx: Context, outcome: Outcome) -> None:
    r = ctx.r
    assert r.delivery.git_job
    checkout = r.checkout(r.delivery.git_job.repo)
    assert checkout
    if isinstance(outcome, Retried):
        ctx.recovered("retry", r.phase)
        return
    r.delivery.git_job = None
    ctx.progressed()
    match outcome:
        case Prepared():
            _prepared(ctx, checkout, outcome)
        case Checked():
            checkout.check = outcome.result
            ctx.journal("check", repo=checkout.repo, outcome=outcome.result.outcome)
        case Pushed():
            _pushed(ctx, checkout, outcome)
        case Drafted():
            if outcome.opened:
                if not checkout.draft_state:
                    ctx.journal("draft", repo=checkout.repo, url=outcome.url)
                checkout.draft_state, checkout.followed = outcome.state, outcome.followed
                checkout.draft_url = outcome.url or checkout.draft_url
            checkout.described = _edition(r)
        case GaveUp():
            tried = ["retry"] if outcome.attempts > 1 else []
            recovery.stop(ctx, "work", "push" if r.phase == "push" else "merge_request", r.phase, outcome.error, tried)


def reviewers(ctx: Context, only_of: str = "") -> list[Person]:
    repos = {only_of} if only_of else {checkout.repo for checkout in ctx.r.delivery.deliverable}
    names = [name for repo in ctx.settings.repos if repo.name in repos for name in repo.reviewers]
    return [Person.named(name) for name in dict.fromkeys(names)]


def shows_too_much(r: Requirement) -> bool:
    """The card was made confidential after a draft had been described."""
    return r.confidential and any(each.followed and each.described != _edition(r) for each in r.delivery.deliverable)


def tell_of_red_pipeline(ctx: Context, url: str, reason: str = "") -> None:
    """`reason` is the worker's, where it found nothing to change."""
    who = reviewers(ctx) or authority.staff(ctx.settings) or [ctx.r.requester]
    ctx.say("draft.left_red" if reason else "draft.still_red", who=who, url=url, reason=reason)
    ctx.notify("stopped", ctx.words("notice.still_red"), who)


def _prepared(ctx: Context, checkout: Checkout, outcome: Prepared) -> None:
    r = ctx.r
    is_unmoved = outcome.evidence.head == checkout.head and not outcome.unmerged
    was_resolved = checkout.merge_target and checkout.merged_target and is_unmoved
    if checkout.draft_state == "merged" and not _is_overtaken(checkout):
        # Whatever has come in is people's own, and was merged with the draft.
        checkout.described = outcome.evidence.head
    checkout.merged_target |= checkout.merge_target
    checkout.branch, checkout.target, checkout.evidence = outcome.branch, outcome.target, outcome.evidence
    checkout.ready, checkout.merge_target, checkout.unmerged = True, False, outcome.unmerged
    checkout.behind = outcome.target_moved
    if was_resolved:
        r.delivery.follow_ups = [
            each for each in r.delivery.follow_ups if (each.kind, each.repo) != ("conflict", checkout.repo)
        ]
        is_wanted = any(each.taken for each in r.delivery.follow_ups) or r.work.undelivered_instructions
        is_all_out = all(each.head == each.pushed for each in r.delivery.deliverable)
        if r.work.step and r.work.step.task.follow_up and not is_wanted and is_all_out:
            stages.advance(ctx, "unchanged")


def _pushed(ctx: Context, checkout: Checkout, outcome: Pushed) -> None:
    r = ctx.r
    if outcome.outcome == "pushed":
        checkout.pushed = checkout.head
        ctx.journal("push", repo=checkout.repo, branch=checkout.branch, commit=checkout.head)
        # A red pipeline or a conflict was about the commit before this one.
        r.delivery.follow_ups = [
            each for each in r.delivery.follow_ups if each.taken or each.kind == "comment" or each.repo != checkout.repo
        ]
    elif outcome.outcome == "diverged":
        checkout.ready = False
        checkouts.forget_checks(ctx)
        stages.advance(ctx, "diverged")
    else:
        body = ctx.words("ask.body.release", files=outcome.files, commit=checkout.head, requester=r.requester)
        about = GuardedCommit(checkout.repo, checkout.head, outcome.files)
        asks.open(ctx, asks.new(ctx, "release", body, lane="work", about=about), detail=", ".join(outcome.files))


def _deliver(ctx: Context) -> None:
    r = ctx.r
    if not r.delivery.count:
        ctx.count("delivered")
        ctx.count("only_needed", not r.history.needless_stops)
        ctx.count("seconds.to_draft", ctx.now - r.created_at)
    _answer_follow_ups(ctx)
    overtaken = list(filter(_is_overtaken, r.checkouts))
    for checkout in overtaken:
        checkout.described = checkout.head
    if overtaken:
        linked_cards.open_card(ctx, r.work.built, r.requester)
    instructions.mark_delivered(ctx)
    stages.advance(ctx, "done")
    orders.announce_files(ctx, [])
    if asks.unshelve(ctx):
        return
    r.delivery.count += 1
    showing = reviewers(ctx)
    body = ctx.words("ask.body.acceptance", **_facts(ctx), again=r.delivery.count > 1, reviewers=showing)
    asks.open(ctx, asks.new(ctx, "acceptance", body, version=r.delivery.count))
    if showing and r.delivery.count == 1:
        urls = [each.draft_url for each in r.delivery.deliverable if each.draft_url]
        words = ctx.words("notice.review", drafts=urls, requester=r.requester)
        ctx.notify("draft_ready", words, showing, groups_know=True, merge_requests=urls)


def _answer_follow_ups(ctx: Context) -> None:
    r = ctx.r
    taken = {(each.kind, each.repo, each.discussion): each for each in r.delivery.follow_ups if each.taken}
    r.delivery.follow_ups = [each for each in r.delivery.follow_ups if not each.taken]
    for each in taken.values():
        if not (checkout := r.checkout(each.repo)):
            continue
        if each.discussion:
            words = ctx.words("draft.answer", built="" if r.confidential else each.answer, commit=checkout.pushed)
            ctx.change.do(TellDraft(requirement=r.id, checkout=checkout, message=words, discussion=each.discussion))
        elif each.kind == "pipeline" and each.commit == checkout.pushed and checkout.red_pipelines:
            # With no new commit there will be no further pipeline to fail.
            tell_of_red_pipeline(ctx, checkout.draft_url, each.answer)


def _is_overtaken(checkout: Checkout) -> bool:
    return checkout.draft_state == "merged" and checkout.head not in (checkout.pushed, checkout.described)


def _description(ctx: Context, checkout: Checkout) -> Message:
    r = ctx.r
    if r.confidential:
        return ctx.words("draft.confidential", url=r.url)
    confirmations = [each for each in r.approvals.confirmations if each.kind in ("requirement", "plan")]
    latest = list({each.kind: each for each in confirmations}.values())
    own = {"repo": checkout.repo, "commit": checkout.pushed, "reviewers": reviewers(ctx, checkout.repo)}
    return ctx.words("draft.description", **_facts(ctx), **own, url=r.url, confirmations=latest)


def _facts(ctx: Context) -> dict[str, object]:
    r = ctx.r
    return {
        "summary": r.summary.text,
        "answers": r.work.answers,
        "built": r.work.built,
        "reviewed": r.work.reviewed,
        "unfinished": "\n\n".join(filter(None, [r.work.unfinished, r.work.plan.doubts])),
        "unresolved": r.work.unresolved,
        "requester": r.requester,
        "checkouts": [
            {key: getattr(each, key) for key in ("repo", "branch", "target", "check", "draft_url", "draft_state")}
            for each in r.delivery.deliverable
        ],
    }


def _edition(r: Requirement) -> str:
    if r.confidential:
        return " ".join(["confidential", *(each.pushed for each in r.checkouts)])
    return " ".join([str(r.summary.version), *(f"{each.pushed} {each.draft_url}" for each in r.delivery.deliverable)])
