"""The requirement's conversation: what it is told, and when."""

from bot.model.asks import Ask
from bot.model.cards import Message
from bot.model.requirement import Heard, Requirement
from bot.rules.life import asks, recovery, seats, status, turns
from bot.rules.life.case import Case


def hear(case: Case, heard: Heard) -> None:
    r = case.r
    r.inbox.append(heard)
    r.attachments += [file for file in heard.files if file not in r.attachments]
    if heard.wakes:
        r.active_at = case.now
        stop = asks.of_lane(r, "talk")
        if heard.decides and stop and stop.kind == "stop" and stop.stop != "login" and not r.talk.turn:
            # Plain words cannot ask for a retry while the one who would read them is what failed.
            recovery.start_afresh(case, "talk")


def is_busy(r: Requirement) -> bool:
    return bool(r.hearing) or any(heard.wakes for heard in r.inbox)


def advance(case: Case) -> None:
    r, step = case.r, case.r.talk
    if step.turn:
        return
    if not is_busy(r) or r.closed or asks.stops(r, "talk") or (step.booked or 0) > case.now:
        seats.release(case, "talk")
    elif grant := seats.grant_for(case, "talk", step):
        r.hearing, r.inbox = sorted([*r.hearing, *r.inbox], key=lambda heard: heard.at), []
        for consent in r.consents:
            consent.reading, consent.card_was_read = "", False
        turns.start(case, step, grant, _prompt(case), heard=[heard.id for heard in r.hearing], lines=r.lines)


def _prompt(case: Case) -> Message:
    r = case.r
    ask: Ask | None = next((ask for ask in reversed(r.asks) if ask.lane != "talk" or ask.kind == "business"), None)
    return case.words(
        "prompts/conversation.md",
        now=case.now,
        why=r.talk.why,
        detail=r.talk.detail,
        heard=r.hearing,
        agreed=[consent.author for consent in r.consents if consent.how != "auto"],
        requester=r.requester,
        phase=r.phase,
        status=status.line(r, case.now),
        summary=r.summary,
        confirmations=r.confirmations,
        answers=r.answers,
        instructions=r.instructions,
        plan=r.plan,
        built=r.built,
        ask=asks.view(ask) | {"body": ask.body if ask.lane == "work" else None} if ask else None,
        checkouts=[{"repo": each.repo, "branch": each.branch, "draft_url": each.draft_url} for each in r.checkouts],
        interrupted=r.interrupted,
    )
