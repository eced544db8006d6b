"""`/config`: the settings, as `api config` shows them."""

import json
from collections.abc import Iterator
from typing import Any

from aiohttp import web

from adapters.web.pages.request import PageError, PageRequest
from bot.app import queries
from bot.app.config_view import public
from bot.rules.alerts import open_alerts


async def show(request: PageRequest) -> web.Response:
    if not request.is_staff:
        raise PageError(403, "staff_only")
    general: dict[str, Any] = {}
    sections = [("", general)]
    for key, value in public(request.bot.settings).items():
        if isinstance(value, dict):
            sections.append((f"[{key}]", value))
        elif _is_tables(value):
            sections += [(f"[[{key}]]", each) for each in value]
        else:
            general[key] = value
    alerts = open_alerts(await queries.alerts(request.store))
    return request.render(
        "config",
        sections=[(name, list(_rows(table))) for name, table in sections if table],
        faults=[
            each.content for each in alerts if each.kind == "settings" and request.settings.machine in each.machines
        ],
    )


def _rows(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if value and isinstance(value, dict):
            yield from _rows(value, f"{prefix}{key}.")
        elif _is_tables(value):
            yield from _rows({f"{key}[{index}]": each for index, each in enumerate(value, 1)}, prefix)
        elif value in (None, "", [], {}):
            yield prefix + key, ""
        else:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _is_tables(value: Any) -> bool:
    return bool(value) and isinstance(value, list) and isinstance(value[0], dict)
