"""The former names of global_commands."""

from bot.model.settings import Settings
from bot.rules import global_commands
from bot.text.replies import Reading, read_reply

hear_top_level, hear_direct = global_commands.handle_top_level, global_commands.handle_direct_message
obey_anywhere, allow, named = global_commands.run, global_commands.run, global_commands.named_people


def read(settings: Settings, text: str) -> Reading:
    return read_reply(text, settings.words)
