"""Stand-ins for claude, codex and opencode. `install` puts this file on a PATH under their names.

Each rejects options that the real one lacks, keeps its login and chats where the real one does, and prints its JSON.
In the sandbox only the prompt reaches them, so a line `fake: WHAT` there picks what happens: `quota`, `expired`,
`crash`, `killed`, `hang`, `recover` (a passing error), `run SHELL-COMMAND`. Otherwise the step is done well.
What a turn was given is left beside its result, for `seen`.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

NAMES = ("claude", "codex", "opencode")
LOGINS = {
    "claude": ".claude/.credentials.json",
    "codex": ".codex/auth.json",
    "opencode": ".local/share/opencode/auth.json",
}
RESETS_AT = 1_900_000_000
FAILURES = {"quota": "You've hit your usage limit.", "expired": "401 Unauthorized: the token has expired"}


def install(folder, names=NAMES):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        (folder / name).write_text(f"#!{Path(sys.executable).resolve()} -S\n{Path(__file__).read_text()}")
        (folder / name).chmod(0o755)


def log_in(home, names=NAMES):
    for name in names:
        (home / LOGINS[name]).parent.mkdir(parents=True, exist_ok=True)
        (home / LOGINS[name]).write_text('{"token": "first"}')


def seen(result):
    """The `prompt`, `options`, `chat` (all its prompts) and `ran` (a command's output) of the turn with this result."""
    return json.loads(result.with_name("seen.json").read_text())


def say(kind, **values):
    print(json.dumps({"type": kind, **values}, separators=(",", ":")), flush=True)


class Turn:
    def __init__(self, name, options, chat):
        self.login, self.options = Path.home() / LOGINS[name], options
        self.id = chat or ("ses_" + uuid.uuid4().hex if name == "opencode" else str(uuid.uuid4()))
        self.file = self.login.with_name("chats") / self.id
        self.unknown = bool(chat) and not self.file.exists()
        self.prompt = sys.stdin.read()
        self.wishes = dict(re.findall(r"(?m)^fake: (\w+) ?(.*)", self.prompt))
        self.chat = [*(json.loads(self.file.read_text()) if self.file.exists() else []), self.prompt]

    def work(self):
        """Returns the vendor's error, if any."""
        if not self.prompt.strip():
            sys.exit("Error: no prompt was given")
        if not self.login.exists():
            return "Not logged in · Please run /login"
        self.file.parent.mkdir(exist_ok=True)
        self.file.write_text(json.dumps(self.chat))
        ran = subprocess.getoutput(self.wishes["run"]) if "run" in self.wishes else ""
        result = Path(os.environ["REQBOT_RESULT"])
        given = {"prompt": self.prompt, "options": vars(self.options), "chat": self.chat, "ran": ran}
        result.with_name("seen.json").write_text(json.dumps(given))
        if "crash" in self.wishes:
            sys.exit("panic: out of cheese")
        if "killed" in self.wishes:
            os.kill(os.getpid(), signal.SIGKILL)
        if "hang" in self.wishes:
            time.sleep(120)
        for wish in FAILURES.keys() & self.wishes:
            return FAILURES[wish]
        result.write_text(json.dumps(self.do_step(os.environ["REQBOT_STEP"])))
        return None

    def do_step(self, step):
        if step == "clarify":
            first = {"summary": "Add an export button", "profile": "quick"}
            return first if len(self.chat) == 1 else {"reply": f"Answer {len(self.chat)}"}
        if step in ("build", "fix"):
            Path(name := f"{step}-{self.id}.txt").write_text(step)
            subprocess.run(["git", "add", name], check=True)
            subprocess.run(["git", "commit", "-qm", f"Add {name}"], check=True)
        return {"status": "done", "summary": f"Did {step}"} | ({"verdict": "approve"} if "review" in step else {})


def parser(*flags):
    made = argparse.ArgumentParser(allow_abbrev=False)
    made.add_argument("--model")
    for flag in flags:
        made.add_argument(flag, action="store_true")
    return made


def claude(arguments, logged_in):
    if arguments == ["auth", "status"]:
        print(json.dumps({"loggedIn": logged_in, "email": "owner@example.com"}, indent=2))
        return int(not logged_in)
    accepted = parser("-p", "--verbose")
    accepted.add_argument("--output-format", choices=["stream-json"], required=True)
    accepted.add_argument("--permission-mode", choices=["bypassPermissions", "acceptEdits", "dontAsk"], required=True)
    accepted.add_argument("--resume", type=lambda text: str(uuid.UUID(text)))
    options = accepted.parse_args(arguments)
    if not (options.p and options.verbose):
        sys.exit("Error: stream-json needs --print and --verbose")
    if options.permission_mode == "bypassPermissions" and os.getuid() == 0 and os.environ.get("IS_SANDBOX") != "1":
        sys.exit("--dangerously-skip-permissions cannot be used with root/sudo privileges for security reasons")
    turn = Turn("claude", options, options.resume)
    if turn.unknown:
        lost = f"No conversation found with session ID: {turn.id}"
        say("result", subtype="error_during_execution", is_error=True, session_id=turn.id, errors=[lost])
        sys.exit(lost)
    say("system", subtype="init", session_id=turn.id)
    say("user", session_id=turn.id, message={"content": "grep found: 429 rate limit exceeded " * 3000})
    error = turn.work()
    status = "rejected" if "quota" in turn.wishes else "allowed"
    say("rate_limit_event", session_id=turn.id, rate_limit_info={"status": status, "resetsAt": RESETS_AT})
    usage = {"input_tokens": 10, "cache_creation_input_tokens": 30, "cache_read_input_tokens": 60, "output_tokens": 20}
    spent = {} if error else {"usage": usage, "total_cost_usd": 0.5}
    say("result", subtype="success", is_error=bool(error), result=error or "Done.", session_id=turn.id, **spent)
    return int(bool(error))


def codex(arguments, logged_in):
    if arguments == ["login", "status"]:
        print("Logged in using ChatGPT" if logged_in else "Not logged in", file=sys.stderr)
        return int(not logged_in)
    if not (parts := re.fullmatch(r"exec\n(.*?)(?:\nresume\n([\w-]+))?\n-", "\n".join(arguments), re.DOTALL)):
        sys.exit("error: unexpected argument")
    accepted = parser("--json", "--skip-git-repo-check")
    approvals = accepted.add_mutually_exclusive_group(required=True)
    approvals.add_argument("--dangerously-bypass-approvals-and-sandbox", action="store_true")
    approvals.add_argument("--sandbox", choices=["read-only", "workspace-write", "danger-full-access"])
    turn = Turn("codex", accepted.parse_args(parts[1].split("\n")), parts[2])
    if turn.unknown and turn.options.model == "old":
        # Some releases start another thread without a word.
        say("thread.started", thread_id=str(uuid.uuid4()))
        time.sleep(120)
    if turn.unknown:
        sys.exit(f"Error: thread/resume failed: no rollout found for thread id {turn.id}")
    say("thread.started", thread_id=turn.id)
    say("item.completed", item={"type": "command_execution", "aggregated_output": "429 rate limit exceeded"})
    if "recover" in turn.wishes:
        say("error", message="Reconnecting... 1/5 (stream disconnected)")
    if error := turn.work():
        say("error", message=error)
        say("turn.failed", error={"message": error})
        return 1
    turns = len(turn.chat)
    say("turn.completed", usage={"input_tokens": 100 * turns, "cached_input_tokens": 60, "output_tokens": 20 * turns})
    return 0


def opencode(arguments, logged_in):
    if arguments == ["auth", "list"]:
        print(f"┌  Credentials\n│\n└  {int(logged_in)} credentials")
        return 0
    accepted = parser()
    accepted.add_argument("command", choices=["run"])
    accepted.add_argument("--format", choices=["json"], required=True)
    accepted.add_argument("--auto", action="store_true", required=True)
    accepted.add_argument("--agent")
    accepted.add_argument("--session")
    options = accepted.parse_args(arguments)
    turn = Turn("opencode", options, options.session)
    if turn.unknown:
        print(f'NotFoundError: NotFoundError\n message: "Session not found: {turn.id}"', file=sys.stderr)
        return 0
    if "recover" in turn.wishes:
        say("error", sessionID=turn.id, error={"name": "ContextOverflowError", "data": {"message": "too long"}})
    say("step_start", sessionID=turn.id, part={"type": "step-start"})
    if error := turn.work():
        say("error", sessionID=turn.id, error={"name": "APIError", "data": {"message": error}})
        return 0
    tokens = {"input": 20, "output": 8, "reasoning": 2, "cache": {"read": 25, "write": 5}}
    for reason in ("tool-calls", "stop"):
        say("step_finish", sessionID=turn.id, part={"reason": reason, "cost": 0.25, "tokens": tokens})
    return 0


if __name__ == "__main__":
    called = Path(sys.argv[0]).name
    program = {"claude": claude, "codex": codex, "opencode": opencode}[called]
    sys.exit(program(sys.argv[1:], (Path.home() / LOGINS[called]).exists()))
