import codecs
import re

import pytest

from bot.app.agents import set_agents
from bot.app.config_edit import Edit
from bot.app.errors import Mistake
from bot.app.settings import load
from bot.model.settings import Agent
from tests.app.desk import desk_fixture  # noqa: F401

CLAUDE = Agent(runtime="paseo", provider="claude")
BOTH = {"builder": CLAUDE, "reviewer": CLAUDE}


def test_comments_line_ends_the_mark_the_mode_and_a_link_all_stay(desk):
    lines = [
        "# 我们的设置",
        "[agents]",
        'builder = { runtime = "command", provider = "codex" } # why',
        "",
        "# Next",
        "[web]",
    ]
    real = desk.root / "dotfiles.toml"
    real.write_bytes(before := codecs.BOM_UTF8 + "\r\n".join([*lines, ""]).encode())
    real.chmod(0o640)
    desk.config.unlink()
    desk.config.symlink_to(real)
    backup = set_agents(desk.config, BOTH)
    value = '{ runtime = "paseo", provider = "claude" }'
    lines[2:3] = [f"builder = {value} # why", f"reviewer = {value}"]
    assert real.read_bytes() == codecs.BOM_UTF8 + "\r\n".join([*lines, ""]).encode()
    assert backup.read_bytes() == before and desk.config.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert set_agents(desk.config, {"reviewer": None}) != backup and backup.read_bytes() == before


@pytest.mark.parametrize(
    "text",
    [
        '[agents.builder]\nruntime = "command" # kept\ncommand = ["a"]\n[web]',
        'agents.builder.runtime = "command" # kept\nagents.builder.provider = "codex"\n[web]',
        'agents = { builder = { runtime = "command", provider = "codex" } } # kept',
        '[agents.builder]\nruntime = "command"\nprovider = "a"\n[web] # kept\n[agents.reviewer]\nruntime = "x"',
        "# kept",
    ],
)
def test_each_spelling_of_a_table_can_be_changed(desk, text):
    desk.config.write_text(text)
    set_agents(desk.config, BOTH)
    assert load(desk.config).agents.by_role == BOTH and "# kept" in desk.config.read_text()


def test_a_new_file_is_private_and_needs_no_backup(desk):
    path = desk.home / "new/reqbot.toml"
    assert set_agents(path, BOTH) is None
    assert load(path).agents.builder == CLAUDE and path.stat().st_mode & 0o777 == 0o600


def test_a_result_with_a_fault_is_not_written(desk):
    with pytest.raises(Mistake, match="did you mean paseo"):
        set_agents(desk.config, {"builder": Agent(runtime="pasoe", provider="claude")})
    assert "agents" not in desk.table


def test_someone_elses_change_meanwhile_is_not_overwritten(desk):
    edit = Edit(desk.config)
    edit.put(("language",), "en")
    desk.write("max_running = 9")
    with pytest.raises(Mistake, match="changed meanwhile"):
        edit.save()
    assert desk.table["max_running"] == 9


TABLES = """\
# The builder
[agents.builder] # first
runtime = "command"
provider = "claude"
# Pinned for its cost
model = "opus" # until June

# The reviewer
[agents.reviewer]
runtime = "command"
provider = "codex" # another vendor

# The console
[web]
"""


@pytest.mark.parametrize(
    "choice",
    [
        {"builder": Agent(runtime="paseo", provider="claude", mode="plan")},
        {"reviewer": Agent(runtime="paseo", provider="codex", model="small", mode="auto")},
        {"reviewer": None},
        {"fallback": CLAUDE},
    ],
)
def test_roles_as_tables_keep_every_comment_and_each_stays_above_its_table(desk, choice):
    desk.config.write_text(TABLES)
    set_agents(desk.config, choice)
    text = desk.config.read_text()
    assert {role: getattr(load(desk.config).agents, role) for role in choice} == choice
    assert re.findall("#.*", text) == re.findall("#.*", TABLES)
    assert "# The builder\n[agents.builder]" in text and "# The console\n[web]" in text
    assert "# The reviewer\n[agents.reviewer]" in text or choice == {"reviewer": None}
