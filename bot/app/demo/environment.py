"""Everything that the demo needs, in a temporary folder that leaves nothing behind."""

import json
import os
import re
import shutil
import sys
import tempfile
import tomllib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import platformdirs
import tomlkit

from bot.app import plugins, queries
from bot.app.errors import Mistake
from bot.app.serving import assembled, serving
from bot.app.settings import load
from bot.engine.host import Bot
from bot.model.cards import message
from bot.model.checkouts import Checkout
from bot.model.settings import Settings
from bot.support import programs
from bot.support.rendering import render

_SAMPLE = Path(str(files("templates") / "demo"))
_KEPT_VARIABLES = ("LANG", "LC_", "TZ", "TERM", "PYTHON", "LD_LIBRARY_PATH", "DYLD_", "DEVELOPER_DIR", "REQBOT_DEBUG")
_GIT_SECONDS = 30


@dataclass(frozen=True, slots=True)
class DemoEnvironment:
    folder: Path
    bot: Bot
    has_browser: bool

    def draft(self, requirement: str) -> str:
        return (self.folder / "drafts" / f"{requirement}.md").read_text("utf-8")

    async def diff(self, checkout: Checkout) -> str:
        """As the remote has it."""
        return await _git(self.folder / "origin.git", "diff", "--stat", "-p", f"{checkout.target}...{checkout.branch}")

    def set_fault(self, fault: str) -> None:
        """What the health check finds from now on; empty for nothing."""
        if fault:
            (self.folder / "fault.new").write_text(fault)
            (self.folder / "fault.new").replace(self.folder / "fault")
        else:
            (self.folder / "fault").unlink()

    def alerts(self) -> list[str]:
        """All that the alert channel has received."""
        return [json.loads(line)["text"] for line in (self.folder / "alerts").read_bytes().split(b"\n")[:-1]]


@asynccontextmanager
async def demo_environment(language: str, *, console: bool, seconds_a_step: float) -> AsyncIterator[DemoEnvironment]:
    """It takes over this process's environment, so that nothing that it starts can find the user's home."""
    if not (git := shutil.which("git")):
        raise Mistake("the demo needs git, which is not on PATH; install it")
    with tempfile.TemporaryDirectory(prefix="reqbot-demo-") as name:
        folder = Path(name).resolve()
        for each in ("home", "bin", "drafts", "agent"):
            (folder / each).mkdir()
        (folder / "alerts").touch()
        (folder / "bin/git").symlink_to(Path(git).absolute())
        for browser in (file for each in os.get_exec_path() for file in Path(each).glob("*chrom*")):
            with suppress(FileExistsError):
                (folder / "bin" / browser.name).symlink_to(browser.absolute())
        _isolate_environment(folder)
        (folder / "shop").mkdir()
        (folder / "reqbot.toml").write_text(tomlkit.dumps(_settings(folder, language)), "utf-8")
        settings = load(folder / "reqbot.toml")
        await _make_shop(folder, settings)
        try:
            async with serving(settings, leave_out=() if console else ("web",)) as bot:
                has_browser = bool(bot.browser and bot.browser.worker_tools("", [], folder).can_draw)
                script = _script(settings) | {"seconds_a_step": seconds_a_step, "has_browser": has_browser}
                (folder / "agent/script").write_text(json.dumps(script))
                yield DemoEnvironment(folder, bot, has_browser)
        finally:
            await _stop_agents(settings)


def _isolate_environment(folder: Path) -> None:
    kept = {name: value for name, value in os.environ.items() if name.startswith(_KEPT_VARIABLES)}
    browsers = os.environ.get("PLAYWRIGHT_BROWSERS_PATH") or str(platformdirs.user_cache_path() / "ms-playwright")
    os.environ.clear()
    own = {"HOME": str(folder / "home"), "TMPDIR": str(folder), "PATH": f"{folder / 'bin'}:{os.defpath}"}
    os.environ.update(kept | own | {"GIT_CONFIG_NOSYSTEM": "1", "PLAYWRIGHT_BROWSERS_PATH": browsers})
    tempfile.tempdir = str(folder)


