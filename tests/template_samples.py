"""Values for each template, shaped as the rules pass them. Together they take every branch both ways."""

from typing import get_args

from bot.model.agents import StepName
from bot.model.asks import ASKS, AskKind
from bot.model.cards import message
from bot.model.overview import StopKind
from bot.model.schedule import HoldReason
from bot.model.stages import STAGES

NOON = 1_772_424_000.0
URL = "https://git.example.com/team/shop/-/merge_requests/7"
SHA = "0123456789abcdef"
REQUESTER = {"service": "slack", "account": "U1", "name": "mei", "standing": "member"}
APPROVER = {"service": "people", "account": "lin", "name": "lin", "standing": "member"}
TECHNICAL_STOPS = get_args(StopKind)[get_args(StopKind).index("timeout") : -2]
TRIED = ["extend_timeout", "remind", "retry", "auto_resume", "quota_wait", "continuation", "redo", "fallback"]


def vary(base, *changes):
    """The base, and the base with each change."""
    return [base | change for change in ({}, *changes)]


def each(name, options, **also):
    return [{name: option, **also} for option in options]


def nested(key, **values):
    return message(key, id="R12", **values)


SMALL_TOPIC_VALUES = vary(
    dict.fromkeys(["bot", "branch", "kind", "line", "link", "machine", "reply", "stamp", "subject", "text"], "word")
    | {
        "person": REQUESTER,
        "added": ["new"],
        "removed": ["old"],
        "plays": False,
        "questions": 0,
        "waits": "requirement",
        "urgent": "",
        "number": 2,
        "others": ["R13"],
    },
    {"plays": True, "questions": 2, "line": "plan"},
    {"waits": "paused", "urgent": "R13"},
    *each("kind", ["plan", ""], line=""),
    *each("waits", ["acceptance", "paused", "stop", "served", "nothing"]),
)


