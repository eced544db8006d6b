"""A command that was written elsewhere and names this requirement, such as `*pause R5` in a direct message."""

from bot.model.card_events import Said
from bot.model.links import RemoteCommand
from bot.rules import authority
from bot.rules.requirement.context import Context
from bot.rules.requirement.thread import replies, status
from bot.text.commands import command_text


def run(ctx: Context, event: RemoteCommand) -> None:
    r, settings = ctx.r, ctx.settings
    if event.name == "status":
        words = status.report(r, ctx.now) if _may_show(ctx, event) else ctx.words("remote.not_here")
    elif not (authority.commands(settings, r, event.by) or authority.is_reviewer(settings, r, event.by)):
        words = ctx.words("remote.not_yours", command=event.name)
    else:
        # `*accept` must not answer a delivery that was posted after it was written.
        saw = r.serial if r.ask and event.at is not None and r.ask.since < event.at else 0
        text, id = command_text(event.name, event.argument, r.id), ctx.change.random_token()
        said = Said(card=r.card, id=id, author=event.by, text=text, at=ctx.now, saw=saw, mentions=event.mentions)
        said.echo = True
        replies.handle(ctx, said)
        words = ctx.words("remote.passed_on", command=event.name, url=r.url)
    ctx.change.post(event.card, words)


def _may_show(ctx: Context, event: RemoteCommand) -> bool:
    """Only where all who read the answer could open the card."""
    r, settings, person = ctx.r, ctx.settings, event.by
    if event.card.recipient:
        return authority.is_staff(settings, person) or settings.identity(person) in authority.involved(settings, r)
    return not r.confidential and (event.card.service, event.card.place) == (r.card.service, r.card.place)
