"""The example tracker, with people acting in this process, and faults for the bot's commands."""

import asyncio
import json
import re
import runpy
import sys
import tomllib
from pathlib import Path

from bot.support.programs import Finished

EXAMPLE = Path(__file__).parents[2] / "examples" / "file-tracker"
_main = runpy.run_path(str(EXAMPLE / "tracker.py"))["main"]


class FileTracker:
    def __init__(self, folder):
        self.folder = folder
        self.program = [sys.executable, "-I", "-S", str(EXAMPLE / "tracker.py"), f"--dir={folder}"]
        self.calls, self.faults, self.before, self.after = [], {}, {}, {}

    def section(self, mode, **changes):
        """The example's own [[trackers]] entry, `description` or `comments`, pointed at this folder."""
        [section] = tomllib.loads((EXAMPLE / f"{mode}.toml").read_text("utf-8"))["trackers"]
        commands = {key: [*self.program, *value[1:]] for key, value in section.items() if isinstance(value, list)}
        return section | commands | changes

    def do(self, user, *arguments):
        return _main([f"--dir={self.folder}", f"--user={user}", *arguments])

    def open(self, title, text, user="mei"):
        return self.do(user, "new", "--", title, text)

    def card(self, id):
        return json.loads(self.do("mei", "show", id))

    def change(self, id, **fields):
        (self.folder / f"{id}.json").write_text(json.dumps(self.card(id) | fields))

    def text(self, id):
        return self.card(id)["body"]

    def save(self, id, text):
        self.do("mei", "edit", id, f"--text={text}")

    def fill(self, id, label, words, text=None):
        """Write on a line of the reply area, in the text as it stands or in an older one."""
        text, count = re.subn(rf"(?m)^- {label}[：:]$", lambda line: line[0] + words, text or self.text(id))
        assert count == 1, text
        self.save(id, text)

    def append(self, id, words):
        self.save(id, f"{self.text(id)}\n{words}")

    def comment(self, id, text, user="mei"):
        self.do(user, "comment", id, f"--text={text}")

    def posts(self, id):
        return [comment["text"] for comment in self.card(id)["comments"] if comment["user"] == "reqbot"]

    async def run(self, arguments, **_):
        """In place of `programs.run`, where starting Python for each command would only cost time.

        By subcommand, `faults` holds "fail", "drop" (done, then reported as failed) or an Event to hang on;
        `before` and `after` hold what a person does at that very moment, once.
        """
        rest = arguments[len(self.program) :]
        name, fault = rest[0], self.faults.get(" ".join(rest[:2])) or self.faults.get(rest[0])
        self.calls.append(name)
        await (fault.wait() if isinstance(fault, asyncio.Event) else asyncio.sleep(0))
        if fault == "fail":
            return Finished("tracker", 1, b"", b"session expired")
        self.before.pop(name, lambda: None)()
        try:
            output = self.do("reqbot", *rest)
        except SystemExit as refusal:
            return Finished("tracker", 1, b"", str(refusal).encode())
        self.after.pop(name, lambda: None)()
        return Finished("tracker", *((None, b"") if fault == "drop" else (0, output.encode())), b"")
