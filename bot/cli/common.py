"""What the commands share."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import click
import msgspec

from bot.app import config_file, plugins
from bot.app.errors import Mistake
from bot.ports.store import Store, StoreError

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_CONTROL = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)])


def config_path() -> Path:
    return config_file.locate(click.get_current_context().find_root().obj)


def synchronous(command: Callable[..., Coroutine[Any, Any, None]]) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: Any) -> None:
        try:
            asyncio.run(command(**arguments))
        except StoreError as error:
            raise Mistake(str(error)) from None

    return run


@asynccontextmanager
async def opened_store() -> AsyncIterator[Store]:
    store = await plugins.open_store(*config_file.store_of(config_path()))
    try:
        yield store
    finally:
        await store.close()


def say(text: str = "", *, err: bool = False, **style: Any) -> None:
    """Outside text stays text here too: it cannot drive the terminal."""
    click.secho(text.translate(_CONTROL), err=err, **style)


def print_json(value: Any) -> None:
    from bot.support.secrets import mask

    click.echo(mask(msgspec.json.encode(value).decode()).encode())
