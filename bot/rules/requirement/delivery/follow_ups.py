"""Following a draft to its merge: comments, red pipelines, conflicts and acceptance."""

from bot.model import limits
from bot.model.asks import Confirmation
from bot.model.checkouts import Checkout
from bot.model.drafts import DraftChanged, DraftComment, DraftConflicts, DraftEvent, PipelineEnded
from bot.model.effects import TellDraft
from bot.model.requirement import FollowUp
from bot.model.stages import STAGES
from bot.model.work import Task
from bot.rules import authority
from bot.rules.requirement import ending, stages
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.context import Context
from bot.rules.requirement.delivery import checkouts, git_stages
from bot.rules.requirement.relations import linked_cards
from bot.rules.requirement.work import pipeline
from bot.text.cards import mentions_bot
from bot.text.replies import read_reply

_GATHER_SECONDS = 2
"""Comments that arrive together make one order."""
_PIPELINE_FIXES = 2
_EARLIER_NOTES, _EARLIER_CHARACTERS = 10, 4000


def hear(ctx: Context, event: DraftEvent) -> None:
    r = ctx.r
    checkout = r.checkout(event.repo)
    if r.finished or not checkout or checkout.draft_state != "opened":
        return
    match event:
        case PipelineEnded() | DraftConflicts() if _is_superseded(checkout, event.commit):
            pass
        case DraftComment() | PipelineEnded() if event.once in checkout.heard:
            pass
        case DraftChanged():
            checkout.draft_state = event.state
        case DraftComment() if _asks_for_a_fix(ctx, event):
            _commented(ctx, checkout, event)
        case PipelineEnded(passed=True):
            checkout.red_pipelines = 0
            r.delivery.follow_ups = [
                each
                for each in r.delivery.follow_ups
                if each.taken or (each.kind, each.repo) != ("pipeline", event.repo)
            ]
        case PipelineEnded():
            _pipeline_failed(ctx, checkout, event)
        case DraftConflicts():
            checkout.target = event.target or checkout.target
            _add(ctx, FollowUp("conflict", event.repo))


def advance(ctx: Context) -> None:
    r = ctx.r
    states = {checkout.draft_state for checkout in r.checkouts if checkout.changed}
    if r.finished:
        return
    if "closed" in states:
        ending.finish(ctx, "cancelled", "end.draft_closed")
    elif states == {"merged"}:
        _merged(ctx)
    elif r.phase == "acceptance" and _is_fix_due(ctx):
        _start_fix(ctx)
    elif r.phase == "acceptance" and git_stages.shows_too_much(r):
        asks.shelve(ctx)
        stages.advance(ctx, "made_confidential")


def accept(ctx: Context, confirmation: Confirmation) -> None:
    r = ctx.r
    confirmation.commits = {checkout.repo: checkout.pushed for checkout in r.checkouts if checkout.pushed}
    echo = ctx.words("confirmed", confirmation=confirmation, next="")
    if not r.delivery.is_followed:
        ending.finish(ctx, "complete", "end.accepted", echo=echo)
        return
    checkouts.tell_drafts(ctx, "draft.accepted", confirmation=confirmation, confidential=r.confidential)
    who = authority.approvers(ctx.settings) or git_stages.reviewers(ctx) or authority.staff(ctx.settings)
    asks.open(ctx, asks.new(ctx, "merge", None, to=who), echo, counts=False)


def _asks_for_a_fix(ctx: Context, comment: DraftComment) -> bool:
    settings, author = ctx.settings, comment.author
    if not authority.is_member(settings, author):
        return False
    # A reviewer whom `people` does not list is named by their account.
    name = settings.name_of(author) or (None if author.account in settings.people else author.account)
    is_reviewer = name in [each.name for each in git_stages.reviewers(ctx)] or authority.is_approver(settings, author)
    if mentions_bot(comment.text):
        return comment.developer or is_reviewer
    # A bare LGTM leaves nothing to change or to answer.
    return comment.opens_discussion and is_reviewer and read_reply(comment.text, settings.words).kind != "consent"


def _is_superseded(checkout: Checkout, commit: str) -> bool:
    """The forge was read just before a push."""
    commits = [each.sha for each in checkout.evidence.commits] if checkout.evidence else []
    return checkout.pushed in commits and commit in commits[: commits.index(checkout.pushed)]


def _commented(ctx: Context, checkout: Checkout, comment: DraftComment) -> None:
    checkout.heard.append(comment.once)
    if len(comment.text) > limits.REPLY_CHARACTERS:
        words = ctx.words("reply_too_long", person=comment.author, limit=limits.REPLY_CHARACTERS)
        ctx.change.do(TellDraft(requirement=ctx.r.id, checkout=checkout, message=words, discussion=comment.discussion))
        return
    earlier = [
        (person.name, text[:_EARLIER_CHARACTERS])
        for person, text in comment.earlier
        if authority.is_member(ctx.settings, person)
    ]
    place = comment.discussion, comment.file, comment.line
    _add(ctx, FollowUp("comment", comment.repo, comment.text, comment.author.name, *place, earlier[-_EARLIER_NOTES:]))


def _pipeline_failed(ctx: Context, checkout: Checkout, event: PipelineEnded) -> None:
    checkout.heard.append(event.once)
    checkout.red_pipelines += 1
    if checkout.red_pipelines <= _PIPELINE_FIXES:
        _add(ctx, FollowUp("pipeline", event.repo, jobs=event.jobs, commit=event.commit))
    elif checkout.red_pipelines == _PIPELINE_FIXES + 1:
        git_stages.tell_of_red_pipeline(ctx, event.url or checkout.draft_url)


def _add(ctx: Context, follow_up: FollowUp) -> None:
    ctx.r.delivery.follow_ups.append(follow_up)
    ctx.r.delivery.follow_up_at = ctx.now + _GATHER_SECONDS
    ctx.journal("follow_up", kind=follow_up.kind, repo=follow_up.repo, author=follow_up.author)


def _is_fix_due(ctx: Context) -> bool:
    r = ctx.r
    has_gathered = bool(r.delivery.follow_ups) and (r.delivery.follow_up_at or 0) <= ctx.now
    return has_gathered or r.work.has_waiting_instructions


def _start_fix(ctx: Context) -> None:
    r = ctx.r
    r.delivery.follow_up_at = None
    for follow_up in r.delivery.follow_ups:
        follow_up.taken = True
        if follow_up.kind == "conflict" and (checkout := r.checkout(follow_up.repo)):
            checkout.merge_target = True
    asks.shelve(ctx)
    pipeline.fresh_rounds(ctx)
    stages.advance(ctx, "feedback", Task(follow_up=True))


def _merged(ctx: Context) -> None:
    """What people had asked for and the merge overtook gets a card of its own."""
    r = ctx.r
    overtaken = [each.text for each in r.delivery.follow_ups if each.kind == "comment"]
    overtaken += [each.text for each in r.work.undelivered_instructions]
    confirmed = max(each.version for each in r.approvals.confirmations if each.kind == "requirement")
    if r.summary.version > confirmed or STAGES[r.phase].column == "plan" or r.phase == "build":
        overtaken.append(r.summary.text)
    ending.finish(ctx, "complete", "end.merged", overtaken=bool(overtaken))
    if overtaken:
        linked_cards.open_card(ctx, "\n\n".join(overtaken), r.requester)