def _sample(settings: Settings, file: Path) -> str:
    """A file of the sample, with the shop's own words in the demo's language."""
    return re.sub(r"〔(\w+)〕", lambda name: render(settings, message(f"demo.shop.{name[1]}")), file.read_text("utf-8"))


async def _make_shop(folder: Path, settings: Settings) -> None:
    shop = folder / "shop"
    for file in filter(Path.is_file, (_SAMPLE / "shop").iterdir()):
        (shop / file.name).write_text(_sample(settings, file), "utf-8")
    await _git(shop, "init")
    await _git(shop, "symbolic-ref", "HEAD", "refs/heads/main")
    await _git(shop, "add", "--all")
    await _git(shop, "-c", "user.name=shop", "-c", "user.email=shop@example.com", "commit", "-m", "Show the statement")
    await _git(folder, "clone", "--bare", "shop", "origin.git")
    await _git(shop, "remote", "add", "origin", str(folder / "origin.git"))


def _settings(folder: Path, language: str) -> dict[str, Any]:
    python, sh = [sys.executable, "-S", "-B"], ["sh", "-c"]
    forge = ["sh", "../forge.sh", "../drafts", "{card}"]
    shutil.copyfile(_SAMPLE / "forge.sh", folder / "forge.sh")
    agent = [*python, "-P", str(Path(__file__).with_name("agent.py")), str(folder / "agent/script")]
    shop = {
        "name": "shop",
        "path": "shop",
        "check": [*python, "-m", "unittest"],
        "app": {"command": [*python, "app.py", "{port}"]},
        "merge_request": {"create": [*forge, "{title}", "{description_file}"], "find": forge},
    }
    check = {"name": "shop-db", "command": [*sh, '! { test -e "$0" && cat "$0" 2>/dev/null; }', str(folder / "fault")]}
    return {
        "language": language,
        "data_dir": "data",
        "machine": "demo",
        "sandbox": False,
        "max_running": 5,  # the colleague's cards must not keep the user's waiting
        "repos": [shop],
        "agents": {"builder": {"runtime": "command", "command": agent}},
        "health": {"every": "200ms", "checks": [check], "min_free_mb": 0},
        "notifiers": [{"name": "on-call", "kind": "command", "command": [*sh, 'cat >>"$0"', str(folder / "alerts")]}],
        "web": {"listen": "127.0.0.1:0"},
    }


def _script(settings: Settings) -> dict[str, Any]:
    def text(key: str) -> str:
        return render(settings, message(f"demo.{key}"))

    def story(name: str, **result: Any) -> dict[str, Any]:
        return {"changes": [name] if name in changes else [], "result": result}

    changes = tomllib.loads(_sample(settings, _SAMPLE / "changes.toml"))
    question = {"text": text("coupons.question"), "recommended": text("coupons.recommended")}
    stories = {
        "export": story(
            "export", slug="statement-export", summary=text("export.summary"), profile="standard", ui_change=True
        ),
        "typo": story("typo", summary=text("typo.summary"), profile="quick"),
        "coupons": story("coupons", summary=text("coupons.summary"), profile="quick", business_questions=[question]),
        "history": story("history", reply=text("history.reply")),
    }
    return {
        "stories": {text(f"{name}.card"): each for name, each in stories.items()},
        "changes": changes,
        **json.loads(_sample(settings, _SAMPLE / "browser.json")),
        "built": {name: text(f"{name}.built") for name in changes},
        **{key: text(f"agent.{key}") for key in ("plan", "reviewed", "only_copied", "cannot_answer", "left")},
    }


async def _stop_agents(settings: Settings) -> None:
    """Workers are made to outlive the bot, and these must not."""
    async with assembled(settings, [plugins.manifests()["command"]]) as bot:
        for each in await queries.overviews(bot.store):
            r = await queries.requirement(bot.store, each.id)
            for turn in (step.turn for step in (r.conversation.step, r.work.step) if step and step.turn):
                await bot.runtime("command").stop(turn.ref)


async def _git(folder: Path, *arguments: str) -> str:
    finished = await programs.run(["git", *arguments], cwd=folder, deadline=_GIT_SECONDS)
    if not finished.ok:
        raise Mistake(f"git does not work in {folder}: {finished.output}")
    return finished.text
