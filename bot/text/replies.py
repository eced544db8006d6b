"""What kind of reply a person wrote: a command, consent, an aside or feedback."""

from dataclasses import dataclass
from typing import Literal

from bot.text.commands import BOT, Command, read_command


@dataclass(frozen=True, slots=True)
class TeamWords:
    consent: tuple[str, ...] = ()
    deference: tuple[str, ...] = ()
    harmless: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Reading:
    kind: Literal["command", "consent", "aside", "feedback"]
    reason: str
    command: Command | None = None
    mentions_bot: bool = False
    deference: bool = False
    acceptance: bool = False
    goes_ahead: bool = False


def read_reply(text: str, team: TeamWords = TeamWords()) -> Reading:  # noqa: B008
    mentions_bot = BOT in text
    if command := read_command(text):
        return Reading("command", f"the command {command.name}", command, mentions_bot)
    if text.startswith("@") and not mentions_bot:
        return Reading("aside", "opens by mentioning another person")
    if text.replace(BOT, "").strip().lower() in ("ok", "lgtm", "yes", "好的", "确认", "可以", *team.consent):
        return Reading("consent", "agreement and nothing else", mentions_bot=mentions_bot)
    return Reading("feedback", "not only agreement", mentions_bot=mentions_bot)


def ends_in_question(markdown: str) -> bool:
    return markdown.rstrip().endswith(("?", "？"))


def is_consent_reaction(name: str) -> bool:
    return name in ("👍", "✅", "👌", "+1")
