"""Tell a chat command from bold text, prose and quotations."""

import re
from dataclasses import dataclass

from bot.model.commands import COMMANDS, TEXT

BOT = "@reqbot"
BOT_MENTION = rf"[@＠]{BOT[1:]}(?![a-z0-9]|[_.-]+[a-z0-9])"

_SHAPE = re.compile(
    rf"(?P<mention>{BOT_MENTION}[\s,，:：]*)?(?P<prefix>[*＊!！])?(?P<name>[a-zａ-ｚ]+)(?P<rest>.*)",
    re.IGNORECASE | re.DOTALL,
)
_SEPARATOR = re.compile(r"[:：,，]\s*|\s+|$|(?=[@\u3400-\u9fff])")
_TARGET = re.compile(r"[#＃]?[RrＲｒ]([0-9０-９]{1,9})(?:[.。!！]*$|[\s:：,，]+|(?=[@\u3400-\u9fff]))")
_BOLD_CLOSE = re.compile(r"[^*＊\n]*(?<![\s/.])[*＊](?![a-z0-9./*])", re.IGNORECASE)
_BARE_RENEW = re.compile(
    rf"(?:{BOT_MENTION}[\s,，:：]*)?(?:renew|重[讀读]工[單单]|塔[台臺]有新指示|工[單单]已更新)(?:\s*{BOT_MENTION})?[\s.。!！]*",
    re.IGNORECASE,
)
_CONSOLE = re.compile(r"[*＊!！]?(?:console|log in|控制[台臺]|主控[台臺]|登[录錄入])[\s.。!！]*", re.IGNORECASE)
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(ord("Ａ"), ord("ｚ") + 1)}
_INVISIBLE = "\ufeff\u200b\u2060"
_CLOSING = " \t\r\n.。!！"
_POLITE = ("please", "pls", "thanks", "吧", "一下", "谢谢", "謝謝")


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    argument: str = ""
    target: str = ""
    """The id of the requirement that it names, if it names one."""


def command_text(name: str, argument: str, id: str) -> str:
    """A reply that is read as this command on this requirement, whatever the argument holds."""
    prefix = "!" if "*" in argument or "＊" in argument else "*"  # a second star would make it bold text
    return " ".join(filter(None, [prefix + name, id if _TARGET.match(argument) else "", argument]))


def read_command(text: str) -> Command | None:
    """The command that the whole message is, if it is one."""
    text = text.strip().strip(_INVISIBLE).strip()
    if _BARE_RENEW.fullmatch(text):
        return Command("renew")
    shape = _split(text)
    if not shape or shape[0] not in COMMANDS:
        return None
    name, argument, prefixed = shape
    target = ""
    if COMMANDS[name].scope == "requirement" and (named := _TARGET.match(argument)):
        target, argument = f"R{int(named[1])}", argument[named.end() :]
    pattern = COMMANDS[name].argument if prefixed else COMMANDS[name].after_mention
    if pattern != TEXT:
        argument = argument.removesuffix(BOT).rstrip(_CLOSING)
        if argument.lower() in _POLITE:
            argument = ""
    return Command(name, argument, target) if re.fullmatch(pattern, argument, re.IGNORECASE) else None


def read_direct_command(text: str) -> Command | None:
    """A direct message can only be a command, so it needs no prefix. "console" and 登录 mean `*login`."""
    if _CONSOLE.fullmatch(text.replace(BOT, "").strip()):
        return Command("login")
    return read_command(text) or read_command(f"{BOT} {text}")


def nearest_command(text: str) -> str | None:
    """The command that a prefixed typo, such as `*stauts`, was meant to be."""
    shape = _split(text.strip().strip(_INVISIBLE).strip())
    if not shape:
        return None
    word, argument, prefixed = shape
    if not prefixed or word in COMMANDS or len(word) < 3:
        return None
    from rapidfuzz.distance import OSA  # 8 MB that a correct command should not pay for

    name = min(COMMANDS, key=lambda name: OSA.distance(word, name))
    is_near = OSA.distance(word, name) <= (1 if len(name) < 7 else 2)
    return name if is_near and read_command(f"*{name} {argument}") else None


def _split(text: str) -> tuple[str, str, bool] | None:
    """The word in a command's place, what follows it, and whether it has a prefix rather than only a mention."""
    match = _SHAPE.fullmatch(text)
    if not match or not (match["mention"] or match["prefix"]):
        return None
    rest = match["rest"] if match["rest"].strip(_CLOSING) else ""
    if match["prefix"] in ("*", "＊") and _BOLD_CLOSE.match(rest):
        return None
    separator = _SEPARATOR.match(rest)
    if not separator:
        return None
    return match["name"].translate(_FULL_WIDTH).lower(), rest[separator.end() :], bool(match["prefix"])
