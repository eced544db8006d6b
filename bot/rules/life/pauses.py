"""Holding a requirement where it stands, for a person, for urgent work or a closed card, and carrying on."""

from bot.model import addresses
from bot.model.cards import Person
from bot.model.links import Branched
from bot.model.requirement import Hotfix, Pause, Requirement
from bot.model.schedule import Interruption
from bot.rules.life import asks, ending, orders, turns
from bot.rules.life.case import Case

_REASON = 200


def pause(case: Case, by: Person, task: str = "", words: str = "") -> None:
    was_paused = bool(case.r.pause)
    hold(case, task or words[:_REASON])
    case.say("pause.done", task=task, by=by, already=was_paused)
    if task:
        ending.open_card(case, task, by, urgent=True)


def hold(case: Case, reason: str) -> None:
    r, order = case.r, case.r.order
    if r.pause:
        r.pause.reason = r.pause.reason or reason
    else:
        r.pause, r.hotfix = Pause(reason, case.now), None
        if not r.closed or r.phase != "acceptance":  # closing the card of delivered work interrupts nothing
            case.stopped("paused", reason)
    if order and order.status in ("IN_PROGRESS", "PENDING", "URGENT", "PAUSED"):
        turns.stop(case, r.work)
        orders.mark(case, order, "PENDING")
    if order:
        r.pause.ticket = case.ticket()
        orders.inspect(case, order, r.pause.ticket)
    _announce(case)


def resume(case: Case) -> None:
    r, order, paused = case.r, case.r.order, case.r.pause
    assert paused
    ending.end_pause(case)
    top = r.ask
    asks.withdraw(case, lambda ask: ask.kind == "reopen", uncover=False)
    r.moved_at = case.now
    if r.work and order and order.pause and order.status == "PAUSED":
        order.pause.resumed_at = case.now
        orders.mark(case, order, "PENDING")
        r.work.why = "resume" if order.started_at and r.work.why in ("first", "retry") else r.work.why
    if r.work or r.phase in ("plan_approval", "check"):
        r.resumed = True
        for checkout in r.checkouts:
            checkout.ready = False
    report = order.report if order else ""
    case.say("pause.resumed", pause=paused, hotfix=r.hotfix, report=report, shared=_touched_by_both(r))
    if r.ask and r.ask is not top:
        asks.renew(case, r.ask)
    elif r.ask and r.ask.posts:
        asks.show(case, r.ask)


def branched(case: Case, event: Branched) -> None:
    r = case.r
    if event.urgent and r.pause:
        r.pause.for_urgent = event.id
        _announce(case)
    case.journal("linked", other=event.id, urgent=event.urgent)
    case.say("linked.opened", other=event.id, url=event.url, urgent=event.urgent)


def hear_of_hotfix(case: Case, hotfix: Hotfix) -> None:
    r = case.r
    if r.pause and r.pause.for_urgent == hotfix.id:
        hotfix.patch = hotfix.patch or (r.hotfix.patch if r.hotfix else "")
        r.hotfix = hotfix
        if hotfix.ended and not r.closed:
            resume(case)


def card_closed(case: Case) -> None:
    case.r.closed = True
    asks.withdraw(case, lambda ask: ask.kind == "reopen", uncover=False)
    if not case.r.finished:
        hold(case, "closed")
        turns.stop(case, case.r.talk)


def card_reopened(case: Case) -> None:
    case.r.closed = False
    if case.r.pause:
        asks.open(case, asks.for_requester(case, "reopen", None))


def _announce(case: Case) -> None:
    r = case.r
    by = r.pause.for_urgent if r.pause else ""
    news = Interruption(requirement=r.id, paused=True, title=case.public_title, place=r.card.place, by=by)
    case.change.send(addresses.SCHEDULER, news)


def _touched_by_both(r: Requirement) -> list[str]:
    evidence = [each.evidence for each in r.checkouts if each.evidence]
    mine = {*r.affects_files, *(file for each in evidence for file in (*each.files, *each.uncommitted))}
    theirs = r.hotfix.files if r.hotfix else {}
    return sorted({file for repo, files in theirs.items() if r.checkout(repo) for file in files} & mine)
