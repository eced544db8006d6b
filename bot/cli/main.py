"""The `reqbot` command."""

import pkgutil

import click

COMMANDS = {"explain": "bot.cli.explain:explain", "orders": "bot.cli.orders:orders"}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return pkgutil.resolve_name(COMMANDS[name]) if name in COMMANDS else None


@click.group(cls=LazyGroup)
def main() -> None:
    """Take a requirement from a thread to a draft merge request."""
