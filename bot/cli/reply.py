"""`new`, `reply` and the commands of a thread, given from the command line."""

import asyncio
import time

import click

from bot.app import acts, hardening, queries
from bot.app.errors import Mistake
from bot.app.settings import load
from bot.cli.common import config_path, id_argument, opened_store, say, synchronous
from bot.cli.following import Follower, Keyboard
from bot.cli.printing import plain
from bot.cli.session import open_session
from bot.model import addresses
from bot.model.cards import LOCAL, Person, message
from bot.model.commands import COMMANDS, CommandSpec
from bot.model.links import Allow
from bot.model.schedule import Maintenance
from bot.model.settings import Settings
from bot.rules.global_commands import membership_message
from bot.text.commands import command_text, read_command

follow_option = click.option(
    "--follow", is_flag=True, help="Stay and read replies from standard input, even in a script while `serve` runs."
)
_TAKES_DASHES = {"ignore_unknown_options": True}


@click.command()
@click.argument("words", nargs=-1, required=True)
@click.option("--repo", default="", help="The repository to change. Default: the conversation chooses.")
@follow_option
@synchronous
async def new(words: tuple[str, ...], repo: str, follow: bool) -> None:
    """Open a requirement, and talk it through to a draft here.

    With no `serve` running, this runs the loop itself. You are requester and approver. Replies come from the
    terminal, or one a line from a pipe. Ctrl-C loses nothing: `reqbot reply ID` carries on.

    \b
    Examples:
      reqbot new "Add an export button to the statements page"
      reqbot new --repo shop "$(cat request.md)"
    """
    settings = _settings()
    card = acts.new_card(settings, acts.operator(), " ".join(words), repo, time.time())
    async with open_session(settings, may_serve=True) as session:
        if not await session.send(card):
            return
        follower = Follower(session, await queries.requirement(session.store, await session.id_of(card.card)))
        say(follower.r.id, bold=True)
        keyboard = Keyboard()
        if session.submit or follow or keyboard.is_terminal:
            follower.go_back_to_the_start()
            await _follow(follower, keyboard)
        else:
            follower.say_how_to_go_on()


@click.command(context_settings=_TAKES_DASHES)
@id_argument()
@click.argument("words", nargs=-1)
@follow_option
def reply(id: str, words: tuple[str, ...], follow: bool) -> None:
    """Reply on requirement ID, as you would in its thread. Without WORDS, carry on where it stands.

    \b
    Examples:
      reqbot reply R12 好的
      reqbot reply R12 "Export to Excel, not CSV"
      reqbot reply R12
    """
    _reply(id, " ".join(words) if words else None, Keyboard(), follow=follow or not words)


def thread_command(spec: CommandSpec) -> click.Command:
    name, words_usage, example = spec.name, spec.arguments, f"R12 {spec.example}".strip()
    usage = f"reqbot {name} ID {words_usage}".strip()
    for_all = " With `all` for ID, this holds or releases all new work." if name in ("pause", "resume") else ""
    help = f"{spec.help}{for_all}\n\n\b\nExample:\n  reqbot {name} {example}"

    @click.command(name, help=help, context_settings=_TAKES_DASHES)
    @id_argument()
    @click.argument("words", nargs=-1, metavar=words_usage or " ")
    def command(id: str, words: tuple[str, ...]) -> None:
        text = command_text(name, " ".join(words), f"R{id}" if id.isdigit() else id)
        # What a thread would not take for a command would reach the conversation as feedback.
        if not read_command(text) or (not words and words_usage[:1].isalpha()):
            raise Mistake(f"write `{usage}`, such as: reqbot {name} {example}")
        if id.lower() == "all" and name in ("pause", "resume"):
            _set_maintenance(on=name == "pause")
        else:
            _reply(id, text, keyboard=None, follow=False)

    return command


def _membership_command(name: str, allowed: bool) -> click.Command:
    example = f"reqbot {name} slack U0123ABCD"

    @click.command(name, help=f"{COMMANDS[name].help} Name their ACCOUNT in a SERVICE.\n\n\b\nExample:\n  {example}")
    @click.argument("service")
    @click.argument("account")
    @synchronous
    async def command(service: str, account: str) -> None:
        settings, person = _settings(), Person(service, account, account)
        if service not in settings.sections and not any(service in accounts for accounts in settings.people.values()):
            raise Mistake(f"{service} is not a service in use; write for example: {example}")
        async with open_session(settings, may_serve=False) as session:
            if await session.send(Allow(allowed=allowed), addresses.person(person.key)):
                say(plain(settings, membership_message(settings, [person], allowed)))

    return command


allow, disallow = _membership_command("allow", True), _membership_command("disallow", False)


@synchronous
async def _reply(id: str, text: str | None, keyboard: Keyboard | None, follow: bool) -> None:
    settings = _settings()
    async with opened_store() as store:
        # Before any loop starts: a yes must not answer an ask that the loop has yet to post.
        r = await queries.requirement(store, id)
    async with open_session(settings, may_serve=r.card.service == LOCAL) as session:
        follower = Follower(session, r)
        if text is None:
            await follower.go_back_to_the_ask()
        elif not await follower.reply(text):
            return
        await follower.print_answer()
        if follower.refused:
            await _finish(follower)
        elif session.submit or follow or (keyboard and keyboard.is_terminal):
            await _follow(follower, keyboard)


async def _follow(follower: Follower, keyboard: Keyboard | None) -> None:
    try:
        await follower.follow(keyboard)
    except asyncio.CancelledError:
        say(err=True)
        follower.say_how_to_go_on()
        raise
    await _finish(follower)


async def _finish(follower: Follower) -> None:
    await follower.session.drain()
    follower.say_how_to_go_on()
    r = follower.r
    if follower.refused or (r.ask and r.ask.kind in ("stop", "budget") and not r.work.pause):
        raise click.exceptions.Exit(1)


@synchronous
async def _set_maintenance(on: bool) -> None:
    settings = _settings()
    async with open_session(settings, may_serve=False) as session:
        if await session.send(Maintenance(on=on, by=acts.operator())):
            say(plain(settings, message("queue.maintenance", on=on)))


def _settings() -> Settings:
    hardening.refuse_agents()
    return load(config_path())
