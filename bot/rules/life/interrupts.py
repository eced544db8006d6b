"""What people can do to work that is under way: pause, resume, retry, add to it, or send an order on."""

from msgspec.structs import replace

from bot.model import addresses
from bot.model.agents import Question
from bot.model.asks import Ask
from bot.model.cards import Person
from bot.model.links import Branched
from bot.model.order import Addendum, Order, OrderPause
from bot.model.requirement import Hotfix, Instruction, Pause, Step
from bot.model.schedule import Interruption, Lane
from bot.rules import authority
from bot.rules.life import asks, ending, orders, pipeline, recovery, turns
from bot.rules.life.case import Case
from bot.text.results import REVIEWS


def pause(case: Case, by: Person, task: str = "") -> None:
    r = case.r
    was_paused = bool(r.pause)
    hold(case, task)
    case.say("pause.done", task=task, by=by, already=was_paused)
    if task:
        ending.open_card(case, task, by, urgent=True)


def hold(case: Case, reason: str) -> None:
    r, order = case.r, case.r.order
    if r.pause:
        return
    r.pause, r.hotfix = Pause(reason, case.now), None
    if not r.closed or r.phase != "acceptance":  # closing the card of delivered work interrupts nothing
        case.stopped("paused", reason)
    if r.work and order and order.status in ("IN_PROGRESS", "PENDING", "URGENT"):
        turns.stop(case, r.work)
        order.pause = OrderPause(reason, case.now)
        orders.mark(case, order, "PAUSED")
        r.pause.ticket = case.ticket()
        orders.inspect(case, order, r.pause.ticket)
    _announce(case)


def resume(case: Case) -> None:
    r, order, paused = case.r, case.r.order, case.r.pause
    assert paused
    ending.end_pause(case)
    asks.withdraw(case, lambda ask: ask.kind == "reopen")
    r.moved_at = case.now
    if r.work and order and order.pause and order.status == "PAUSED":
        order.pause.resumed_at = case.now
        orders.mark(case, order, "PENDING")
        r.work.why, r.work.task["behind"] = "resume", []
        for checkout in r.checkouts:
            checkout.ready = False
    evidence = [each.evidence for each in r.checkouts if each.evidence]
    mine = {*r.affects_files, *(file for each in evidence for file in (*each.files, *each.uncommitted))}
    theirs = {
        file for repo, files in (r.hotfix.files if r.hotfix else {}).items() if r.checkout(repo) for file in files
    }
    report = order.report if order else ""
    case.say("pause.resumed", pause=paused, hotfix=r.hotfix, report=report, shared=sorted(mine & theirs))
    if r.ask and r.ask.posts:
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
        r.hotfix = hotfix
        if hotfix.ended and not r.closed:
            resume(case)


def retry(case: Case, by: Person) -> None:
    r = case.r
    lanes: list[Lane] = ["talk", "work"]
    retried = [lane for lane in lanes if _retry_lane(case, lane, by)]
    if retried:
        case.journal("retry", by=by)
    case.say("command.retrying" if retried else "command.nothing_to_retry", paused=bool(r.pause))


def instruct(case: Case, text: str, by: Person) -> str:
    """Send words for the workers to where the work stands. Returns where that was."""
    r, order = case.r, case.r.order
    ask = asks.of_lane(r, "work")
    if ask and (ask.kind == "business" or (ask.kind == "stop" and order and order.status == "FAILED")):
        renew(case, text, by)
        return "renewed"
    instruction = Instruction(text, by)
    r.instructions.append(instruction)
    if order and order.status not in orders.FINAL:
        order.addenda.append(Addendum("note", order.count("note") + 1, case.now, by.name, text))
        instruction.carried = order.step in orders.WRITES_CODE
        orders.sync(case, order)
        return "running"
    if r.phase == "plan_approval":
        asks.withdraw(case, lambda ask: ask.kind == "plan")
        r.rounds = 0
        pipeline.begin(case, "plan_revise", feedback=text)
        return "plan"
    if ask and ask.kind == "release":
        asks.close(case, ask)
        pipeline.begin(case, "fix", guarded=ask.about["files"])
        return "fix"
    return "fix" if r.phase == "acceptance" else "next"


def renewable(case: Case) -> Order | None:
    r = case.r
    if r.order and r.order.status in ("BLOCKED", "FAILED", "INTERRUPTED"):
        return r.order
    made = next((order for order in reversed(r.orders) if order.step not in REVIEWS), None)
    is_latest = not r.work or r.work.name in REVIEWS
    return made if made and made.status == "PARTIAL" and is_latest and r.phase != "clarify" else None


def renew(case: Case, text: str, by: Person, answers: list[Question] | None = None) -> None:
    """Send the stopped order on, with nothing of its finished work reset."""
    r, order = case.r, renewable(case)
    if answers:
        r.answers += answers
    elif text:
        r.instructions.append(Instruction(text, by, carried=bool(order and order.step in orders.WRITES_CODE)))
    if order and order is not r.order:
        ending.drop_work(case)
        assert order.step != "clarify"
        r.work = Step(order.step, order=order.key)
        case.enter(order.step)
    asks.withdraw(case, lambda ask: ask.lane == "work" or ask.kind in ("plan", "acceptance", "merge"))
    if not r.work:
        return
    r.work.used, r.work.role, r.work.booked, r.work.recovering, r.moved_at = [], None, None, None, case.now
    r.work.task["asked"] = True
    if not order:
        r.work.task["feedback"] = text
        return
    number = order.count("renew") + 1
    order.addenda.append(Addendum("renew", number, case.now, by.name, text, answers or order.questions))
    order.questions, r.work.why = [], "renew"
    orders.mark(case, order, "PENDING")
    case.journal("renew", order=order.id, number=number, by=by)


def ask_to_cancel(case: Case, by: Person) -> None:
    asks.open(case, Ask("cancel", None, [by], case.now))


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


def _retry_lane(case: Case, lane: Lane, by: Person) -> bool:
    r, step, seat = case.r, case.r.step(lane), case.r.seats.get(lane)
    ask, reason = asks.of_lane(r, lane), seat.hold.reason if seat and seat.hold else None
    if reason == "machine":
        _move(case)
        return True
    may_insist = reason in ("quota", "login") or (reason == "quota_limit" and authority.is_approver(case.settings, by))
    if not (may_insist or (ask and ask.kind == "stop") or (step and step.booked)):
        return False
    recovery.start_afresh(case, lane)
    if step:
        step.insists = True
    return True


def _move(case: Case) -> None:
    """To another machine, from what was pushed. The old one drops its worker when it is back."""
    r = case.r
    ending.drop_work(case)
    asks.withdraw(case, lambda ask: ask.lane == "work")
    r.machine = r.machine_name = ""
    r.checkouts = [replace(each, ready=False, evidence=None, check=None, unmerged=[]) for each in r.checkouts]
    for instruction in r.instructions:
        instruction.carried = instruction.delivered
    if r.deliveries:
        pipeline.begin(case, "fix", follow_up=True)
    elif r.plan and r.phase not in ("plan", "plan_review", "plan_revise"):
        pipeline.build(case)
    else:
        pipeline.start_work(case)


def _announce(case: Case) -> None:
    r = case.r
    by = r.pause.for_urgent if r.pause else ""
    news = Interruption(requirement=r.id, paused=True, title=case.public_title, place=r.card.place, by=by)
    case.change.send(addresses.SCHEDULER, news)
