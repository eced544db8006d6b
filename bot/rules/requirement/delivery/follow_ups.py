"""What happens on an open draft: comments, commands, pipelines, conflicts, people's pushes and the merge."""

from bot.model import limits
from bot.model.checkouts import Checkout
from bot.model.commands import COMMANDS
from bot.model.delivery import FollowUp
from bot.model.drafts import (
    DraftChanged,
    DraftComment,
    DraftConflicts,
    DraftDeployed,
    DraftEvent,
    DraftPushed,
    PipelineEnded,
)
from bot.model.requirement import Requirement
from bot.model.stages import STAGES
from bot.model.work import Takeover, Task
from bot.rules import authority
from bot.rules.requirement import ending, stages
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.context import Context
from bot.rules.requirement.delivery import checkouts, drafts, takeover
from bot.rules.requirement.relations import linked_cards
from bot.rules.requirement.work import pauses, pipeline
from bot.text.commands import Command
from bot.text.handback import hands_back
from bot.text.replies import Reading, read_reply

_GATHER_SECONDS = 2
"""Comments that arrive together make one order."""
_PIPELINE_FIXES = 2
_EARLIER_NOTES, _EARLIER_CHARACTERS = 10, 4000
_ORDER_CHARACTERS = 100_000
"""The most that the comments in one order may hold. The rest go into the next order."""


def handle(ctx: Context, event: DraftEvent) -> None:
    r, delivery, checkout = ctx.r, ctx.r.delivery, ctx.r.checkout(event.repo)
    if r.finished or not checkout or checkout.draft_state != "opened":
        return
    match event:
        case PipelineEnded() | DraftConflicts() if _is_superseded(checkout, event.commit):
            pass
        case DraftComment() | PipelineEnded() if event.once in checkout.handled:
            pass
        case DraftChanged():
            checkout.draft_state = event.state
        case _ if checkout.dropped:
            pass
        case DraftComment() if authority.is_member(ctx.settings, event.author):
            _commented(ctx, checkout, event)
        case DraftPushed() if _is_persons_push(checkout, event):
            delivery.persons_pushes[event.repo] = event.commit
            checkouts.note_change(ctx, "visible")
            ctx.journal("persons_push", repo=event.repo, commit=event.commit)
        case DraftDeployed():
            drafts.show_preview(ctx, event)
        case PipelineEnded(passed=True):
            checkout.red_pipelines = 0
            delivery.follow_ups = [
                each for each in delivery.follow_ups if each.taken or (each.kind, each.repo) != ("pipeline", event.repo)
            ]
        case PipelineEnded() if not r.work.takeover:
            _pipeline_failed(ctx, checkout, event)
        case DraftConflicts() if not r.work.takeover:
            checkout.target = event.target or checkout.target
            _add(ctx, FollowUp("conflict", event.repo))


def advance(ctx: Context) -> None:
    r = ctx.r
    states = {checkout.draft_state for checkout in r.checkouts if checkout.changed}
    if r.confidential:
        drafts.hide_descriptions(ctx)
    if r.finished:
        return
    drafts.void_outdated_acceptance(ctx)
    if "closed" in states:
        ending.finish(ctx, "cancelled", "end.draft_closed")
    elif states == {"merged"}:
        _merged(ctx)
    elif r.phase != "acceptance":
        return
    elif _is_fix_due(ctx) and not r.work.takeover:
        asks.shelve(ctx)
        start_fix(ctx)
    elif _is_push_news(r):
        drafts.ask_again_after_push(ctx)


def start_fix(ctx: Context) -> None:
    r, room = ctx.r, _ORDER_CHARACTERS
    r.delivery.follow_up_at = None
    for follow_up in r.delivery.follow_ups:
        if not follow_up.taken and room > 0:
            follow_up.taken = True
            room -= len(follow_up.text) + sum(len(text) for _, text in follow_up.earlier)
        if follow_up.kind == "conflict" and (checkout := r.checkout(follow_up.repo)):
            checkout.merge_target = True
    pipeline.fresh_rounds(ctx)
    stages.advance(ctx, "feedback", Task(follow_up=r.delivery.count > 0))


def _commented(ctx: Context, checkout: Checkout, comment: DraftComment) -> None:
    r, author, reading = ctx.r, comment.author, read_reply(comment.text, ctx.settings.words)
    is_reviewer = authority.is_reviewer(ctx.settings, r, author)
    command = reading.command if reading.command and reading.command.name not in ("note", "renew") else None
    # A bare LGTM leaves nothing to change or to answer.
    is_remark = comment.opens_discussion and is_reviewer and reading.kind == "feedback" and not reading.acceptance
    is_handback = is_reviewer and _hands_back(ctx, comment, reading)
    if not (reading.command or reading.mentions_bot or is_remark or is_handback):
        return
    checkout.handled.append(comment.once)

    def answer(key: str, **values: object) -> None:
        checkouts.answer(ctx, comment.repo, comment.discussion, key, person=author, **values)

    if not is_reviewer and (command or not comment.developer):
        answer("forge.role_hidden" if comment.role_hidden and not command else "draft.not_yours")
    elif len(comment.text) > limits.REPLY_CHARACTERS:
        answer("reply_too_long", limit=limits.REPLY_CHARACTERS)
    elif command or is_handback:
        if key := _run(ctx, command or Command("handback"), comment):
            answer(key)
    else:
        earlier = [
            (person.name, text[:_EARLIER_CHARACTERS])
            for person, text in comment.earlier
            if authority.is_member(ctx.settings, person)
        ]
        place = comment.discussion, comment.file, comment.line
        follow_up = FollowUp("comment", comment.repo, comment.text, author.name, *place, earlier[-_EARLIER_NOTES:])
        follow_up.reviewer = author if is_reviewer else None
        _add(ctx, follow_up)
        if r.work.takeover and reading.mentions_bot:
            answer("draft.kept_for_handback")
        elif reading.mentions_bot and (r.work.pause or asks.of_kind(r, "budget")):
            answer("draft.has_to_wait")
        if r.phase == "push" and r.delivery.git_job and not r.work.takeover:
            # A push that is still being tried must not overtake it.
            checkouts.drop_git_job(ctx)
            asks.withdraw_stop(ctx, "work")


