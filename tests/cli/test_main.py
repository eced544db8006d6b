import re
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from bot.cli.main import COMMANDS, main
from bot.model import commands

DOCS = (Path(__file__).parents[2] / "docs/commands.md").read_text("utf-8")


def run(*arguments, env=None):
    return CliRunner().invoke(main, arguments, prog_name="reqbot", env=env)


def test_the_manual_lists_exactly_the_commands_that_exist():
    rows = "\n".join(line.split(" | ")[0] for line in DOCS.splitlines() if line.startswith("| `"))
    assert set(re.findall(r"`\*(\w+)", rows)) == set(commands.COMMANDS)
    assert set(re.findall(r"`reqbot (\w+)", rows)) == set(COMMANDS)
    for name, usage in re.findall(r"`reqbot (\w+)([^`]*)`", rows):
        command = main.get_command(click.Context(main), name)
        assert set(re.findall(r"--[\w-]+", usage)) <= {flag for each in command.params for flag in each.opts}


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_explains_itself_without_settings(name):
    done = run(name, "--help")
    assert done.exit_code == 0 and done.output.startswith(f"Usage: reqbot {name} ")


def test_with_no_arguments_it_shows_the_help():
    done = run()
    assert done.exit_code == 0 and "Examples:" in done.output


@pytest.mark.parametrize(
    ("arguments", "status", "cure"),
    [
        (["lst"], 2, "Did you mean `list`?"),
        (["--jsn"], 2, "See `reqbot --help`."),
        (["show"], 2, "See `reqbot show --help`."),
        (["demo", "--language", "fr"], 2, "See `reqbot demo --help`."),
        (["list", "--config", "x.toml"], 2, "Put it before the command."),
        (["list"], 1, "reqbot configure --auto"),
        (["new", "Export"], 1, "reqbot configure --auto"),
    ],
)
def test_a_mistake_is_one_line_with_its_cure(arguments, status, cure):
    done = run(*arguments)
    [line] = done.stderr.splitlines()
    assert done.exit_code == status and cure in line


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("re", ["reply", "resume", "retry", "renew"]), ("--c", ["--config"]), ("demo --a", ["--auto"]), ("show R", [])],
)
def test_the_shell_completes(typed, offered):
    env = {"_REQBOT_COMPLETE": "bash_complete", "COMP_WORDS": f"reqbot {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert run(env=env).output.split() == [f"plain,{each}" for each in offered]


@pytest.mark.parametrize("arguments", [["--help"], ["list"], ["explain", "reply", "好的"], ["explain", "error", "429"]])
def test_the_quick_commands_import_nothing_heavy(tmp_path, arguments):
    (tmp_path / "reqbot.toml").write_text('data_dir = "data"')
    program = "import sys; from bot.cli.main import main; main(standalone_mode=False); print(*sys.modules)"
    command = [sys.executable, "-P", "-c", program, "--config", tmp_path / "reqbot.toml", *arguments]
    imported = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert not imported & {"pydantic", "jinja2", "aiohttp", "structlog", "redis", "gitlab", "slack_sdk"}
