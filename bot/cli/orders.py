"""`reqbot orders`: the work orders in any Control Tower folder."""

import json
from collections.abc import Iterator
from pathlib import Path

import click

from bot.text.orders.document import OrderFormatError
from bot.text.orders.folder import load, order_paths
from bot.text.orders.quoting import one_line
from bot.text.orders.reading import OrderReading, read_order


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON list.")
def orders(folder: Path, as_json: bool) -> None:
    """List the work orders in DIR and in its archive.

    DIR is a Control Tower folder, or a project that has `_ct-workorders`.
    """
    if not folder.is_dir():
        raise click.ClickException(f"{folder} is not a folder; name the one that holds the work orders")
    try:
        rows = [_row(file, order) for file, order in _read_all(folder)]
    except OSError as error:
        raise click.ClickException(f"{error.filename}: {error.strerror}; check the folder's permissions") from None
    if as_json:
        click.echo(json.dumps(rows))
    elif rows:
        _print_table(rows)
    else:
        click.echo(f"No work orders in {folder}; their names look like T0001-some-task.md")


def _read_all(folder: Path) -> Iterator[tuple[Path, OrderReading]]:
    for path in [*order_paths(folder), *order_paths(folder / "_ct-workorders")]:
        file = path.relative_to(folder)
        try:
            order = read_order(load(path), path.name)
        except (OSError, OrderFormatError) as error:
            _warn(file, f"cannot be read: {error.strerror if isinstance(error, OSError) else error}")
            continue
        if order.status == "UNKNOWN":
            _warn(file, "has no status; add a line such as `- **狀態**：PENDING` under `## 元資料`")
        if order.mirrored_status:
            _warn(file, f"says {order.mirrored_status} in its body; the frontmatter's {order.status} counts")
        yield file, order


def _warn(file: Path, what: str) -> None:
    click.echo(one_line(f"{file} {what}"), err=True)


def _row(file: Path, order: OrderReading) -> dict[str, str | int]:
    return {
        "file": str(file),
        "id": order.id,
        "status": order.status,
        "renew_count": order.renew_count,
        "report": "filled" if order.report else "empty",
        "title": order.title,
    }


def _print_table(rows: list[dict[str, str | int]]) -> None:
    columns = {"id": "ID", "status": "STATUS", "renew_count": "RENEWS", "report": "REPORT", "title": "TITLE"}
    table = [list(columns.values()), *([one_line(str(row[key])) for key in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        click.echo("  ".join(map(str.ljust, cells, widths)).rstrip())
