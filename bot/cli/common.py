"""What the commands share."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec

from bot.app import config_file, queries, stores
from bot.app.errors import Mistake
from bot.ports.errors import Refused
from bot.ports.store import Store, StoreError

F = TypeVar("F", bound=Callable[..., Any])
INTERRUPTED = 130
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_CONTROL = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)])


def config_path() -> Path:
    return config_file.locate(click.get_current_context().find_root().obj)


def synchronous(command: Callable[..., Coroutine[Any, Any, None]]) -> Callable[..., None]:
    """Lets click call an async command, and turns the errors that its user can fix into a Mistake."""

    @wraps(command)
    def run(*arguments: Any, **options: Any) -> None:
        try:
            asyncio.run(command(*arguments, **options))
        except KeyboardInterrupt:
            raise click.exceptions.Exit(INTERRUPTED) from None
        except Exception as error:
            # A command that runs the loop does so in task groups, which wrap whatever is raised.
            while isinstance(error, ExceptionGroup) and len(error.exceptions) == 1:
                error = error.exceptions[0]
            if isinstance(error, StoreError | Refused):
                raise Mistake(str(error)) from None
            raise error from error.__cause__

    return run


def id_argument(required: bool = True) -> Callable[[F], F]:
    return click.argument("id", required=required, shell_complete=_complete_id)


def _complete_id(ctx: click.Context, _: click.Parameter, typed: str) -> list[str]:
    async def newest() -> list[str]:
        async with opened_store(config_file.locate(ctx.find_root().params.get("config"))) as store:
            return [each.id for each in await queries.overviews(store, limit=200, newest=True)]

    try:
        return [id for id in asyncio.run(newest()) if id.startswith(typed.upper())]
    except (Mistake, StoreError):
        return []


@asynccontextmanager
async def opened_store(path: Path | None = None) -> AsyncIterator[Store]:
    store = await stores.open_store(path or config_path())
    try:
        yield store
    finally:
        await store.close()


def say(text: str = "", *, err: bool = False, **style: Any) -> None:
    """Outside text stays text here too: it cannot drive the terminal."""
    click.secho(text.translate(_CONTROL).encode(errors="replace").decode(), err=err, **style)


def print_json(value: Any) -> None:
    from bot.support.secrets import mask_json

    click.echo(mask_json(msgspec.json.encode(value).decode()).encode())
