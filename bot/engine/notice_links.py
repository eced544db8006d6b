"""Tells a notice's reader where to answer it, since a robot hears nothing and a direct message is not the card."""

from bot.engine.host import Bot
from bot.model.notice import Notice


async def with_link(bot: Bot, text: str, notice: Notice) -> str:
    """For a notifier. A notice about a card that has an address links to it already."""
    if notice.card_url or notice.details.get("recovered") or notice.details.get("test"):
        return text
    return f"{text}\n\n{await link_line(bot, notice.requirement, notice.type == 'alert')}".rstrip()


async def link_line(bot: Bot, requirement: str, is_alert: bool = False) -> str:
    """To the console; or, where that is off, the command that does the same."""
    link = await bot.console.link(requirement) if bot.console else ""
    return bot.text("robot.answer_at", link=link, id=requirement, is_alert=is_alert)
