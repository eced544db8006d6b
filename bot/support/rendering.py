"""Turns templates into words. Messages are in templates/messages/<language>/*.toml, and other texts are files."""

import json
import re
import tomllib
from collections.abc import MutableMapping
from datetime import datetime
from functools import cache, lru_cache, partial
from importlib.resources import files
from typing import Any

import jinja2
import msgspec
from jinja2.runtime import Context

from bot.model.cards import Message, Person
from bot.model.settings import Settings
from bot.ports.cards import MENTION, mention
from bot.support.secrets import mask

FROZEN = "_said"
"""The only value of a frozen message: its Parts."""
Parts = list[str | dict[str, Any]]
"""Text, and the people to mention in it. Whether a person can be mentioned depends on the service that shows it."""

_SHORT = 1000
_MENTION_MARKS = {0xE000: None, 0xE001: None}
_MARKS_IN_JSON = re.compile("\ue000|\ue001".encode())
_MARKUP = re.compile(r"[\\`*_\[\]<>~&|]|^[#+=-]|(?<=^\d)[.)](?= )")


def render(settings: Settings, message: Message, service: str = "", **more: Any) -> str:
    """Markdown, with secrets masked. People with an account in `service` are mentioned; others are only named."""
    parts = message.values.get(FROZEN) or _parts(settings, message, more)
    return mask("".join(part if isinstance(part, str) else _mention(settings, part, service) for part in parts))


def freeze(settings: Settings, message: Message, templates: jinja2.Environment | None = None) -> Message:
    """The same words, needing no template any more. The key stays, to tell what kind of message it was."""
    if FROZEN in message.values:
        return message
    parts = _rendered_parts(templates, message, settings=settings) if templates else _parts(settings, message, {})
    return Message(message.key, {FROZEN: [mask(part) if isinstance(part, str) else part for part in parts]})


class _SettingsKey:
    """Settings as a cache's key. They are compared by identity, since they never change and a reload makes new ones."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def __hash__(self) -> int:
        return id(self.settings)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _SettingsKey) and other.settings is self.settings


def _parts(settings: Settings, message: Message, more: dict[str, Any]) -> Parts:
    if more or len(encoded := msgspec.json.encode(message)) > _SHORT:
        return _rendered_parts(environment(settings.language), message, settings=settings, **more)
    return _cached_parts(_SettingsKey(settings), encoded)


@lru_cache(maxsize=512)
def _cached_parts(key: _SettingsKey, encoded: bytes) -> Parts:
    """Status lines and buttons are the same for long stretches, and jinja is slow to enter a template."""
    message = msgspec.json.decode(encoded, type=Message)
    return _rendered_parts(environment(key.settings.language), message, settings=key.settings)


def _rendered_parts(templates: jinja2.Environment, message: Message, /, **more: Any) -> Parts:
    people: dict[str, dict[str, Any]] = {}
    given = {"service": "any", "_mentioned": people, **_unmarked(more)}
    has_marks = _MARKS_IN_JSON.search(msgspec.json.encode(message.values))
    values = _unmarked(message.values) if has_marks else message.values
    text = templates.get_template(message.key).render(values, **given).strip()
    return [people[piece] if index % 2 else piece for index, piece in enumerate(MENTION.split(text))]


def _mention(settings: Settings, person: dict[str, Any], service: str) -> str:
    account = service and settings.account_of(Person(**person), service)
    return mention(account) if account else _plain(person["name"], 60)


@cache
def messages(language: str) -> dict[str, str]:
    """Each message's template, by its dotted key."""
    found: dict[str, str] = {}
    for file in files("templates").joinpath("messages", language).iterdir():
        if file.name.endswith(".toml"):
            found |= _flattened(tomllib.loads(file.read_text("utf-8")))
    return found


@cache
def environment(language: str) -> jinja2.Environment:
    return new_environment(
        jinja2.ChoiceLoader([jinja2.DictLoader(messages(language)), jinja2.PackageLoader("templates", "")])
    )


class _Environment(jinja2.Environment):
    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        """A plain dictionary, since jinja's ChainMap is slow to walk and is walked each time a template is entered."""
        return {**self.globals, **(d or {})}


