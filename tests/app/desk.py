"""A lead's machine: a home and a PATH of its own, and a Paseo address at which nothing listens."""

import asyncio
import json
import os
import shutil
import socket
import tomllib

import pytest
from click.testing import CliRunner

from bot.cli import api, configure, doctor
from bot.cli.main import main
from bot.support import secrets
from tests.fakes import agent_clis

_TOOLS = ("git", "sh", "env", "bwrap", "redis-server", "true", "false", "test", "cat")


class Desk:
    def __init__(self, root, paseo_url):
        self.root, self.home, self.bin, self.paseo_url = root, root / "home", root / "bin", paseo_url
        self.config = root / "设置 files" / "reqbot.toml"
        self.data = self.home / ".local/share/reqbot"
        for folder in (self.home, self.bin, self.config.parent):
            folder.mkdir()
        for tool in filter(None, map(shutil.which, _TOOLS)):
            (self.bin / tool.rpartition("/")[2]).symlink_to(tool)
        self.write()

    def write(self, text="", paseo_url=""):
        self.config.write_text(f'{text}\n[paseo]\nurl = "{paseo_url or self.paseo_url}"\n')

    def log_in(self, *names):
        agent_clis.install(self.bin, names)
        agent_clis.log_in(self.home, names)

    @property
    def table(self):
        return tomllib.loads(self.config.read_text("utf-8-sig"))

    async def run(self, *arguments, input=None):
        """In a thread, so that the fakes in the test's loop can answer."""
        line = ["--config", str(self.config), *arguments]
        return await asyncio.to_thread(CliRunner().invoke, main, line, input=input, catch_exceptions=False)

    async def api(self, *arguments, input=None):
        result = await self.run("api", *arguments, input=input)
        [line] = result.output.splitlines()
        answer = json.loads(line)
        assert answer.pop("schema") == 1 and list(answer) == ["error" if result.exit_code else "data"]
        return answer


@pytest.fixture(name="desk")
def desk_fixture(tmp_path, monkeypatch):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        desk = Desk(tmp_path, f"ws://127.0.0.1:{reserved.getsockname()[1]}/ws")
        for name in list(os.environ):
            monkeypatch.delenv(name)
        for name, value in {"HOME": desk.home, "PATH": desk.bin, "LANG": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": 1}.items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.chdir(desk.home)
        # These would change the test's own process for good.
        monkeypatch.setattr(secrets, "_values", {})
        monkeypatch.setattr(secrets, "_masked", [])
        monkeypatch.setattr("bot.app.hardening.make_undumpable", lambda: None)
        for command in (api, configure, doctor):
            monkeypatch.setattr(command, "start_logging", lambda level: None)
        yield desk
