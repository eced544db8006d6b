"""A step's work order: its brief, and keeping the file in step."""

from collections.abc import Callable

from bot.model import addresses
from bot.model.aggregates import FilesChanged
from bot.model.cards import Message
from bot.model.effects import Inspect, SyncOrder
from bot.model.order import Order, OrderFile, OrderPause, OrderStatus
from bot.model.stages import WRITES_CODE
from bot.model.work import Step
from bot.rules.requirement.agents import slots
from bot.rules.requirement.context import Context

FINAL: tuple[OrderStatus, ...] = ("DONE", "PARTIAL", "BLOCKED", "FAILED", "ABANDONED")
_REPORT_KEPT = 20_000


def start(ctx: Context, step: Step, brief: Callable[[Context, Step], Message]) -> Order:
    """The order gets its brief only when its first turn starts, so that it holds all that was said meanwhile."""
    r = ctx.r
    order = r.work.order or _add(ctx, step)
    if order.started_at is None:
        for earlier in r.work.orders:
            earlier.brief, earlier.report = None, ""
        order.brief = ctx.change.freeze(brief(ctx, step))
        order.affects_files = r.work.affects_files if step.name in WRITES_CODE else []
        step.task.instructed |= r.work.has_waiting_instructions
        for instruction in r.work.undelivered_instructions if step.name in WRITES_CODE else []:
            instruction.state = "carried"
        step.heads = step.heads or {checkout.repo: checkout.head for checkout in r.checkouts}
    order.status, order.started_at, order.completed_at = "IN_PROGRESS", order.started_at or ctx.now, None
    order.closing = None
    return order


def file_waiting(ctx: Context, is_booked: bool) -> None:
    """A step that has to wait shows in the folder, once it is certain on which machine that is."""
    r, hold = ctx.r, slots.hold_reason(ctx.r, "work")
    for order in r.work.orders:
        if order.started_at is None and order.status not in FINAL and order is not r.work.order:
            abandon(ctx, order)
    has_folder = r.placement.machine and hold != "machine" and (ctx.settings.store == "sqlite" or slots.is_pinned(r))
    if r.work.step and not r.work.order and (hold or r.work.pause or is_booked) and has_folder:
        mark(ctx, _add(ctx, r.work.step), "PENDING")


def _add(ctx: Context, step: Step) -> Order:
    r = ctx.r
    order = Order(
        key=ctx.ticket(),
        requirement=r.id,
        repo=r.checkouts[0].repo,
        step=step.name,
        title=f"{r.id} {step.name} {ctx.public_title}".strip(),
        status="URGENT" if r.urgent else "PENDING",
        created_at=ctx.now,
        urgent=r.urgent,
        continues=step.task.continues,
    )
    r.work.orders.append(order)
    step.order = order.key
    return order


def mark(ctx: Context, order: Order | None, status: OrderStatus) -> None:
    """An order that waits for a worker is PAUSED while its requirement is, and URGENT in urgent work."""
    if not order:
        return
    if status == "PENDING" and (pause := ctx.r.work.pause):
        status, order.pause = "PAUSED", OrderPause(pause.reason, pause.at)
    order.status = "URGENT" if status == "PENDING" and order.urgent else status
    order.completed_at = ctx.now if status in FINAL else None
    sync(ctx, order)


def abandon(ctx: Context, order: Order) -> None:
    order.questions = []
    mark(ctx, order, "ABANDONED")


def sync(ctx: Context, order: Order) -> None:
    ctx.change.do(SyncOrder(machine=ctx.r.placement.machine, ticket=order.key, requirement=ctx.r.id, order=order))


def inspect(ctx: Context, order: Order, ticket: str) -> None:
    r = ctx.r
    checkouts = [] if r.finished else [each for each in r.checkouts if each.evidence]
    ctx.change.do(
        Inspect(
            machine=r.placement.machine,
            ticket=ticket,
            requirement=r.id,
            order=order,
            checkouts=checkouts,
            urgent=r.urgent,
        )
    )


def filed(order: Order | None, file: OrderFile | None) -> None:
    if order and file and file.id:
        order.id, order.file = file.id, file.file
        if order.brief:
            order.report = file.report[-_REPORT_KEPT:]


def find(ctx: Context, id: str) -> Order | None:
    """By its id, or without the id's prefix where that leaves no doubt."""
    wanted = id.upper().removeprefix("#")
    exact = [order for order in ctx.r.work.orders if order.id == wanted]
    found = exact or [order for order in ctx.r.work.orders if order.id and order.id.rpartition("-")[2] == wanted]
    return found[0] if len(found) == 1 else None


def add_files(ctx: Context, files: list[str]) -> None:
    announce_files(ctx, sorted({*ctx.r.work.affects_files, *files}))


def announce_files(ctx: Context, files: list[str]) -> None:
    r = ctx.r
    if files != r.work.affects_files:
        r.work.affects_files = files
        touched = {checkout.repo: files for checkout in r.checkouts if files}
        ctx.change.send(addresses.CHANGED_FILES, FilesChanged(requirement=r.id, files=touched))
