"""The `reqbot` command. A subcommand's code is imported only when it runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import click

from bot.app.errors import Mistake
from bot.model import commands
from bot.model.spelling import nearest

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

SECTIONS = {
    "Start": {
        "demo": ("demo", "Watch the whole job, with no accounts."),
        "configure": ("configure", "Write the configuration; --auto asks nothing."),
        "doctor": ("doctor", "Check every configured part."),
        "serve": ("serve", "Run the bot."),
        "console": ("console", "Print a login link for the web console."),
    },
    "Talk, as in a thread": {
        "new": ("reply", "Open a requirement."),
        "reply": ("reply", "Reply on one."),
        **{
            name: ("show" if spec.read_only else "reply", spec.help)
            for name, spec in commands.COMMANDS.items()
            if spec.topic != "alerts" and name != "login"  # these are `reqbot alerts` and `reqbot console`
        },
    },
    "Look": {
        "list": ("listing", "List the requirements."),
        "show": ("show", "One requirement, with its journal."),
        "stats": ("show", "Interventions, recoveries, waits and usage."),
        "alerts": ("alerts", "List, acknowledge, silence or test alerts."),
        "orders": ("orders", "List a folder of work orders."),
        "explain": ("explain", "Show how a reply or an agent's error is read."),
    },
    "Script": {
        "api": ("api", "Models and settings, as one line of JSON."),
        "export": ("backup", "Back up the store."),
        "import": ("backup", "Fill an empty store from a backup."),
    },
}
COMMANDS = {name: entry for section in SECTIONS.values() for name, entry in section.items()}
EXAMPLES = """\b
Examples:
  reqbot demo
  reqbot configure --auto && reqbot doctor
  reqbot new "Add an export button to the statements page"
  reqbot reply R1 LGTM

\b
Completion (or zsh_source, fish_source):
  eval "$(_REQBOT_COMPLETE=bash_source reqbot)"
"""


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        if name in commands.COMMANDS and commands.COMMANDS[name].is_a_reply:
            from bot.cli.reply import thread_command

            return thread_command(commands.COMMANDS[name])
        attribute = f"{name}_" if name in ("list", "import", "help") else name
        command: click.Command = resolve_name(f"bot.cli.{COMMANDS[name][0]}:{attribute}")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name, summary) for name, (_, summary) in section.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        names = [CompletionItem(name, help=help) for name, (_, help) in COMMANDS.items() if name.startswith(incomplete)]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args and not ctx.resilient_parsing:
            args = ["--help"]
        with _mistakes_on_one_line():
            return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            near = nearest(args[0], COMMANDS)
            ctx.fail(f"No such command {args[0]!r}." + (f" Did you mean `{near}`?" if near else ""))
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _mistakes_on_one_line():
            return super().invoke(ctx)


@contextmanager
def _mistakes_on_one_line() -> Iterator[None]:
    try:
        yield
    except Mistake as mistake:
        raise click.ClickException(str(mistake)) from None
    except click.UsageError as misuse:
        if "\n\n" in misuse.format_message():
            raise  # a group that was given no subcommand shows its help
        is_late_config = isinstance(misuse, click.NoSuchOption) and misuse.option_name == "--config"
        command = misuse.ctx.command_path if misuse.ctx else "reqbot"
        cure = "Put it before the command." if is_late_config else f"See `{command} --help`."
        error = click.ClickException(f"{' '.join(misuse.format_message().split())} {cure}")
        error.exit_code = misuse.exit_code  # type: ignore[misc]
        raise error from None


@click.group(cls=LazyGroup, epilog=EXAMPLES, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The settings. Default: $REQBOT_CONFIG, or reqbot.toml in your configuration folder.",
)
@click.version_option(package_name="reqbot")
@click.pass_context
def main(ctx: click.Context, config: Path | None) -> None:
    """Take a requirement from a thread to a draft merge request."""
    ctx.obj = config
