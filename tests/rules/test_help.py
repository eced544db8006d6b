"""What the table of commands promises, in each language."""

import pytest

from bot.model.commands import COMMANDS
from bot.model.settings import Settings
from bot.rules.global_commands import help_message
from bot.support.rendering import render


@pytest.mark.parametrize("language", ["zh-CN", "zh-TW", "en"])
def test_help_names_every_command_and_spares_members_those_of_staff(language):
    settings = Settings(data_dir="data", language=language)
    for_staff, for_members = (render(settings, help_message(staff)) for staff in (True, False))
    assert [name for name in COMMANDS if f"`*{name}" not in for_staff] == ["help"]
    assert not [name for name, spec in COMMANDS.items() if spec.who in ("staff", "approvers") and name in for_members]
