"""The demo's scripted agent. It keeps the agent contract, and calls no model. Its argument is the script's file.

It imports nothing of the bot, so that it starts at once.
"""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

Json = dict[str, Any]
_PARTS = re.compile(r"^(`{3,})text\n((?s:.*?))\n\1$|^# (.+)$", re.MULTILINE)
_TOTAL = re.compile("合计|合計|总计|總計|总额|總額|total", re.IGNORECASE)
_UNBUILT = "TODO.md"


def main(script_file: Path) -> None:
    script, step = json.loads(script_file.read_bytes()), os.environ["REQBOT_STEP"]
    notes_file = script_file.with_name(f"{Path.cwd().parent.name}.json")
    notes = json.loads(notes_file.read_bytes()) if notes_file.exists() else {}
    prompt = sys.stdin.buffer.read().decode()
    time.sleep(script["seconds_a_step"])
    if step == "clarify":
        result = _talk(script, notes, _new_words(prompt))
        notes_file.write_text(json.dumps(notes))
    else:
        result = _work(script, notes, step) | {"status": "done"}
        result["addenda_read"] = Path(os.environ["REQBOT_ORDER"]).read_text("utf-8").count("\n## 塔台補充（執行中 #")
    Path(os.environ["REQBOT_RESULT"]).write_text(json.dumps(result))


def _new_words(prompt: str) -> list[str]:
    heading, words = "", []
    for part in _PARTS.finditer(prompt):
        heading = part[3] or heading
        if heading == "New" and part[2]:
            words.append(part[2])
    return words


def _talk(script: Json, notes: Json, words: list[str]) -> Json:
    if not notes:
        card, *words = words
        notes.update(script["stories"].get(card) or {"changes": [], "result": {"summary": card, "profile": "quick"}})
        notes["wishes"] = [] if notes["changes"] else [card]
        if not words:
            return dict(notes["result"])
    elif not words or words[-1].endswith(("?", "？")) or "summary" not in notes["result"]:
        return {"reply": script["cannot_answer"]}
    wishes = [" ".join(each.split()) for each in words]
    notes["wishes"] += wishes
    added = "".join(f"\n{number}. {wish}" for number, wish in _as_criteria(notes))
    result = {"summary": notes["result"]["summary"] + added, "changes": " ".join(wishes)}
    is_understood = all(_is_built(notes, wish) for wish in wishes)
    return result if is_understood else result | {"reply": script["only_copied"]}


def _work(script: Json, notes: Json, step: str) -> Json:
    if step.endswith("review"):
        return {"summary": script["reviewed"], "verdict": "approve"}
    is_export = "export" in notes["changes"]
    if step.startswith("plan"):
        return {"summary": script["plan"], "ui_change": True, "mockups": script["mockups"] if is_export else []}
    unbuilt = [wish for wish in notes["wishes"] if not _is_built(notes, wish)]
    names = notes["changes"] + ["total"] * (unbuilt != notes["wishes"])
    # The export comes with a mistake for the browser to find. With no browser, it is mended at once.
    mends = ["address"] if is_export and (step == "fix" or not script["has_browser"]) else []
    made = _git("log", "--format=%s").splitlines()
    new = [name for name in names + mends if script["changes"][name]["subject"] not in made]
    for change in (script["changes"][name] for name in new):
        _commit(change["subject"], change["edits"])
    todo = "".join(f"- {wish}\n" for wish in unbuilt)
    _commit("Note what is left to do", [{"file": _UNBUILT, "new": todo}] if todo else [])
    told = new if step == "fix" else names
    summary = " ".join([*(script["built"][name] for name in told), *[script["left"]] * bool(unbuilt)])
    test = [sys.executable, "-S", "-B", "-m", "unittest", "test_export.ExportTest.test_the_last_row_is_the_total"]
    tested = [{"criterion": number, "run": test} for number, wish in _as_criteria(notes) if wish not in unbuilt]
    return {"summary": summary or script["reviewed"], "walkthroughs": script["walkthroughs"] * is_export + tested}


def _as_criteria(notes: Json) -> list[tuple[int, str]]:
    """What the requester added, numbered on from the summary's own criteria."""
    return list(enumerate(notes["wishes"], len(re.findall(r"(?m)^\d\. ", notes["result"]["summary"])) + 1))


def _is_built(notes: Json, wish: str) -> bool:
    return "export" in notes["changes"] and bool(_TOTAL.search(wish))


def _commit(subject: str, edits: list[Json]) -> None:
    for edit in edits:
        file = Path(edit["file"])
        text = file.read_text("utf-8").replace(edit["old"], edit["new"]) if "old" in edit else edit["new"]
        file.write_text(text, "utf-8")
    if _git("status", "--porcelain"):
        _git("add", "--all")
        _git("commit", "--message", subject)


def _git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


if __name__ == "__main__":
    main(Path(sys.argv[1]))
