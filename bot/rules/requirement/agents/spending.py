"""What a requirement's turns have used, and its stop at the cap."""

from bot.model import addresses
from bot.model.agents import Usage
from bot.model.aggregates import DayActivity
from bot.model.cards import Person
from bot.model.spending import Amount, Spent
from bot.rules import authority, budgets
from bot.rules.requirement import figures
from bot.rules.requirement.approvals import asks
from bot.rules.requirement.context import Context
from bot.rules.requirement.delivery import checkouts


def record(ctx: Context, usage: Usage | None, recovering: bool = False) -> None:
    """For each turn that ran, whether it finished, failed or was stopped."""
    r, amount = ctx.r, Amount.of_turn(usage)
    r.spending.total += amount
    for prefix in ("usage", "recovery_usage") if recovering else ("usage",):
        ctx.count(f"{prefix}.turns")
        ctx.count(f"{prefix}.tokens", amount.tokens)
        ctx.count(f"{prefix}.cost_usd", amount.priced_usd)
        ctx.count(f"{prefix}.unpriced_turns", amount.unpriced_turns)
    figures.tell_today(ctx, DayActivity(spent=amount, costliest={r.id: r.spending.total}))
    if amount.tokens or amount.priced_usd:
        ctx.change.send(addresses.SCHEDULER, Spent(amount=amount))


def stops_work(ctx: Context) -> bool:
    """Whether the cap keeps the next worker from starting. If so, the approvers are asked for more."""
    r, budget = ctx.r, ctx.settings.budget
    if not budgets.requirement_is_over(budget, r.spending):
        asks.withdraw(ctx, lambda ask: ask.kind == "budget")
        return False
    if not asks.of_kind(r, "budget"):
        usd, tokens = budgets.requirement_caps(budget, r.spending)
        cap = Amount(priced_usd=usd) if usd and r.spending.total.priced_usd >= usd else Amount(tokens=tokens or 0)
        body = ctx.words("budget.reached", spent=r.spending.total.public, cap=cap.public)
        asks.open(ctx, asks.new(ctx, "budget", body, to=authority.who_lets_in(ctx.settings), lane="work"))
        for comment in r.delivery.taken_comments:
            checkouts.answer(ctx, comment.repo, comment.discussion, "draft.has_to_wait")
    return True


def grant_more(ctx: Context, by: Person) -> bool:
    """Answers a `*retry` at the cap. Returns False, and does nothing, if the work is not stopped there."""
    r = ctx.r
    if not (ask := asks.of_kind(r, "budget")):
        return False
    # With no approvers, on-call was asked.
    was_asked = any(authority.is_same(ctx.settings, by, each) for each in ask.audience)
    may_grant = was_asked or authority.answers(ctx.settings, r, by, ask)
    if budgets.requirement_is_over(ctx.settings.budget, r.spending):
        if not may_grant:
            ctx.say("budget.not_yours", who=ask.audience)
            return True
        r.spending.at_last_grant = r.spending.total
    asks.close(ctx, ask)
    ctx.journal("retry", by=by)
    ctx.say("budget.granted", by=by, paused=bool(r.work.pause))
    return True
