"""`new`, `reply` and the commands of a thread, given from the command line."""

import sys
import time

import click

from bot.app import acts, hardening, queries
from bot.app.errors import Mistake
from bot.app.settings import load
from bot.cli import session
from bot.cli.common import config_path, opened_store, say, synchronous
from bot.cli.printing import plain
from bot.model import addresses
from bot.model.cards import LOCAL, Person, message
from bot.model.links import Allow
from bot.model.schedule import Maintenance

words_argument = click.argument("words", nargs=-1)
id_argument = click.argument("id")


@click.command()
@click.argument("words", nargs=-1, required=True)
@click.option("--repo", default="", help="The repository to change. Default: the conversation chooses.")
@click.option(
    "--follow", is_flag=True, help="Stay until the draft is open, even when `serve` runs and this is no terminal."
)
@synchronous
async def new(words: tuple[str, ...], repo: str, follow: bool) -> None:
    """Open a requirement, and talk it through to a draft here.

    With no `serve` running, this runs the loop itself. You are requester and approver.

    \b
    Example:
      reqbot new "Add an export button to the statements page"
    """
    hardening.refuse_agents()
    settings = load(config_path())
    card = acts.new_card(settings, acts.operator(), " ".join(words), repo, time.time())
    async with session.opened(settings, may_serve=True) as here:
        await here.send(card)
        if not here.is_served:
            return
        id = await here.id_of(card.card)
        say(id, bold=True)
        if here.submit or follow or sys.stdin.isatty():
            r = await here.follow(id, session.typed)
            await here.drain(r)
            session.say_how_to_go_on(settings, r)


@click.command(context_settings={"ignore_unknown_options": True})
@id_argument
@click.argument("words", nargs=-1, required=True)
def reply(id: str, words: tuple[str, ...]) -> None:
    """Reply on requirement ID, as you would in its thread.

    \b
    Examples:
      reqbot reply R12 好的
      reqbot reply R12 "Export to Excel, not CSV"
    """
    _reply(id=id, text=" ".join(words))


def _thread_command(name: str, help: str) -> click.Command:
    @click.command(name, help=help)
    @id_argument
    @words_argument
    def command(id: str, words: tuple[str, ...]) -> None:
        if id.lower() == "all" and name in ("pause", "resume"):
            _maintain(on=name == "pause")
        else:
            _reply(id=id, text=" ".join([f"!{name}", *words]))

    return command


pause = _thread_command("pause", "Pause requirement ID; WORDS open an urgent one. `all` holds every new step.")
resume = _thread_command("resume", "Go on with requirement ID. `all` releases every step.")
note = _thread_command("note", "Add WORDS to the running work order of requirement ID, without stopping it.")
renew = _thread_command("renew", "Send the blocked, failed or partial work order of requirement ID on, with WORDS.")
done = _thread_command("done", "Close a work order of requirement ID from its evidence: done R12 T0007 [STATUS].")
retry = _thread_command("retry", "Try the stopped step of requirement ID again.")
cancel = _thread_command("cancel", "Give requirement ID up. Work that was never pushed is kept.")
accept = _thread_command("accept", "Accept the finished work of requirement ID.")
handover = _thread_command("handover", "Pass what waits on requirement ID to a name from [people].")


@click.command()
@click.argument("service")
@click.argument("account")
@synchronous
async def allow(service: str, account: str) -> None:
    """Let a colleague in, by their account: allow slack U0123ABCD."""
    hardening.refuse_agents()
    settings = load(config_path())
    if service not in settings.sections and not any(service in accounts for accounts in settings.people.values()):
        raise Mistake(f"{service} is not a service in use; write for example: reqbot allow slack U0123ABCD")
    person = Person(service, account, account)
    async with session.opened(settings, may_serve=False) as here:
        await here.send(Allow(), addresses.person(person.key))
    say(plain(settings, message("command.allowed", who=[person], refused=[])))


@synchronous
async def _reply(id: str, text: str) -> None:
    hardening.refuse_agents()
    settings = load(config_path())
    async with opened_store() as store:
        r = await queries.requirement(store, id)
    said = acts.reply(r, acts.operator(), text, r.ask.serial if r.ask else 0, time.time())
    async with session.opened(settings, may_serve=r.card.service == LOCAL) as here:
        here.shown = r.lines
        await here.send(said)
        if here.submit:
            r = await here.follow(r.id, session.typed)
            await here.drain(r)
            session.say_how_to_go_on(settings, r)
        elif here.is_served:
            await here.print_answer(r.id)


@synchronous
async def _maintain(on: bool) -> None:
    hardening.refuse_agents()
    settings = load(config_path())
    async with session.opened(settings, may_serve=False) as here:
        await here.send(Maintenance(on=on, by=acts.operator()))
    say(plain(settings, message("queue.maintenance", on=on)))
