"""Opening the drafts, and putting the work up for acceptance."""

import re

from msgspec.structs import replace

from bot.model.asks import Confirmation
from bot.model.cards import Message, Person
from bot.model.checkouts import Checkout
from bot.model.delivery import FollowUp, Shown
from bot.model.drafts import DraftDeployed
from bot.model.effects import OpenDraft
from bot.model.outcomes import Drafted
from bot.model.placeholders import fill
from bot.model.requirement import Requirement
from bot.model.walkthroughs import PICTURES_A_DELIVERY, CriterionEvidence, all_pictures, delivery_pictures
from bot.rules import authority
from bot.rules.requirement import ending, stages
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.context import Context
from bot.rules.requirement.conversation import inbox
from bot.rules.requirement.delivery import checkouts
from bot.rules.requirement.relations import linked_cards
from bot.rules.requirement.work import orders, pipeline


def open_drafts(ctx: Context) -> None:
    if describe_next(ctx):
        return
    r, delivery = ctx.r, ctx.r.delivery
    if not delivery.count:
        ctx.count("delivered")
        ctx.count("only_needed", not r.history.needless_stops)
        ctx.count("seconds.to_draft", ctx.now - r.created_at)
    _answer_follow_ups(ctx)
    if overtaken := [each for each in r.checkouts if each.is_overtaken]:
        linked_cards.open_card(ctx, r.work.built, r.requester)
    for checkout in overtaken:
        checkout.described = checkout.head
    stages.advance(ctx, "done")
    orders.announce_files(ctx, [])
    _deliver(ctx)


def describe_next(ctx: Context) -> bool:
    """Opens or rewrites the next draft that needs it, and returns whether there was one. Drafts link to each other,
    so opening one makes the others need rewriting."""
    r = ctx.r
    waiting = [each for each in r.delivery.deliverable if each.pushed and each.described != description_key(r)]
    if checkout := min(waiting, key=lambda each: each.draft_state is not None, default=None):
        checkouts.start_git_job(ctx, _open_draft_effect(ctx, checkout))
    return bool(checkout)


def hide_descriptions(ctx: Context) -> None:
    """For a card that has become confidential. It cannot wait for the work, which may be stopped or over."""
    r = ctx.r
    for checkout in r.checkouts:
        if checkout.draft_state == "opened" and checkout.followed and not checkout.described.startswith("confidential"):
            ctx.change.do(replace(_open_draft_effect(ctx, checkout), machine=r.placement.machine))
            checkout.described = description_key(r)


def opened(ctx: Context, checkout: Checkout, outcome: Drafted) -> None:
    if outcome.opened:
        if not checkout.draft_state:
            ctx.journal("draft", repo=checkout.repo, url=outcome.url)
        checkout.draft_state, checkout.followed = outcome.state, outcome.followed
        checkout.draft_url = outcome.url or checkout.draft_url
    checkout.described = description_key(ctx.r)


def description_key(r: Requirement) -> str:
    """Changes whenever the descriptions have to be written again."""
    taken_over = ["taken over"] if r.work.takeover else []
    if r.confidential:
        return " ".join(["confidential", *(each.pushed for each in r.checkouts), *taken_over])
    drafts = (f"{each.pushed} {each.draft_url}" for each in r.delivery.deliverable)
    return " ".join([str(r.summary.version), *drafts, *taken_over])


def accept(ctx: Context, confirmation: Confirmation) -> None:
    r = ctx.r
    if not r.delivery.is_followed:
        ending.finish(ctx, "complete", "end.accepted")
        return
    r.delivery.acceptance, r.delivery.told_of_pushes = "accepted", dict(r.delivery.persons_pushes)
    checkouts.tell_drafts(ctx, "draft.accepted", confirmation=confirmation)
    _ask_to_merge(ctx)


def void_outdated_acceptance(ctx: Context, has_new_verdicts: bool = False) -> None:
    """An acceptance is for certain commits. The drafts are told as soon as something else would be merged."""
    r, delivery = ctx.r, ctx.r.delivery
    if delivery.acceptance == "accepted":
        accepted = r.approvals.confirmed("acceptance")[-1]
        if accepted.commits != delivery.heads or delivery.outdated or has_new_verdicts:
            delivery.acceptance = "voided"
            checkouts.tell_drafts(ctx, "draft.no_longer_accepted", requester=r.requester)


def ask_again_after_push(ctx: Context, lead: Message | None = None) -> None:
    """A person has pushed, so what was tried and what was accepted is no longer what would be merged."""
    delivery = ctx.r.delivery
    delivery.told_of_pushes = dict(delivery.persons_pushes)
    asks.withdraw(ctx, lambda ask: ask.follows_delivery, uncover=False)
    body = ctx.words("ask.body.pushed_by_person", was_accepted=_clear_acceptance(ctx))
    ask = asks.new(ctx, "acceptance", body, version=delivery.count, questions=inbox.take_questions(ctx))
    asks.open(ctx, ask, lead, counts=False)


