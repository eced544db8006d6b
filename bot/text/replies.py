"""What kind of reply a person wrote: a command, consent, an aside or feedback."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from bot.text.commands import BOT_MENTION, Command, read_command
from bot.text.consent.judge import TeamWords, judge

if TYPE_CHECKING:
    from bot.model.settings import Words

__all__ = ["Reading", "TeamWords", "consent_emoji", "ends_in_question", "names_acceptance", "read_reply"]

_BOT_MENTION = re.compile(BOT_MENTION, re.IGNORECASE)
_OPENS_WITH_MENTION = re.compile(r"[\s*_\ufeff\u200b\u2060]*[@＠]\w")

_TAIL = 400
_EMOJI_NAME = re.compile(r":[a-z0-9_+-]+:", re.IGNORECASE)
_LINK = re.compile(r"https?://[!-~]*[\w/=]")
_CLOSING_REMARK = re.compile(r"[(（][^()（）]*[)）]\W*$")
_QUESTION_END = re.compile(r"(?:[?？❓❔⁉]|[吗嗎呢么麼]|[好行对對]不[好行对對]|可不可以)[\W_]*$")

_SKIN_TONE = re.compile(r"[\U0001f3fb-\U0001f3ff\ufe0f]|skin-tone-[1-6]|_tone[1-5]|_[a-z-]+_skin_tone")
_CONSENT_REACTIONS = {
    "👍": "👍 +1 thumbsup thumbup",
    "✅": "✅ ✔ ☑ whitecheckmark heavycheckmark ballotboxwithcheck checkmark checkmarkbutton done",
    "👌": "👌 🆗 okhand ok lgtm yes",
}


@dataclass(frozen=True, slots=True)
class Reading:
    kind: Literal["command", "consent", "aside", "feedback"]
    reason: str
    command: Command | None = None
    mentions_bot: bool = False
    deference: bool = False
    """Consent that takes the recommended answers."""
    acceptance: bool = False
    """The whole reply says that finished work is accepted. Such a reply need not be consent."""
    goes_ahead: bool = False
    """Consent that says to start or go on, and so is no yes to "really cancel?"."""


def read_reply(text: str, team: "TeamWords | Words" = TeamWords()) -> Reading:  # noqa: B008
    words, mentions = _BOT_MENTION.subn("\n", text)
    mentions_bot = mentions > 0
    if command := read_command(text):
        return Reading("command", f"the command {command.name}", command, mentions_bot)
    if not mentions_bot and _OPENS_WITH_MENTION.match(text):
        return Reading("aside", "opens by mentioning another person")
    verdict = judge(words.strip(), team)
    return Reading(
        "consent" if verdict.agrees else "feedback",
        verdict.reason,
        mentions_bot=mentions_bot,
        deference="deference" in verdict.phrases,
        acceptance=verdict.accepts,
        goes_ahead="go_ahead" in verdict.phrases,
    )


def names_acceptance(text: str) -> bool:
    """Such words answer the bot's question. Everyday ones, such as "tested, looks good", may answer a colleague's."""
    return bool(re.search("[验驗]收|accept", text, re.IGNORECASE))


def ends_in_question(markdown: str) -> bool:
    """Whether an agent's reply ends by asking, even if emoji, closing marks or a remark in brackets follow."""
    tail = _EMOJI_NAME.sub("", _LINK.sub("link", markdown.rstrip()[-_TAIL:]))
    return any(_QUESTION_END.search(ending) for ending in (tail, _CLOSING_REMARK.sub("", tail)))


def consent_emoji(name: str) -> str | None:
    """The thumb up, tick or OK that a reaction is, as a character or by any service's name for it."""
    bare = _SKIN_TONE.sub("", name.lower()).strip(": ").replace("_", "")
    return next((emoji for emoji, names in _CONSENT_REACTIONS.items() if bare in names.split()), None)