def new_environment(loader: jinja2.BaseLoader) -> jinja2.Environment:
    made = _Environment(
        loader=loader,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
        cache_size=-1,
    )
    made.filters |= {"plain": _plain, "fenced": _fenced, "at": _at, "name": _name}
    made.filters |= {"clock": _clock, "iso": _iso, "span": _span, "json": partial(json.dumps, ensure_ascii=False)}
    made.globals["say"] = _say
    return made


def compile_ahead(language: str, *names: str) -> None:
    """These templates and those that they name. Otherwise the first message after a start would wait for that."""
    templates, waiting, seen = environment(language), list(names), set(names)
    known = set(templates.list_templates())
    assert templates.loader
    while waiting:
        templates.get_template(name := waiting.pop())
        source = templates.loader.get_source(templates, name)[0]
        quoted = re.findall(r"""['"]([\w./]+)['"]""", source)
        # A name that ends in a dot is completed by the template, as in 'status.waits.' ~ kind.
        named = {each for each in known - seen if each in quoted or each.rpartition(".")[0] + "." in quoted}
        seen |= named
        waiting += named


def _flattened(table: dict[str, Any], prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in table.items():
        flat |= _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def _unmarked(value: Any) -> Any:
    """Outside text must not be able to pass for the bot's own mention."""
    if isinstance(value, str):
        return value.translate(_MENTION_MARKS) if "\ue000" in value or "\ue001" in value else value
    if isinstance(value, dict):
        return {key: _unmarked(each) for key, each in value.items()}
    return [_unmarked(each) for each in value] if isinstance(value, list | tuple) else value


@jinja2.pass_context
def _say(context: Context, key: str | dict[str, Any], /, **values: Any) -> str:
    """Another message, by its key or as a stored Message. It sees this one's values too."""
    if isinstance(key, dict):
        key, values = key["key"], key["values"] | values
    if parts := values.get(FROZEN):
        return "".join(part if isinstance(part, str) else _at(context, part) for part in parts)
    # `render` would copy all the values three more times, which is most of what a short message costs.
    template = context.environment.get_template(str(key))
    return "".join(template.root_render_func(template.new_context(context.get_all() | values, shared=True))).strip()


def _plain(text: str, length: int = 0) -> str:
    """Outside text on one line, to be read as it was written and not as Markdown."""
    line = " ".join(mask(str(text)).split())
    return _MARKUP.sub(r"\\\g<0>", f"{line[:length]}…" if length and len(line) > length else line)


def _fenced(text: str) -> str:
    """Outside text unchanged, between delimiters that it cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}text\n{text}\n{fence}"


@jinja2.pass_context
def _at(context: Context, people: dict[str, Any] | list[dict[str, Any]]) -> str:
    """Mention one person or several, unless a template has passed `service=''`. The account is filled in later."""
    if isinstance(people, list):
        return " ".join(_at(context, person) for person in people)
    if not context["service"]:
        return _name(context, people)
    identity = context["settings"].identity(Person(**people)).encode().hex()
    context["_mentioned"].setdefault(identity, people)
    return mention(identity)


@jinja2.pass_context
def _name(context: Context, people: dict[str, Any] | list[dict[str, Any]]) -> str:
    """Name them without a ping."""
    if isinstance(people, list):
        return _say(context, "names", names=list(dict.fromkeys(_name(context, person) for person in people)))
    return _plain(people["name"], 60)


@jinja2.pass_context
def _clock(context: Context, at: float) -> str:
    zone = context["settings"].zone
    moment = datetime.fromtimestamp(at, zone)
    offset = re.sub(r"([+-])0?(\d+)(\d\d)", r"\1\2:\3", moment.strftime("%z")).removesuffix(":00")
    return _say(context, "time.clock", moment=moment, zone=zone.key, offset="" if offset == "+0" else offset)


@jinja2.pass_context
def _iso(context: Context, at: float) -> str:
    return datetime.fromtimestamp(at, context["settings"].zone).isoformat(timespec="seconds")


@jinja2.pass_context
def _span(context: Context, seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return _say(context, "time.span", days=minutes // 1440, hours=minutes // 60 % 24, minutes=minutes % 60, rest=rest)