def show_preview(ctx: Context, event: DraftDeployed) -> None:
    r, before = ctx.r, _previews(ctx)
    r.delivery.previews[event.repo] = event.commit, event.url
    ask = asks.of_kind(r, "acceptance")
    if ask and _previews(ctx) != before and not r.delivery.persons_pushes:
        asks.rewrite(ctx, ask, _delivery(ctx))


def reviewers(ctx: Context) -> list[Person]:
    return authority.reviewers(ctx.settings, [checkout.repo for checkout in ctx.r.delivery.deliverable])


def tell_of_red_pipeline(ctx: Context, url: str, reason: str = "") -> None:
    """`reason` is the worker's, where it found nothing to change."""
    who = reviewers(ctx) or authority.staff(ctx.settings) or [ctx.r.requester]
    ctx.say("draft.left_red" if reason else "draft.still_red", who=who, url=url, reason=reason)
    ctx.notify("stopped", ctx.words("notice.still_red"), who)


def _deliver(ctx: Context) -> None:
    """Asks the requester to accept the work. If she has nothing new to decide, the earlier ask stands instead."""
    r, delivery, shelved = ctx.r, ctx.r.delivery, ctx.r.approvals.shelved
    taken_in = {commit.sha for each in r.checkouts if each.evidence for commit in each.evidence.commits}
    delivery.persons_pushes = {repo: sha for repo, sha in delivery.persons_pushes.items() if sha not in taken_in}
    change, delivery.change = delivery.change, "none"
    was_asked_for = bool(r.work.undelivered_instructions)
    verdicts, news = _verdicts(r), pipeline.take_news(ctx)
    void_outdated_acceptance(ctx, has_new_verdicts=verdicts != delivery.told)
    if delivery.acceptance == "accepted":
        if was_asked_for and news:
            ctx.post(ctx.words("reply", text="\n\n".join(news)), "answer")
        if not asks.unshelve(ctx):
            _ask_to_merge(ctx)
        return
    if change == "none" and delivery.acceptance == "none" and asks.unshelve(ctx):
        return
    if shelved and change == "internal" and shelved.kind == "acceptance" and verdicts == delivery.told:
        asks.unshelve(ctx)
        asks.rewrite(ctx, shelved, _delivery(ctx))
        shelved.commit_changed_at = ctx.now
        return
    asks.clear_shelf(ctx)
    delivery.count, delivery.told_of_pushes = delivery.count + 1, {}
    delivery.shown = Shown(news, [each for each in verdicts if each not in delivery.told], _clear_acceptance(ctx))
    delivery.told = verdicts
    pictures = [*delivery_pictures(delivery.replays), *r.work.pictures]
    pictures = [each for each in pictures if each.id not in delivery.shown_pictures]
    delivery.shown_pictures += [each.id for each in pictures]
    ask = asks.new(ctx, "acceptance", _delivery(ctx), version=delivery.count, pictures=pictures[:PICTURES_A_DELIVERY])
    ask.questions = inbox.take_questions(ctx)
    asks.open(ctx, ask)
    if delivery.count == 1 and (showing := reviewers(ctx)):
        words = ctx.words("notice.review", drafts=r.draft_urls, requester=r.requester)
        ctx.notify("draft_ready", words, showing, groups_know=True, merge_requests=r.draft_urls)


def _ask_to_merge(ctx: Context) -> None:
    who = authority.approvers(ctx.settings) or reviewers(ctx) or authority.staff(ctx.settings)
    asks.open(ctx, asks.new(ctx, "merge", None, to=who), counts=False)


def _clear_acceptance(ctx: Context) -> bool:
    """The requester is being asked again. Returns whether she has to be told that her acceptance no longer holds."""
    was, ctx.r.delivery.acceptance = ctx.r.delivery.acceptance, "none"
    return was == "voided"


def _verdicts(r: Requirement) -> list[str]:
    """All that a delivery says of whether the work is right."""
    flaws = [f"flaw {text}" for text in (r.work.unfinished, r.work.unresolved, r.work.plan.doubts) if text]
    checks = [f"check {each.repo} {each.check.outcome if each.check else ''}" for each in r.checkouts if each.changed]
    return [*flaws, *checks, *map(_verdict, r.delivery.evidence)]


def _verdict(row: CriterionEvidence) -> str:
    return f"criterion {row.criterion} {row.verdict} {row.seen} {row.text}"


