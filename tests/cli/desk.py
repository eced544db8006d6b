"""A machine with one repository, one scripted agent and no chat. Files in its folder steer the agent."""

import json
import sys
import time
from contextlib import contextmanager

import tomlkit
from click.testing import CliRunner

from bot.cli.main import main
from tests.cli.terminal import PATIENCE, run, terminal
from tests.fakes.repos import Repository

AGENT = """
import json, os, pathlib, subprocess, sys, time
desk, step, prompt = pathlib.Path(sys.argv[1]), os.environ["REQBOT_STEP"], sys.stdin.read()
new = prompt.rpartition("\\n# New")[2].partition("\\n# Your result")[0]
result = {"status": "done", "summary": "built", "verdict": "approve", "addenda_read": 9}
if step == "clarify" and "FAULT" in new:
    result = {"instruction": "mend it"}
elif step == "clarify" and "ANSWER" in new:
    result = {"instruction": "use CSV"}
elif step == "clarify" and "PARTS" in new:
    part = {"title": "Part", "summary": "A part", "profile": "quick", "ui_change": False}
    result = {"summary": "Export", "parts": [part, part | {"title": "Next", "after": [1]}]}
elif step == "clarify":
    result = {"summary": "Export in blue" if "blue" in new else "Export", "profile": "quick"}
elif step in ("build", "fix"):
    with open(os.environ["REQBOT_ORDER"], "a", encoding="utf-8") as order:
        order.write("\\n- [x] HALF-DONE\\n")
    (desk / "building").touch()
    while (desk / "slow").exists():
        time.sleep(0.02)
    if (desk / "broken").exists():
        sys.exit("the compiler is on fire")
    if (desk / "unsure").exists():
        (desk / "unsure").unlink()
        result |= {"status": "blocked", "business_questions": [{"text": "Which format?", "recommended": "CSV"}]}
    else:
        pathlib.Path(step).write_text(str(time.time()))
        subprocess.run("git add -A && git commit -qm Work", shell=True, check=True)
pathlib.Path(os.environ["REQBOT_RESULT"]).write_text(json.dumps(result))
"""


class Desk:
    def __init__(self, folder):
        self.folder, self.repository = folder, Repository(folder)
        (folder / "agent.py").write_text(AGENT)
        check = ["sh", "-c", '! cat "$0" 2>/dev/null', str(folder / "outage")]
        agent = [sys.executable, "-S", str(folder / "agent.py"), str(folder)]
        settings = {
            "data_dir": "data",
            "sandbox": False,
            "web": {"listen": "127.0.0.1:0"},
            "repos": [{"name": "shop", "path": str(self.repository.settings()["path"])}],
            "agents": {"builder": {"runtime": "command", "command": agent}},
            "recovery": {"self_heal": False, "answer_questions_first": False},
            "health": {"every": "200ms", "checks": [{"name": "db", "command": check}], "min_free_mb": 0},
            "people": {"lin": {"slack": "U1"}},
        }
        (folder / "reqbot.toml").write_text(tomlkit.dumps(settings))
        self.env = {"REQBOT_CONFIG": str(folder / "reqbot.toml")}

    def run(self, *arguments, typed="", status=0):
        done = run(*arguments, typed=typed, env=self.env)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done

    def ask(self, *arguments, status=0, env=None):
        """In this process, which is quicker, for a command that neither runs the loop nor reads replies."""
        done = CliRunner().invoke(main, arguments, prog_name="reqbot", env=self.env | (env or {}), color=True)
        assert done.exit_code == status, done.output
        return done

    def terminal(self, *arguments):
        return terminal(*arguments, env=self.env)

    @contextmanager
    def serving(self):
        with self.terminal("serve") as serve:
            serve.expect("serving")
            yield serve

    def state(self):
        first = json.loads(self.ask("list", "--json").stdout)[0]
        return first["phase"], first["stop_kind"]

    def wait_for_the_build(self):
        self.wait_until((self.folder / "building").exists)

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)