def _hands_back(ctx: Context, comment: DraftComment, reading: Reading) -> bool:
    """Without a mention of the bot, "over to you" may be meant for a colleague."""
    taken = ctx.r.work.takeover
    if not taken or not hands_back(comment.text):
        return False
    is_only_theirs = not any(person != taken.by and person.standing != "bot" for person, _ in comment.earlier)
    is_for_nobody_else = "@" not in comment.text and is_only_theirs
    return reading.mentions_bot or (is_for_nobody_else and authority.is_same(ctx.settings, comment.author, taken.by))


def _run(ctx: Context, command: Command, comment: DraftComment) -> str:
    """Returns the key of the answer, unless that comes later."""
    work, by = ctx.r.work, comment.author
    if not COMMANDS[command.name].on_draft or command.target not in ("", ctx.r.id):
        return "draft.commands"
    ctx.journal("command", name=command.name, by=by)
    match command.name:
        case "takeover" if not work.takeover:
            takeover.begin(ctx, Takeover(by, repo=comment.repo, discussion=comment.discussion))
            return ""
        case "handback" if work.takeover:
            takeover.hand_back(ctx, by)
        case _ if work.takeover:
            return "draft.still_taken_over"
        case "pause":
            pauses.pause(ctx, by, words=command.argument)
            return "draft.paused"
        case _ if work.pause and not ctx.r.closed:
            pauses.resume(ctx)
        case _:
            return "draft.not_paused"
    return "draft.resumed"


def _is_persons_push(checkout: Checkout, event: DraftPushed) -> bool:
    was_reset = event.goes_back and event.known == checkout.pushed and _is_superseded(checkout, event.commit)
    return was_reset or event.commit not in checkout.own_commits


def _is_superseded(checkout: Checkout, commit: str) -> bool:
    """Whether the bot has pushed a later commit, as happens when the forge was read just before a push."""
    commits = [each.sha for each in checkout.evidence.commits] if checkout.evidence else []
    return checkout.pushed in commits and commit in commits[: commits.index(checkout.pushed)]


def _pipeline_failed(ctx: Context, checkout: Checkout, event: PipelineEnded) -> None:
    checkout.handled.append(event.once)
    checkout.red_pipelines += 1
    if checkout.red_pipelines <= _PIPELINE_FIXES:
        _add(ctx, FollowUp("pipeline", event.repo, jobs=event.jobs, commit=event.commit))
    elif checkout.red_pipelines == _PIPELINE_FIXES + 1:
        drafts.tell_of_red_pipeline(ctx, event.url or checkout.draft_url)


def _add(ctx: Context, follow_up: FollowUp) -> None:
    ctx.r.delivery.follow_ups.append(follow_up)
    ctx.r.delivery.follow_up_at = ctx.now + _GATHER_SECONDS
    ctx.journal("follow_up", kind=follow_up.kind, repo=follow_up.repo, author=follow_up.author)


def _is_push_news(r: Requirement) -> bool:
    """A person's push always voids an acceptance. Otherwise she hears only of the first, and not during a takeover."""
    delivery = r.delivery
    is_first = not (delivery.told_of_pushes or r.work.takeover)
    return delivery.has_untold_push and (delivery.acceptance == "voided" or is_first)


def _is_fix_due(ctx: Context) -> bool:
    delivery = ctx.r.delivery
    has_gathered = bool(delivery.follow_ups) and (delivery.follow_up_at or 0) <= ctx.now
    return has_gathered or ctx.r.work.has_waiting_instructions


def _merged(ctx: Context) -> None:
    """What people had asked for and the merge overtook gets a card of its own, unless a person had the branch."""
    r, is_bots = ctx.r, not ctx.r.work.takeover
    overtaken = [each.text for each in r.delivery.follow_ups if each.kind == "comment" and is_bots]
    overtaken += [each.text for each in r.work.undelivered_instructions]
    is_rebuilding = r.delivery.outdated or STAGES[r.phase].column == "plan" or r.phase == "build"
    if r.summary.version > r.approvals.confirmed("requirement")[-1].version or (is_bots and is_rebuilding):
        overtaken.append(r.summary.text)
    ending.finish(ctx, "complete", "end.merged", overtaken=bool(overtaken))
    if overtaken:
        linked_cards.open_card(ctx, "\n\n".join(overtaken), r.requester)
