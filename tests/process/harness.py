"""The real `reqbot serve` in a process of its own, with a fake Slack and GitLab, real git and a scripted agent.

    async with World(tmp_path) as world:            # World(tmp_path, "redis", max_running=1): any top-level setting
        bot = await world.machine().start()         # bot.settings is the TOML, written at each start
        card = world.card("加个导出")
        await world.confirm(card)                   # waits for the ask, and replies 好的
        draft = await world.draft_on(card)
        await bot.kill()
        assert (await bot.row("R1"))["phase"] == "acceptance"

mei asks, lin approves and is on call, C1 is the repository's channel and C9 takes alerts. The bot writes zh-CN.
Unscripted, the agent gives a quick summary that repeats each word like WISH7, commits one file in `build` and `fix`,
and approves in reviews.
Everything is asynchronous, since the fakes run in the test's own event loop. A failing test prints the bots' logs.
"""

import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import AsyncExitStack, suppress
from itertools import count
from pathlib import Path

import tomlkit

from tests.fakes import gitlab, slack
from tests.fakes.redis_server import RedisServer
from tests.fakes.repos import Repository

ROOT = Path(__file__).parents[2]
REQBOT = [str(Path(sys.executable).with_name("reqbot"))]
SECRETS = slack.SECRETS | {"GITLAB_TOKEN": gitlab.TOKEN}
PATIENCE = 60


async def until(condition, timeout=PATIENCE, every=0.02):
    """The condition's first true value. It may be asynchronous."""
    async with asyncio.timeout(timeout):
        while True:
            value = condition()
            if value := await value if asyncio.iscoroutine(value) else value:
                return value
            await asyncio.sleep(every)


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


class Agent:
    def __init__(self, folder):
        self.folder, self._numbers = folder, count()
        (folder / "script").mkdir(parents=True)
        (folder / "turns.jsonl").touch()
        self.command = [sys.executable, "-IS", str(Path(__file__).with_name("agent.py")), str(folder)]

    def will(self, step, result=None, *, always=False, **plan):
        """Script the step's next unscripted turn: its `result`, the `files` to commit, or an `error` to exit with."""
        name = f"{step}.always" if always else f"{step}.{next(self._numbers):04}.json"
        (self.folder / "script" / name).write_text(json.dumps({"result": result} | plan))

    def hold(self, step):
        """Turns of this step start, and then wait."""
        (self.folder / f"hold-{step}").touch()

    def release(self, step):
        (self.folder / f"hold-{step}").unlink()

    def turns(self, step=None, requirement=None):
        """Those that have started, each with `step`, `requirement`, `pid`, `at`, `alone`, `cwd`, `prompt` and `env`."""
        turns = map(json.loads, (self.folder / "turns.jsonl").read_bytes().split(b"\n")[:-1])
        return [each for each in turns if step in (None, each["step"]) and requirement in (None, each["requirement"])]

    def end_all(self):
        for held in self.folder.glob("hold-*"):
            for turn in self.turns(held.name.removeprefix("hold-")):
                arguments = subprocess.run(["ps", "-ww", "-o", "args=", "-p", str(turn["pid"])], capture_output=True)
                if bytes(self.folder) in arguments.stdout:
                    with suppress(ProcessLookupError):
                        os.kill(turn["pid"], signal.SIGKILL)
            held.unlink()


