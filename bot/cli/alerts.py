"""`reqbot alerts`."""

import click

from bot.app import acts, hardening, queries
from bot.app.errors import Mistake
from bot.app.settings import load
from bot.cli.common import config_path, json_option, opened_store, print_json, say, synchronous
from bot.cli.printing import plain
from bot.cli.session import open_session
from bot.model.alerts import Acknowledge, Silence, TestAlert
from bot.model.durations import parse_duration
from bot.rules.alerts import open_alerts
from bot.rules.alerts.commands import matching


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def alerts(ctx: click.Context, as_json: bool) -> None:
    """List the open alerts."""
    if not ctx.invoked_subcommand:
        _list(as_json)


@alerts.command()
@click.argument("which", default="")
def ack(which: str) -> None:
    """Acknowledge an alert by its id or subject, or all of them, so that it is not escalated."""
    _send(Acknowledge(by=acts.operator(), which=which), "Acknowledged.")


@alerts.command()
@click.argument("duration")
@click.argument("which", default="")
def silence(duration: str, which: str) -> None:
    """Silence an alert, or all of them, for a DURATION such as 2h."""
    try:
        seconds = parse_duration(duration)
    except ValueError:
        raise Mistake(f"{duration!r} is not a duration; write for example: reqbot alerts silence 2h") from None
    _send(Silence(by=acts.operator(), which=which, seconds=seconds), f"Silenced for {duration}.")


@alerts.command()
def test() -> None:
    """Send a test alert through every destination."""
    _send(TestAlert(by=acts.operator()), "A test alert is on its way to every destination.")


@synchronous
async def _list(as_json: bool) -> None:
    settings = load(config_path())
    async with opened_store() as store:
        problems = open_alerts(await queries.alerts(store))
    if as_json:
        print_json(problems)
    else:
        say("\n\n".join(plain(settings, each.message) for each in problems) or "No alert is open.")


@synchronous
async def _send(event: Acknowledge | Silence | TestAlert, done: str) -> None:
    hardening.refuse_agents()
    async with open_session(load(config_path()), may_serve=False) as session:
        if not isinstance(event, TestAlert) and not matching(await queries.alerts(session.store), event.which):
            raise Mistake("no such alert is open; `reqbot alerts` lists them")
        if await session.send(event):
            say(done)
