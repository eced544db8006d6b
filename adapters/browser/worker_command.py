"""REQBOT_REPLAY: a worker tries its walkthroughs on its own worktree. The bot never reads what this prints.

Its arguments are the jobs by repository, as JSON, and the file that holds the walkthroughs.
"""

import asyncio
import sys
from pathlib import Path

import msgspec

from adapters.browser import replayer
from adapters.browser.jobs import Job, PictureOutput
from bot.model.walkthroughs import Replay, Walkthroughs


class _File(msgspec.Struct):
    walkthroughs: Walkthroughs


def main() -> int | str:
    jobs, file = msgspec.json.decode(sys.argv[1], type=dict[str, Job]), Path(sys.argv[2])
    try:
        walkthroughs = msgspec.json.decode(file.read_text("utf-8-sig"), type=_File).walkthroughs
    except (OSError, ValueError, msgspec.DecodeError) as error:
        return f'{file} must hold {{"walkthroughs": [...]}}: {error}'
    for each in walkthroughs:
        if each.steps:
            jobs.get(each.repo, next(iter(jobs.values()))).walkthroughs.append(each)
        else:
            print(f"criterion {each.criterion}: not tried here; run its command yourself")
    passed = True
    for name, job in jobs.items():
        if not job.walkthroughs:
            continue
        folder = Path(job.folder, name)
        folder.mkdir(parents=True, exist_ok=True)
        job.folder = str(folder)
        for replay, pictures in asyncio.run(replayer.run(job)).replays:
            print(_report(replay, pictures))
            passed &= replay.verdict == "passed"
    return 0 if passed else 1


def _report(replay: Replay, pictures: list[PictureOutput]) -> str:
    lines = [f"criterion {replay.walkthrough.criterion}: {'passed' if replay.verdict == 'passed' else 'FAILED'}"]
    if failure := replay.failure:
        if failure.step:
            step = msgspec.json.encode(replay.walkthrough.steps[failure.step - 1]).decode()
            lines.append(f"step {failure.step}, on {failure.path}: {step}")
        lines += [failure.error, failure.snapshot[:6000], failure.output[-2000:]]
    lines += [f"failed request: {each}" for each in replay.failed_requests[:10]]
    lines += [f"picture: {each.file}" for each in pictures]
    return "\n  ".join(line for text in lines for line in text.splitlines())


if __name__ == "__main__":
    sys.exit(main())