class Machine:
    def __init__(self, folder, settings):
        self.folder, self.settings, self.process = folder, settings, None
        self.config, self.data_dir, self._log = folder / "reqbot.toml", Path(settings["data_dir"]), folder / "serve.log"
        (folder / "home").mkdir(parents=True)
        self._log.touch()
        self.command = self.program = REQBOT
        """For `serve`, and for the other commands."""
        self.env = SECRETS | {
            "HOME": str(folder / "home"),
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), "/usr/local/bin", os.defpath]),
            "LANG": "C.UTF-8",
            "REQBOT_CONFIG": str(self.config),
        }
        self.save()

    def save(self):
        """Write `settings`, which a running bot then takes up."""
        self.config.write_text(tomlkit.dumps(self.settings))

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    @property
    def is_running(self):
        return self.process is not None and self.process.poll() is None

    def launch(self):
        """Start it without waiting."""
        assert not self.is_running
        self.save()
        with self._log.open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.process = subprocess.Popen([*self.command, "serve"], env=self.env, cwd=self.folder, **streams)

    async def start(self, timeout=PATIENCE):
        """Returns once it serves. Slack may connect a moment later, and then catches up."""
        before = len(self.log)
        self.launch()
        await until(lambda: " serving  " in self.log[before:] or not self.is_running, timeout)
        assert self.is_running, self.log[before:]
        return self

    async def kill(self, how=signal.SIGKILL):
        """Returns its exit status."""
        self.process.send_signal(how)
        await until(lambda: not self.is_running)
        return self.process.returncode

    async def stop(self):
        return await self.kill(signal.SIGTERM)

    async def restart(self):
        await self.kill()
        return await self.start()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    async def cli(self, *arguments, stdin="", check=True):
        """Another reqbot command with this machine's settings, as a CompletedProcess."""
        given = {"env": self.env, "cwd": self.folder, "input": stdin, "timeout": PATIENCE}
        done = await asyncio.to_thread(
            subprocess.run, [*self.program, *arguments], capture_output=True, text=True, **given
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    async def rows(self):
        return json.loads((await self.cli("list", "--json")).stdout)

    async def row(self, id):
        return next((row for row in await self.rows() if row["id"] == id), None)


class World:
    def __init__(self, folder, store="sqlite", **settings):
        self.folder, self._store, self._settings, self.machines = Path(folder), store, settings, []

    async def __aenter__(self):
        async with AsyncExitStack() as stack:
            self.slack = await stack.enter_async_context(slack.FakeSlack())
            self.gitlab = await stack.enter_async_context(gitlab.FakeGitLab())
            self.redis = stack.enter_context(RedisServer(self.folder / "redis")) if self._store == "redis" else None
            self.repo = Repository(self.folder / "repos", files={"README.md": "A shop.\n"})
            self.gitlab.origin = self.repo.origin
            self.agent = Agent(self.folder / "agent")
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *failure):
        for machine in self.machines:
            if machine.is_running:
                machine.process.kill()
                machine.process.wait()
            if failure[0]:
                print(f"--- {machine.folder.name}\n{machine.log[-6000:]}")
        if failure[0]:
            for message in (each for channel in self.slack.history.values() for each in channel[-40:]):
                print(message["channel"], message.get("thread_ts"), message["user"], repr(slack.shown(message)[:200]))
        self.agent.end_all()
        await self._stack.__aexit__(*failure)

    def machine(self, name="box", **settings):
        """One that is not started yet. A setting given as None is left out."""
        folder = self.folder / name
        usual = {
            "machine": name,
            "data_dir": str(folder / "data"),
            "store": self.redis.url if self.redis else "sqlite",
            "approvers": ["lin"],
            "web": {"listen": "127.0.0.1:0"},
            "slack": {"api_url": self.slack.api_url},
            "gitlab": {"url": self.gitlab.url, "poll": "1s"},
            "repos": [self.repo.settings(gitlab_project=gitlab.PROJECT, slack_channels=["C1"])],
            "agents": {"builder": {"runtime": "command", "command": self.agent.command}},
            "health": {"min_free_mb": 1},
            "alerts": {"slack_channel": "C9", "on_call": ["lin"]},
            "people": {"mei": {"slack": "UMEI", "gitlab": "mei"}, "lin": {"slack": "ULIN", "gitlab": "lin"}},
        }
        given = usual | self._settings | settings
        self.machines.append(Machine(folder, {key: value for key, value in given.items() if value is not None}))
        return self.machines[-1]

    # Slack

    def card(self, text="加个导出", user="UMEI"):
        return self.slack.say("C1", user, f"<@{slack.BOT}> {text}")

    def reply(self, card, text, user="UMEI"):
        return self.slack.reply(card, user, text)

    def posts(self, where):
        """The words of the bot's posts, on a card or in a channel."""
        return [slack.shown(post) for post in self.slack.bot_posts(where)]

    async def said(self, where, words):
        return await until(lambda: next((post for post in self.posts(where) if words in post), None))

    async def ask_on(self, card, words="", timeout=PATIENCE):
        """The newest post that has a button and these words."""

        def asks():
            return [post for post in self.slack.bot_posts(card) if slack.buttons(post) and words in slack.shown(post)]

        return (await until(asks, timeout))[-1]

    async def confirm(self, card):
        await self.ask_on(card)
        return self.reply(card, "好的")

    async def draft_on(self, card, timeout=PATIENCE):
        """The merge request, once its link is on the card."""

        def linked():
            words = " ".join(self.posts(card)).replace(">", " ").replace("|", " ") + " "
            return next((each for each in self.gitlab.requests() if f"{each['web_url']} " in words), None)

        return await until(linked, timeout)
