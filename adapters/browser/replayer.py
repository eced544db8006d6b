"""The process that drives the browser. It reads a Job on standard input, and prints an Output."""

import asyncio
import sys

import msgspec

from adapters.browser.jobs import Job, Output
from adapters.browser.mockups import render_all
from adapters.browser.session import Session, session
from adapters.browser.walkthroughs import attempt_steps, replay_all
from bot.model.browser_steps import Step

# Without a font for them, two different characters are drawn as the same box.
_HAS_CHINESE_FONT = """() => new Set([..."导出"].map(character => {
  const canvas = document.createElement("canvas");
  canvas.getContext("2d").fillText(character, 0, 20);
  return canvas.toDataURL();
})).size == 2"""


async def run(job: Job) -> Output:
    output = Output()
    async with session(job) as opened:
        if job.walkthroughs:
            output.replays = await replay_all(opened)
        await render_all(opened, output)
        if job.trial:
            await _try_first_page(opened, output)
    return output


async def _try_first_page(opened: Session, output: Output) -> None:
    async with opened.tab() as tab:
        output.has_chinese_font = await tab.page.evaluate(_HAS_CHINESE_FONT)
    attempt = await attempt_steps(opened, opened.job.target, [Step(picture=None)])
    if attempt.failure:
        output.problems.append(f"{attempt.failure.error}\n{attempt.failure.output}".strip())
    for screenshot in attempt.screenshots.values():
        output.pictures.append(await opened.composer.compose("after", "", before=screenshot))


if __name__ == "__main__":
    received = msgspec.json.decode(sys.stdin.buffer.read(), type=Job)
    sys.stdout.buffer.write(msgspec.json.encode(asyncio.run(run(received))))
