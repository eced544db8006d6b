"""Templates into HTML. All that reaches a page is masked, and then escaped or rendered as safe Markdown."""

import re
from datetime import datetime
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import emoji
import jinja2
from aiohttp import web
from jinja2.runtime import Context
from markdown_it import MarkdownIt
from markupsafe import Markup

from adapters.web.sessions import digest
from bot.model.cards import Message
from bot.model.durations import MINUTE
from bot.support import rendering
from bot.support.markdown import for_outside_text
from bot.support.secrets import mask


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Relative links are left as text, since they would pass for the console's own."""
        return url.lower().startswith(("http://", "https://", "mailto:"))


_MARKDOWN = for_outside_text(_Markdown("js-default", {"breaks": True})).disable("image")
_EMOJI_NAME = re.compile(r"(`[^`]*`)|(?<![A-Za-z0-9]):([\w+-]{1,60}):(?::skin-tone-\d:)?(?![A-Za-z0-9])", re.ASCII)
"""The first alternative passes over code."""
_STATIC_TYPES = {"console.css": "text/css", "console.js": "text/javascript", "icon.svg": "image/svg+xml"}


def static_file(name: str) -> web.Response:
    if name not in _STATIC_TYPES:
        raise web.HTTPNotFound
    headers = {"Cache-Control": "max-age=86400"}
    return web.Response(text=_read_static(name), content_type=_STATIC_TYPES[name], headers=headers)


def _static_url(name: str) -> str:
    return f"/static/{name}?{digest(_read_static(name))[:8]}"


@cache
def _read_static(name: str) -> str:
    return files("templates").joinpath("pages", "static", name).read_text("utf-8")


def render(page: str, /, **values: Any) -> str:
    return _environment().get_template(f"{page}.html").render(values)


@cache
def _environment() -> jinja2.Environment:
    made = jinja2.Environment(
        loader=jinja2.PackageLoader("templates", "pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: mask(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    made.globals |= {"t": _text, "say": _say, "static": _static_url, "has_text": _has_text}
    made.filters |= {
        "markdown": _markdown,
        "emoji": _emoji,
        "message": _message,
        "when": _when,
        "span": _span,
        "waited": _waited,
    }
    made.tests["web_address"] = lambda url: bool(re.match(r"https?://", url or ""))
    return made


@jinja2.pass_context
def _text(context: Context, key: str, /, **values: Any) -> str:
    return _say(context, f"console.{key}", **values)


@jinja2.pass_context
def _say(context: Context, key: str, /, **values: Any) -> str:
    settings = context["settings"]
    return rendering.render(settings, Message(key, values)) if values else _label(settings.language, key)


def _has_text(key: str) -> bool:
    return f"console.{key}" in rendering.messages("en")


@cache
def _label(language: str, key: str) -> str:
    return rendering.environment(language).get_template(key).render().strip()


@jinja2.pass_context
def _message(context: Context, message: Message) -> Markup:
    return _html(rendering.render(context["settings"], message))


def _markdown(text: str) -> Markup:
    return _html(mask(text))


def _emoji(text: str) -> str:
    """Slack and GitLab hand on what people typed as :names:."""
    return _EMOJI_NAME.sub(
        lambda found: emoji.emojize(f":{found[2]}:", language="alias") if found[2] else found[0], text
    )


@lru_cache(maxsize=1024)
def _html(text: str) -> Markup:
    """Open pages ask again every few seconds, and their texts seldom change."""
    tokens = _MARKDOWN.parse(text)
    for token in tokens:
        token.attrs.pop("style", None)  # the content security policy allows none
        if token.type == "table_open":
            token.attrs["tabindex"] = 0  # so that a keyboard can scroll a wide one
        elif token.type.startswith("heading_"):
            # A message's headings would otherwise join the page's outline.
            token.tag = "p"
            token.attrs = {"class": "title"} if token.nesting > 0 else {}
    return Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


@jinja2.pass_context
def _when(context: Context, at: float) -> Markup:
    zone = context["settings"].zone
    moment = datetime.fromtimestamp(at, zone)
    is_this_year = moment.year == datetime.fromtimestamp(context["now"], zone).year
    shown = moment.strftime("%m-%d %H:%M" if is_this_year else "%Y-%m-%d")
    return Markup('<time datetime="{0}" title="{0}">{1}</time>').format(moment.isoformat(timespec="seconds"), shown)


@jinja2.pass_context
def _span(context: Context, seconds: float) -> str:
    return _text(context, "span", seconds=seconds)


@jinja2.pass_context
def _waited(context: Context, since: float) -> str:
    """In whole minutes, so that a page at rest does not change with each refresh."""
    minutes = (context["now"] - since) // MINUTE
    return _text(context, "ask.waited", seconds=minutes * MINUTE) if minutes > 0 else _text(context, "ask.just_now")
