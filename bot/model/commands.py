"""The table of commands. Chat, drafts, the command line, the console and the manual all read it.

To add a command, add a row here, its line in templates/messages/*/help.toml, and its handler:
bot/rules/requirement/thread/commands.py for one requirement, or bot/rules/global_commands.py for the whole bot.
"""

from typing import Literal, NamedTuple

Who = Literal["members", "requester_or_staff", "requester_or_approvers", "whoever_may_answer", "staff", "approvers"]
"""Staff are the approvers and those on call."""
Topic = Literal[
    "look", "add", "pause", "retry", "finish", "people", "branch", "orders", "members", "digest", "alerts", "direct"
]

NOTHING = ""
TEXT = r"(?s:.*)"
_PERSON = r"@[^\s@]+"
_ID = r"#?(?=[a-z_./-]*\d)[a-z0-9][\w./:-]*"
_STATUS = r"done|partial|blocked|failed|cancell?ed"
_DURATION = r"(?:\d+(?:\.\d+)?(?:ms|[smhd]))+"


class CommandSpec(NamedTuple):
    usage: str
    """The name and its arguments. An optional argument is in brackets."""
    help: str
    who: Who
    topic: Topic
    """Commands of one topic share a line of `*help`."""
    argument: str = NOTHING
    """A pattern for what may follow the name. It is loose where a wrong argument deserves an error message."""
    after_mention: str = NOTHING
    """The same after a mention of the bot with no prefix. It is strict, since "@reqbot note that…" is prose."""
    example: str = ""
    """Arguments for the example in `--help`."""
    scope: Literal["requirement", "bot"] = "requirement"
    read_only: bool = False
    """It changes nothing, and neither it nor its answer is kept in the thread."""
    on_draft: bool = False
    """It also works in a comment on the draft, for the draft's reviewers and for approvers."""

    @property
    def name(self) -> str:
        return self.usage.partition(" ")[0]

    @property
    def arguments(self) -> str:
        return self.usage.partition(" ")[2]

    @property
    def is_a_reply(self) -> bool:
        """It changes one requirement, so the command line and the console send it as a reply on that card."""
        return self.scope == "requirement" and not self.read_only


# fmt: off
COMMANDS = {spec.name: spec for spec in (
    CommandSpec("status", "Say how a requirement stands, or list all that waits.", "members", "look",
                f"(?:{_ID})?", f"(?:{_ID})?", read_only=True),
    CommandSpec("queue", "Show what runs, what waits and what is paused.", "members", "look",
                scope="bot", read_only=True),
    CommandSpec("note TEXT", "Add to the work under way, without stopping it.", "requester_or_approvers", "add",
                TEXT, example='"Two decimals"'),
    CommandSpec("pause [TASK]", "Stop the worker and keep its work. A task opens an urgent card.",
                "requester_or_staff", "pause", TEXT, on_draft=True),
    CommandSpec("resume [ORDER]", "Go on after a pause.", "requester_or_staff", "pause",
                r"\S*", f"(?:{_ID})?", on_draft=True),
    CommandSpec("urgent", "Put it first in line. From staff, pause other work if no slot is free.",
                "requester_or_staff", "pause"),
    CommandSpec("retry", "Try the stopped step again.", "requester_or_staff", "retry"),
    CommandSpec("renew [TEXT]", "Send a blocked, failed or partial work order on.", "requester_or_approvers", "retry",
                TEXT),
    CommandSpec("accept", "Accept the finished work.", "requester_or_approvers", "finish"),
    CommandSpec("cancel", "Give the requirement up. Work that was never pushed is kept.", "requester_or_staff",
                "finish"),
    CommandSpec("handover NAME", "Pass what waits to someone else.", "whoever_may_answer", "people",
                TEXT, _PERSON, example="lin"),
    CommandSpec("takeover", "Stop the worker, push what it committed, and leave the branch to you.", "staff", "branch",
                TEXT, on_draft=True),
    CommandSpec("handback", "Give the branch back. The work goes on from your commits.", "staff", "branch",
                TEXT, on_draft=True),
    CommandSpec("done ORDER [STATUS]", "Close a work order from its evidence.", "requester_or_staff", "orders",
                r"(?:\S+(?:\s+\S+)?)?", rf"{_ID}(?:\s+(?:{_STATUS}))?", example="T0007"),
    CommandSpec("allow NAME", "Make a colleague a member.", "approvers", "members",
                TEXT, rf"{_PERSON}(?:\s+{_PERSON})*", scope="bot"),
    CommandSpec("disallow NAME", "Undo `allow`.", "approvers", "members",
                TEXT, rf"{_PERSON}(?:\s+{_PERSON})*", scope="bot"),
    CommandSpec("digest", "Show the day: delivered, merged, waiting, stopped and spent.", "staff", "digest",
                scope="bot", read_only=True),
    CommandSpec("ack [ALERT]", "Take an alert, so that it is not escalated.", "staff", "alerts",
                r"\S*", f"(?:{_ID})?", scope="bot"),
    CommandSpec("silence [ALERT] DURATION", "Silence one alert, or all.", "staff", "alerts",
                TEXT, rf"(?:{_ID}\s+)?(?:{_DURATION})?", scope="bot"),
    CommandSpec("login", "In a direct message, get a link to the console.", "members", "direct",
                r"\S*", scope="bot"),
    CommandSpec("help", "List the commands of a thread.", "members", "direct",
                r"[a-z]*", scope="bot", read_only=True),
)}
# fmt: on


def help_lines(staff: bool) -> list[list[str]]:
    """The names on each line of `*help`. What only staff need is left out for others."""
    lines: dict[Topic, list[str]] = {}
    for name, spec in COMMANDS.items():
        if spec.topic != "direct" and (staff or (spec.who not in ("staff", "approvers") and spec.topic != "orders")):
            lines.setdefault(spec.topic, []).append(name)
    return list(lines.values())
