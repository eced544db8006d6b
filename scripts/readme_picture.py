"""Draws the README's picture: the demo's thread, as a chat would show it.

.venv/bin/python scripts/readme_picture.py en docs/thread.png
.venv/bin/python scripts/readme_picture.py zh-CN docs/thread.zh-CN.png
"""

import asyncio
import base64
import html
import sys
import time
from pathlib import Path

from markdown_it import MarkdownIt
from playwright.async_api import async_playwright

from adapters.browser import installation
from bot.app import acts, queries
from bot.app.demo.environment import demo_environment
from bot.cli.session import Session, log_only_faults
from bot.engine.host import Bot
from bot.model.cards import LOCAL, Person
from bot.model.requirement import Line
from bot.support.rendering import render

MEI = Person(LOCAL, "mei", "Mei", "operator")
STYLE = """
body { margin: 0; padding: 16px; display: flex; gap: 16px; background: #eef0f3; font: 14px/1.45 sans-serif }
section { flex: 1; min-width: 0; padding: 4px 16px; background: white; border-radius: 12px; color: #1f2328 }
article { margin: 12px 0; overflow-wrap: anywhere }
article > b { color: #1a56c4 }
article.person > b { color: #1a7f4b }
p, ol { margin: 4px 0 }
mark { padding: 0 3px; border-radius: 3px; background: #1a7f4b; color: white }
a { color: #1a56c4; text-decoration: none }
img { display: block; width: 250px; margin-top: 8px; border: 1px solid #d5d9e0; border-radius: 6px }
"""


async def play(bot: Bot) -> list[Line]:
    """The thread, up to the delivery."""
    session = Session(bot.settings, bot.store, bot.submit)
    card = acts.new_card(bot.settings, MEI, bot.text("demo.export.card"), "", time.time())
    await session.send(card)
    id, answered = await session.id_of(card.card), 0
    async with asyncio.timeout(120):
        while not (r := await queries.requirement(bot.store, id)).ask or r.ask.kind != "acceptance":
            if r.ask and r.ask.serial != answered:
                answered = r.ask.serial
                await session.send(acts.reply(r, MEI, bot.text("demo.reply.yes"), answered, time.time()))
            await asyncio.sleep(0.1)
    return await queries.thread(bot.store, id)


async def as_html(bot: Bot, line: Line) -> str:
    if line.author or not line.message:
        return f'<article class="person"><b>{MEI.name}</b><p>{html.escape(line.text)}</article>'
    words = MarkdownIt("js-default", {"breaks": True}).render(render(bot.settings, line.message))
    words = words.replace("✅", "<mark>✓</mark>")  # Few servers have a font for emoji.
    for picture in line.pictures[:1]:
        data = base64.b64encode(await bot.store.get_blob(picture.id) or b"").decode()
        words += f'<img src="data:{picture.media_type};base64,{data}">'
    return f"<article><b>reqbot</b>{words}</article>"


async def main(language: str, file: Path) -> None:
    log_only_faults()
    async with demo_environment(language, console=False, seconds_a_step=0) as demo, async_playwright() as playwright:
        if not demo.has_browser:
            sys.exit("this needs reqbot[browser] and Chromium")
        columns = [""]
        for line in await play(demo.bot):
            # The mock-up and the delivery each begin a column.
            columns += [""] * bool(line.pictures)
            columns[-1] += await as_html(demo.bot, line)
        browser = await playwright.chromium.launch(executable_path=installation.browser())
        page = await browser.new_page(viewport={"width": 1060, "height": 100}, device_scale_factor=1.5)
        sections = "".join(f"<section>{column}</section>" for column in columns)
        await page.set_content(f'<!doctype html><html lang="{language}"><style>{STYLE}</style><body>{sections}')
        await page.screenshot(path=file, full_page=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], Path(sys.argv[2]).absolute()))
