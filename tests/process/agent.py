"""A scripted agent for the `command` runtime, run as `agent.py FOLDER`. The harness's `Agent` is its other half."""

import fcntl
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path


def note(folder, **fields):
    with (folder / "turns.jsonl").open("ab", buffering=0) as log:
        log.write(json.dumps({"pid": os.getpid(), "at": time.time()} | fields).encode() + b"\n")


def claim_scripted(folder, step):
    for file in sorted((folder / "script").glob(f"{step}.*.json")):
        try:
            return json.loads(file.rename(file.with_suffix(".used")).read_text())
        except FileNotFoundError:
            continue
    always = folder / "script" / f"{step}.always"
    return json.loads(always.read_text()) if always.exists() else {}


def is_alone(folder, requirement, step):
    """Whether no other turn of this requirement's conversation, or of its work, is running."""
    lock = os.open(folder / f"{requirement}.{'talk' if step == 'clarify' else 'work'}.lock", os.O_CREAT | os.O_RDWR)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def usual_result(step, requirement, prompt):
    if step == "clarify":
        wishes = sorted(set(re.findall(r"WISH\w+", prompt)))
        profile = "standard" if "WISHplan" in wishes else "quick"
        result = {"summary": " ".join([f"The summary of {requirement}.", *wishes]), "profile": profile}
        parts = [{"title": f"Part {n} of {requirement}", "summary": f"Step {n}.", "profile": "quick"} for n in (1, 2)]
        return result | ({"parts": [parts[0], parts[1] | {"after": [1]}]} if "WISHparts" in wishes else {})
    verdict = {"verdict": "approve"} if step.endswith("review") else {}
    return {"status": "done", "summary": f"The {step} of {requirement} is done."} | verdict


def commit(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    who = ["-c", "user.name=Agent", "-c", "user.email=agent@example.com"]
    subprocess.run(["git", "add", "--", *files], check=True)
    subprocess.run(["git", *who, "commit", "-q", "--allow-empty", "-m", "Do the work"], check=True)


def main():
    folder, step, cwd = Path(sys.argv[1]), os.environ["REQBOT_STEP"], Path.cwd()
    requirement = next(part for part in reversed(cwd.parts) if part[0] == "R" and part[1:].isdigit())
    prompt, plan = sys.stdin.buffer.read().decode(), claim_scripted(folder, step)
    alone = is_alone(folder, requirement, step)
    note(folder, step=step, requirement=requirement, alone=alone, cwd=str(cwd), prompt=prompt, env=dict(os.environ))
    while (folder / f"hold-{step}").exists():
        time.sleep(0.02)
    if files := plan.get("files", {f"{requirement}.txt": f"{os.getpid()}\n"} if step in ("build", "fix") else {}):
        commit(files)
    if plan.get("error"):
        sys.exit(plan["error"])
    result = plan.get("result") or usual_result(step, requirement, prompt)
    Path(os.environ["REQBOT_RESULT"]).write_text(json.dumps(result))


if __name__ == "__main__":
    main()
