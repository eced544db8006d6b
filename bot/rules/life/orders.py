"""A step's work order: its brief, and keeping the file in step."""

from bot.model import addresses
from bot.model.cards import Message
from bot.model.effects import Inspect, SyncOrder
from bot.model.ledgers import Touches
from bot.model.order import Order, OrderFile, OrderPause, OrderStatus
from bot.model.requirement import Step
from bot.rules.life import seats
from bot.rules.life.case import Case

WRITES_CODE = ("build", "fix")
FINAL: tuple[OrderStatus, ...] = ("DONE", "PARTIAL", "BLOCKED", "FAILED", "ABANDONED")
_REPORT_KEPT = 20_000


def start(case: Case, step: Step) -> Order:
    """It gets its brief only when its first turn starts, so that this holds all that was said while the step waited."""
    r = case.r
    order = r.order or _add(case, step)
    if order.started_at is None:
        for earlier in r.orders:
            earlier.brief, earlier.report = None, ""
        order.brief = _brief(case, step)
        order.affects_files = r.affects_files if step.name in WRITES_CODE else []
        for instruction in r.instructions if step.name in WRITES_CODE else []:
            instruction.carried = True
        step.heads = step.heads or {checkout.repo: checkout.head for checkout in r.checkouts}
    order.status, order.started_at, order.completed_at = "IN_PROGRESS", order.started_at or case.now, None
    order.closing = None
    return order


def file_waiting(case: Case, is_booked: bool) -> None:
    """A step that has to wait shows in the folder, once it is certain on which machine that is."""
    r, seat = case.r, case.r.seats.get("work")
    for order in r.orders:
        if order.started_at is None and order.status not in FINAL and order is not r.order:
            abandon(case, order)
    hold = seat.hold.reason if seat and seat.hold else None
    has_folder = r.machine and hold != "machine" and (case.settings.store == "sqlite" or seats.is_pinned(r))
    if r.work and not r.order and (hold or r.pause or is_booked) and has_folder:
        mark(case, _add(case, r.work), "PENDING")


def _add(case: Case, step: Step) -> Order:
    r = case.r
    order = Order(
        key=case.ticket(),
        requirement=r.id,
        repo=r.checkouts[0].repo,
        step=step.name,
        title=f"{r.id} {step.name} {case.public_title}".strip(),
        status="URGENT" if r.urgent else "PENDING",
        created_at=case.now,
        urgent=r.urgent,
        continues=step.task.get("continues", ""),
    )
    r.orders.append(order)
    step.order = order.key
    return order


def mark(case: Case, order: Order | None, status: OrderStatus) -> None:
    """An order that waits for a worker is PAUSED while its requirement is, and URGENT in urgent work."""
    if not order:
        return
    if status == "PENDING" and (pause := case.r.pause):
        status, order.pause = "PAUSED", OrderPause(pause.reason, pause.at)
    order.status = "URGENT" if status == "PENDING" and order.urgent else status
    order.completed_at = case.now if status in FINAL else None
    sync(case, order)


def abandon(case: Case, order: Order) -> None:
    order.questions = []
    mark(case, order, "ABANDONED")


def sync(case: Case, order: Order) -> None:
    case.change.do(SyncOrder(machine=case.r.machine, ticket=order.key, requirement=case.r.id, order=order))


def inspect(case: Case, order: Order, ticket: str) -> None:
    r = case.r
    checkouts = [] if r.finished else [each for each in r.checkouts if each.evidence]
    case.change.do(
        Inspect(machine=r.machine, ticket=ticket, requirement=r.id, order=order, checkouts=checkouts, urgent=r.urgent)
    )


def filed(order: Order | None, file: OrderFile | None) -> None:
    if order and file and file.id:
        order.id, order.file = file.id, file.file
        if order.brief:
            order.report = file.report[-_REPORT_KEPT:]


def find(case: Case, id: str) -> Order | None:
    """By its id, or without the id's prefix where that leaves no doubt."""
    wanted = id.upper().removeprefix("#")
    exact = [order for order in case.r.orders if order.id == wanted]
    found = exact or [order for order in case.r.orders if order.id and order.id.rpartition("-")[2] == wanted]
    return found[0] if len(found) == 1 else None


def announce_files(case: Case, files: list[str]) -> None:
    r = case.r
    if files != r.affects_files:
        r.affects_files = files
        touched = {checkout.repo: files for checkout in r.checkouts if files}
        case.change.send(addresses.FOOTPRINTS, Touches(requirement=r.id, files=touched))


def _brief(case: Case, step: Step) -> Message:
    r = case.r
    worked = [order for order in r.orders if order.id and order.started_at is not None]
    task = {"findings": "", "questions": [], "answers": [], "continues": "", "guarded": [], "feedback": ""}
    return case.words(
        f"prompts/steps/{step.name}.md",
        summary=r.summary.text,
        answers=r.answers,
        instructions=r.instructions,
        plan=r.plan,
        built=r.built,
        unfinished=r.unfinished,
        checkouts=[
            {key: getattr(each, key) for key in ("repo", "branch", "target", "head", "check", "unmerged")}
            for each in r.checkouts
        ],
        follow_ups=[each for each in r.follow_ups if each.taken],
        interrupted=r.interrupted,
        earlier=[{"id": order.id, "file": order.file, "step": order.step} for order in worked[-8:]],
        task=task | {"asked": False, "narrower": False} | step.task,
    )