def samples(text):
    """By template. `text` stands wherever a person, an agent or a program chooses the words."""
    question = {"text": text, "recommended": text}
    stranger = REQUESTER | {"account": "U3", "name": text}
    passed = {"outcome": "passed", "output": text}
    checkout = {"repo": "shop", "branch": "req/R12", "target": "main", "head": SHA, "check": passed, "unmerged": []}
    checkout["has_stash"] = False
    checkout |= {"persons_commits": []}
    checkout |= {"draft_url": URL, "draft_state": "opened"}
    red = checkout | {"repo": "api", "check": passed | {"outcome": "failed"}}
    checkouts = [
        [red],
        [checkout, red, checkout | {"check": None, "draft_url": ""}],
        [checkout | {"check": passed | {"outcome": "target_fails_too"}, "draft_url": "", "draft_state": None}],
    ]
    confirmation = {"kind": "requirement", "version": 2, "by": REQUESTER, "at": NOON, "how": "typed", "words": text}
    confirmation |= {"anonymous": False, "answers": [], "commits": {}}
    accepted = confirmation | {"kind": "acceptance", "commits": {"shop": SHA, "api": SHA}}
    confirmations = vary(
        confirmation, {"how": "auto"}, {"how": "button", "words": "", "kind": "plan"}, {"anonymous": True}
    )
    summary = {"version": 1, "text": text, "profile": "quick", "ui_change": False, "repos": ["shop"], "target": ""}
    summary |= {"start_at": None, "parts": [], "keeps_plan": False}
    part = {"title": text, "summary": text, "profile": "standard", "ui_change": False, "after": []}
    parts = vary(part, {"after": [1], "ui_change": True})
    named_parts = [
        {"id": "R13", "title": text, "phase": phase, "waits": waits}
        for phase, waits in [("done", ""), ("build", ""), ("fix", "stop"), ("fix", "budget")]
    ]
    replay = {"walkthrough": {"criterion": 1, "steps": [{"goto": "/"}]}, "verdict": "passed", "before": "failed"}
    seen = {"criterion": 1, "text": text, "verdict": "passed", "before": "failed", "seen": True, "replays": [replay]}
    verdicts = [
        [seen],
        [seen | {"verdict": "failed"}],
        [seen | {"verdict": "not_checked", "seen": False, "replays": []}],
    ]
    ask = {"kind": "requirement", "stop": None, "version": 2, "who": [REQUESTER], "questions": [], "recommends": False}
    ask |= {"open_question": False, "deadline": None, "lead": None}
    ask["about"] = {"followed": True, "drafts": [URL, ""], "order": "T0007", "was": "DONE", "status": "FAILED"}
    status = {"phase": "build", "has_plan": True, "paused": False, "closed": False, "urgent": "", "ask": ""}
    status |= {"stop": None, "hold": "", "ahead": 0, "until": None, "recovering": None, "booked": False}
    status |= {"machine": "box", "limit": None, "column": "build", "note": None, "parts": [], "after": []}
    status |= {"same_as": "", "taken_by": ""}
    facts = {"summary": f"Export\nDone when:\n{text}", "answers": [], "built": text, "reviewed": text}
    facts |= {"unfinished": "", "unresolved": "", "requester": REQUESTER, "checkouts": [checkout]}
    facts |= {"previews": [], "evidence": []}
    flaws = [{"unfinished": text}, {"unresolved": text}, *each("checkouts", checkouts), *each("evidence", verdicts)]
    flaws += [{"previews": [URL]}]
    evidence = vary({"repo": "shop", "commits": [{}], "files": ["a.py"], "uncommitted": []}, {"uncommitted": ["b.py"]})
    row = {"id": "R7", "title": text, "url": URL, "urgent": False, "by": "", "hold": {"reason": "queued"}}
    row |= {"stop": "plan", "since": NOON, "who": [REQUESTER]}
    rows = vary(row, {"title": "", "url": "", "urgent": True, "by": "R8", "who": []})
    request = {"title": text, "detail": text}
    hotfix = {"id": "R13", "ended": "done", "patch": text}
    pause = {"reason": "", "at": NOON}
    linked = vary({"url": URL}, {"url": ""})
    named = vary({"who": [APPROVER]}, {"who": []})
    place = {"result": "/data/result.json", "files": [], "continuing": False, "why": "first", "detail": ""}
    repo = {"name": "shop", "path": "/data/R12/shop", "instructions": "", "copy_files": [], "setup": [], "check": []}
    place |= {"repos": [repo], "shown": [], "can_draw": False, "apps": [], "replay": "", "pictures": ""}
    place_changes = [
        {"continuing": True},
        {"continuing": True, "files": ["/data/shot.png"]},
        {"repos": [repo, repo | {"instructions": text, "copy_files": [".env"], "setup": ["make"], "check": ["make"]}]},
        {"can_draw": True, "shown": [{"caption": text, "path": "/data/mockup.png"}]},
        *each("why", ["remind", "retry", "redo"], detail=text),
        {"why": "carry_on"},
    ]
    instructions = vary(
        {"text": text, "by": stranger, "state": "carried", "sets_rules": False},
        {"state": "waiting", "sets_rules": True},
    )
    heard = {"author": stranger, "text": text, "decides": True, "wakes": True, "edited": False, "files": []}
    comment = {"kind": "comment", "repo": "shop", "author": text, "text": text, "file": text, "line": 3, "earlier": []}
    comment["reviewer"] = None
    origin = {"id": "R7", "part": "", "urgent": False, "drafts": [URL], "summary": text}
    task = {"findings": "", "questions": [], "continues": "", "guarded": [], "feedback": "", "asked": False}
    task |= {"narrower": False, "refusal": "", "instructed": False}
    brief = vary(
        {
            "summary": text,
            "answers": [],
            "instructions": [],
            "plan": "",
            "built": "",
            "unfinished": "",
            "earlier_plan": "",
        }
        | {"checkouts": [checkout], "follow_ups": [], "interrupted": "", "earlier": [], "task": task}
        | {"whole": "", "earlier_summary": "", "changes": [], "remarks": [], "keeps_plan": False, "details": text}
        | {"comments": [], "replays": []},
        {"whole": text, "earlier_summary": text, "remarks": [text], "replays": [replay]},
        {"earlier_summary": text, "changes": [text], "plan": text, "keeps_plan": True},
        {"checkouts": [checkout | {"persons_commits": [{"sha": SHA}]}]},
        {"answers": [question], "instructions": instructions, "plan": text, "built": text, "interrupted": "R7"},
        {"earlier_plan": text},
        {"unfinished": text, "task": task | {"instructed": True}},
        {"unfinished": text, "earlier": [{"step": "plan", "file": "T0001-plan.md"}]},
        *each("checkouts", [*checkouts, [checkout | {"unmerged": ["origin/main"], "has_stash": True}]]),
        {"comments": vary(comment, {"file": "a_b.py", "line": None}, {"file": "a`b"}, {"file": ""})},
        {"comments": vary(comment, {"earlier": [[text, text]], "reviewer": APPROVER})},
        {"follow_ups": each("kind", ["pipeline", "conflict"], repo="shop", jobs=[{"name": text, "log_tail": text}])},
        {
            "task": task
            | {"findings": text, "questions": [question], "guarded": [text], "feedback": text, "refusal": text}
        },
        {"task": task | {"questions": [question], "asked": True, "continues": "T0002", "left": text}},
        {"task": task | {"continues": "T0002", "left": text, "narrower": True}},
    )
    return {
        "ask.head": vary(
            {"lead": nested("reply", text=text), "body": None, "ask": ask},
            {"lead": None, "body": nested("reply", text=text), "ask": ask | {"questions": [question, question]}},
            {"ask": ask | {"questions": [question | {"recommended": ""}]}},
        ),
        "ask.settled": [{"head": nested("reply", text=text), "record": nested("stop.over")}],
        "ask.post": vary(
            {"head": nested("reply", text="Read this."), "ask": ask, "whole": True, "pings": True},
            {"pings": False, "ask": ask | {"kind": "permission"}},
            *({"whole": False, "ask": ask | {"kind": kind}} for kind in ("requirement", "plan")),
            *(
                {"whole": False, "ask": ask | {"kind": kind, "questions": [question], "recommends": True}}
                for kind in ("requirement", "plan")
            ),
            {"ask": ask | {"kind": "merge", "about": {"drafts": [URL, URL]}}},
            {"ask": ask | {"kind": "merge", "about": {"drafts": [""]}}},
            *(
                {"ask": ask | {"kind": kind} | change}
                for kind in get_args(AskKind)
                for change in vary(
                    {},
                    {"questions": [question, question], "recommends": True},
                    {"questions": [question | {"recommended": ""}]},
                    {"open_question": True},
                )
            ),
            {"ask": ask | {"deadline": NOON}},
            {"ask": ask | {"kind": "acceptance", "about": {"followed": False}}},
            {"ask": ask | {"kind": "merge", "who": []}},
            *({"ask": ask | {"kind": "stop", "stop": stop}} for stop in ("login", "timeout")),
        ),
        "ask.reminder": each("waited", [86400, 90000, 7200, 7260, 60, 5]),
        "ask.body.requirement": vary(
            {"title": text, "summary": summary, "changes": "", "added": [], "removed": [], "halted": False}
            | {"urgent": False, "targets": [], "confidential": False, "is_first": True}
            | {"new_parts": False, "cancelled_parts": [], "new_defaults": False},
            {"title": "", "urgent": True, "confidential": True},
            {"urgent": True, "targets": ["main", "main"]},
            {"summary": summary | {"profile": "standard", "target": text, "start_at": NOON}},
            {"summary": summary | {"profile": "standard", "ui_change": True}},
            *vary(
                {"summary": summary | {"version": 2}, "is_first": False},
                {"changes": text, "halted": True},
                {"halted": True, "summary": summary | {"keeps_plan": True}},
                {"new_parts": True, "new_defaults": True, "summary": summary | {"parts": parts}},
                {"summary": summary | {"parts": parts}, "cancelled_parts": [text]},
                {"added": [text] * 4},
                {"removed": [text]},
            ),
        ),
        "ask.body.plan": vary(
            {"version": 1, "plan": text, "unresolved": "", "changes": "", "added": []},
            {"unresolved": text, "changes": text},
            {"added": [text]},
        ),
        "ask.body.parts": vary(
            {"cancelled": named_parts, "unmerged": [], "stranded": named_parts[:1]},
            {"cancelled": [], "unmerged": named_parts},
        ),
        "ask.body.pushed_by_person": each("was_accepted", [True, False]),
        "parts.elsewhere": [{"requester": REQUESTER}],
        "parts.card": [values | {"part": part, "number": 1, "count": 2} for values in linked],
        "same_as": vary(
            {"lead": None, "other": "R7", "title": text, "url": URL}, {"lead": nested("reply", text=text), "url": ""}
        ),
        "pictures_refused": [{"count": 2}],
        "takeover.done": vary(
            {"by": APPROVER, "unchecked": True, "unpushed": {}, "branches": [checkout | {"uncommitted": []}]},
            {"unchecked": False, "unpushed": {"shop": text}, "branches": [checkout | {"uncommitted": [text]}] * 2},
        ),
        "takeover.on_draft": [{"by": stranger}],
        "takeover.stands": [{"by": stranger}],
        "end.parts": vary(
            {"requester": REQUESTER, "any_done": True, "cancelled": []}, {"cancelled": named_parts}, {"any_done": False}
        ),
        "draft.no_longer_accepted": [{"requester": REQUESTER}],
        "draft.not_yours": [{"person": stranger}],
        "ask.body.business": vary({"findings": text, "renews": 0}, {"findings": "", "renews": 3}),
        "ask.body.question": vary({"request": request}, {"request": request | {"detail": ""}}),
        "ask.body.permission": each("request", vary(request, {"detail": ""}), requester=REQUESTER),
        "ask.body.release": each("files", [[text], ["a"] * 21], commit=SHA, requester=REQUESTER),
        "ask.body.acceptance": vary(
            facts
            | {"again": False, "reviewers": [APPROVER], "news": [text], "was_accepted": False, "by_person": False}
            | {"tried_again": False}
            | {"has_criteria": False, "check_is_news": True},
            {"news": [], "by_person": True, "tried_again": True},
            {"again": True, "was_accepted": True, "check_is_news": False},
            {"reviewers": []},
            *flaws,
        ),
        "consent.not_yours": each("who", [[APPROVER], []], person=stranger),
        "reply": each("text", [text, "```\nopen", "```a``` b\n\n~~~\n```\n~~~"]),
        "answer": vary(
            {"lead": None, "instructed": "next", "questions": []},
            *each("instructed", ["running", "renewed", "plan", "fix"]),
            {"lead": nested("reply", text=text), "instructed": "", "questions": [question]},
        ),
        "confirmed": vary(
            {"confirmation": confirmation, "paused": False},
            *each("confirmation", [*confirmations, confirmation | {"answers": [question]}, accepted], paused=True),
            *({"confirmation": confirmation | {"kind": kind}} for kind, rule in ASKS.items() if rule.yes != "none"),
        ),
        "questions": [{"questions": [question]}],
        "refused": each("kind", ["permission", "cancel", "rewrite", "parts"], by=APPROVER),
        "booked": each("start_at", [NOON, None]),
        "echo": [{"person": stranger, "text": text}],
        "unpostable": [{"reason": text}],
        "reply_too_long": [{"person": REQUESTER, "limit": 40_000}],
        "unreadable_files": [{"files": [[text, text]]}],
        "machine_lost": each("pushed", [True, False], machine="box"),
        "stop.body": vary(
            {"kind": "agent_error", "step": "build", "detail": text, "tried": ["redo"], "staff": [APPROVER]}
            | {"requester": REQUESTER, "renews": 0, "away": False},
            {"away": True, "detail": "", "tried": [], "staff": [], "renews": 3},
            {"tried": TRIED},
            *each("kind", TECHNICAL_STOPS),
            *each("step", [*get_args(StepName), "push", "merge_request"]),
        ),
        "order.understood": [{"understood": text}],
        "pause.done": vary({"task": "", "already": False}, {"task": text, "already": True}),
        "pause.resumed": vary(
            {"pause": pause, "hotfix": None, "progress": []},
            {"pause": pause | {"reason": "closed"}},
            {"pause": pause | {"reason": text}, "hotfix": hotfix, "progress": [text]},
            *each("hotfix", vary(hotfix, {"ended": "cancelled"}, {"ended": ""})),
        ),
        "pause.other_order": each("paused", ["T0007", ""], order=text),
        "linked.card": vary(
            {"text": text, "requester": REQUESTER, "urgent": False, "url": URL}, {"urgent": True, "url": ""}
        ),
        "linked.opened": vary({"other": "R13", "urgent": False, "url": URL}, {"urgent": True, "url": ""}),
        "handover.done": [{"by": stranger, "person": REQUESTER}],
        "handover.not_a_member": [{"person": stranger, "who": [APPROVER]}],
        "done.unknown": each("orders", [["T0001"], []], order=text),
        "done.pending": [{"order": "T0007"}],
        "done.undecided": vary(
            {"order": "T0007", "evidence": evidence, "no_commit": False}, {"evidence": [], "no_commit": True}
        ),
        "done.closed": each("evidence", [evidence, []], order="T0007", status="DONE"),
        "end.merged": each("overtaken", [False, True], requester=REQUESTER),
        "end.cancelled": each("drafts", [[], [URL]], by=stranger),
        "end.draft_closed": [{"requester": REQUESTER}],
        "status.line": vary(
            status,
            *({"phase": phase, "column": stage.column} for phase, stage in STAGES.items()),
            {"phase": "parts", "parts": named_parts},
            {"phase": "waiting", "after": ["R13"]},
            {"phase": "answered", "same_as": "R7"},
            {"taken_by": text},
            {"note": nested("instructed.next")},
            *each("ask", [kind for kind in get_args(AskKind) if kind not in ("stop", "cancel", "rewrite")]),
            *each("hold", get_args(HoldReason)),
            *each("hold", ["quota", "quota_limit"], until=NOON),
            *each("ahead", [1, 10], hold="queued"),
            *each("urgent", ["", "R13"], paused=True),
            *each("recovering", ["extend_timeout", "redo"]),
            {"recovering": "extend_timeout", "limit": NOON},
            *each("recovering", ["retry", "quota_wait"], until=NOON),
            {"has_plan": False},
            {"closed": True},
            {"ask": "stop", "stop": "push"},
            {"booked": True, "until": NOON},
        ),
        "status.report": vary(
            status | {"who": [], "progress": [], "drafts": []}, {"who": [stranger], "progress": [text], "drafts": [URL]}
        ),
        "queue.list": vary(
            {"maintenance": False, "running": [], "waiting": [], "paused": []},
            {
                "maintenance": True,
                "running": rows,
                "waiting": rows,
                "paused": [*rows, row | {"by": "R8", "stop": None}],
            },
            {"waiting": [row | {"hold": {"reason": reason}} for reason in get_args(HoldReason)]},
            {"waiting": rows * 16, "paused": rows * 16},
        ),
        "queue.maintenance": each("on", [True, False]),
        "command.not_yours": each("who", [[REQUESTER, APPROVER]], command="cancel"),
        "command.mistyped": [{"command": "retry"}],
        "command.finished": each("phase", ["done", "cancelled"]),
        "command.retrying": each("paused", [False, True]),
        "command.nothing_to_retry": each("paused", [False, True]),
        "command.nothing_to_accept": each("accepted", [False, True]),
        "command.usage.done": each("orders", [["T0001"], []]),
        "outside.not_a_member": [values | {"person": stranger} for values in named],
        "outside.card_too_long": [{"person": REQUESTER, "limit": 200_000}],
        "outside.no_repository": [{"person": REQUESTER}],
        "outside.mistyped": [{"person": REQUESTER}],
        "outside.needs_a_card": [{"command": "retry"}],
        "outside.login": each("link", [URL, ""]),
        "outside.waiting": vary({"waits": rows, "more": 0}, {"more": 2}, {"waits": []}),
        "notice.card": vary(
            {"title": text, "url": URL, "news": nested("notice.completed")},
            {"title": "", "url": ""},
            *each("news", [nested("notice.review", drafts=drafts, requester=REQUESTER) for drafts in ([URL], [])]),
            *each("news", [nested("notice.draft_ready"), nested("notice.still_red")]),
            *each("news", [nested("notice.stopped", stop="push"), nested("notice.reminder", kind="plan", stop="plan")]),
            *each("news", [nested("notice.waiting", kind=kind, stop=None) for kind in ("merge", "reopen")]),
        ),
        "notice.overdue": each("waits", [rows, rows * 26], now=NOON + 4 * 86400),
        "draft.description": vary(
            facts
            | {"repo": "api", "url": URL, "confirmations": [confirmation], "commit": SHA, "reviewers": []}
            | {"details": text, "remarks": [], "overlaps": {}, "taken_by": None},
            {"taken_by": stranger, "built": "", "remarks": [text], "overlaps": {"R7": [text]}},
            {"reviewed": ""},
            {"reviewers": [APPROVER]},
            {"url": "", "confirmations": confirmations, "answers": [question]},
            *flaws,
        ),
        "draft.confidential": vary({"url": URL, "taken_by": None}, {"url": "", "taken_by": stranger}),
        "draft.answer": each("built", [text, ""], commit=SHA),
        "draft.accepted": [{"confirmation": accepted}],
        "draft.left_red": [values | {"who": [APPROVER], "reason": text} for values in linked],
        "draft.still_red": [values | {"who": [APPROVER]} for values in linked],
        "prompts/conversation.md": vary(
            place
            | {"now": NOON, "thread": [], "requester": REQUESTER, "phase": "clarify", "heard": [heard], "ask": None}
            | {"status": nested("status.line", **status), "summary": summary | {"text": ""}}
            | {"confirmations": [], "answers": [], "instructions": [], "plan": "", "built": "", "checkouts": []}
            | {"worktrees": "/data/R12", "agreed": [], "origin": None, "other_cards": [], "same_as": "", "parts": []}
            | {"plan_is_settled": False, "has_mockups": False, "progress": [], "evidence": [], "comments": []}
            | {"questions": [], "shared": False, "left_out": 0, "approvers": []},
            {"agreed": [stranger], "approvers": [stranger], "shared": True, "left_out": 3, "same_as": "R7"},
            *each("origin", vary(origin, {"part": "key"}, {"urgent": True}, {"drafts": []})),
            {"other_cards": [{"id": "R7", "title": text, "state": "build"}], "progress": [text], "evidence": [seen]},
            {"summary": summary | {"parts": parts}, "parts": named_parts},
            {"plan": text, "plan_is_settled": True, "has_mockups": True},
            {"comments": vary({"author": text, "text": text, "answer": text}, {"answer": ""})},
            {"questions": vary(question, {"recommended": ""})},
            *place_changes,
            {"thread": vary({"author": stranger, "text": text, "edited": True}, {"author": None, "edited": False})},
            {"summary": summary, "confirmations": [*confirmations, confirmation | {"kind": "business", "version": 0}]}
            | {"answers": [question], "instructions": instructions, "plan": text, "built": text}
            | {"checkouts": checkouts[1], "phase": "acceptance", "ask": ask | {"kind": "acceptance", "body": None}},
            {"summary": summary | {"target": "release/2", "start_at": NOON}, "phase": "done"},
            {"ask": ask | {"kind": "stop", "stop": "push", "body": None}},
            {
                "ask": ask
                | {"kind": "business", "questions": vary(question, {"recommended": ""})}
                | {"body": nested("ask.body.business", findings=text, renews=0)}
            },
            {"heard": vary(heard, {"wakes": False}, {"decides": False}, {"text": ""}, {"edited": True})},
            {"heard": [heard | {"files": [{"name": text}]}]},
        ),
        "prompts/worker.md": vary(
            place
            | {"step": "build", "order": "/data/T0002.md", "renew": None, "hotfix": None, "behind": []}
            | {"persons_commits": []}
            | {"resumed": False},
            *place_changes,
            *each("step", get_args(StepName)[1:]),
            *each("hotfix", [None, hotfix, hotfix | {"ended": ""}], why="resume", resumed=True),
            *each("step", ["build", "review"], resumed=True, behind=["origin/main"], persons_commits=[SHA]),
            {"why": "addenda"},
            *each("renew", [{"text": text}, {"text": ""}], why="renew"),
        ),
        **{
            f"prompts/steps/{step}.md": [values | {"step": step} for values in brief] for step in get_args(StepName)[1:]
        },
    }