def _delivery(ctx: Context) -> Message:
    """The body of the ask for acceptance. After the first, it gives only new verdicts and whatever still fails."""
    delivery, shown = ctx.r.delivery, ctx.r.delivery.shown
    return ctx.words(
        "ask.body.acceptance",
        **_facts(ctx),
        news=shown.news,
        again=delivery.count > 1,
        by_person=any(each.persons_commits for each in ctx.r.checkouts),
        was_accepted=shown.voids_acceptance,
        evidence=[row for row in delivery.evidence if row.verdict == "failed" or _verdict(row) in shown.verdicts],
        tried_again=any(row.seen for row in delivery.evidence),
        has_criteria=bool(delivery.evidence),
        check_is_news=any(each.startswith("check ") for each in shown.verdicts),
        reviewers=reviewers(ctx),
    )


def _answer_follow_ups(ctx: Context) -> None:
    """Each discussion gets one answer."""
    r, answers = ctx.r, dict[tuple[str, str, str], list[FollowUp]]()
    for each in r.delivery.follow_ups:
        if each.taken:
            answers.setdefault((each.kind, each.repo, each.discussion), []).append(each)
    r.delivery.follow_ups = [each for each in r.delivery.follow_ups if not each.taken]
    for (kind, repo, discussion), taken in answers.items():
        checkout, text = r.checkout(repo), "\n\n".join(dict.fromkeys(each.answer for each in taken))
        if checkout and kind == "comment":
            checkouts.answer(
                ctx, repo, discussion, "draft.answer", built="" if r.confidential else text, commit=checkout.pushed
            )
            checkouts.remember_comments(ctx, taken)
        elif checkout and kind == "pipeline" and taken[-1].commit == checkout.pushed and checkout.red_pipelines:
            # With no new commit there will be no further pipeline to fail.
            tell_of_red_pipeline(ctx, checkout.draft_url, text)


def _open_draft_effect(ctx: Context, checkout: Checkout) -> OpenDraft:
    r = ctx.r
    return OpenDraft(
        requirement=r.id,
        checkout=checkout,
        title=f"[{r.id}] {ctx.public_title}".strip(),
        description=_description(ctx, checkout),
        card_url=r.url,
        pictures=[] if r.confidential or r.work.takeover else [*all_pictures(r.delivery.replays), *r.work.pictures],
    )


def _description(ctx: Context, checkout: Checkout) -> Message:
    r, takeover = ctx.r, ctx.r.work.takeover
    taken_by = takeover.by if takeover else None
    if r.confidential:
        return ctx.words("draft.confidential", url=r.url, taken_by=taken_by)
    plans = [each for each in r.approvals.confirmed("plan") if each.version == r.work.plan.version and r.work.plan.text]
    return ctx.words(
        "draft.description",
        **_facts(ctx),
        answers=r.work.answers,
        remarks=list(r.work.remarks.values()),
        built=r.work.built,
        details=r.work.details,
        reviewed=r.work.reviewed,
        evidence=r.delivery.evidence,
        overlaps=r.relations.overlaps,
        repo=checkout.repo,
        commit=checkout.pushed,
        reviewers=authority.reviewers(ctx.settings, [checkout.repo]),
        url=r.url,
        confirmations=r.approvals.confirmed("requirement")[-1:] + plans[-1:],
        taken_by=taken_by,
    )


def _facts(ctx: Context) -> dict[str, object]:
    r = ctx.r
    return {
        "summary": r.work.summary or r.summary.text,
        "unfinished": "\n\n".join(filter(None, [r.work.unfinished, r.work.plan.doubts])),
        "unresolved": r.work.unresolved,
        "requester": r.requester,
        "previews": _previews(ctx),
        "checkouts": [
            {key: getattr(each, key) for key in ("repo", "branch", "target", "check", "draft_url", "draft_state")}
            for each in r.delivery.deliverable
        ],
    }


def _previews(ctx: Context) -> list[str]:
    patterns = {repo.name: repo.preview_url for repo in ctx.settings.repos}
    urls = []
    for checkout in ctx.r.delivery.deliverable:
        commit, deployed = ctx.r.delivery.previews.get(checkout.repo, ("", ""))
        if pattern := patterns.get(checkout.repo):
            urls.append(fill([pattern], {"branch": _as_label(checkout.branch)})[0])
        elif deployed and commit == checkout.pushed:
            urls.append(deployed)
    return urls


def _as_label(branch: str) -> str:
    """As review apps name a branch in a host name, and GitLab in CI_COMMIT_REF_SLUG."""
    return re.sub(r"[^a-z0-9]", "-", branch.lower())[:63].strip("-")
