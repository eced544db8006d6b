"""Cuts a screenshot around an element, and joins screenshots into one labelled picture that a phone can show."""

import asyncio
import html
import io
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw
from playwright.async_api import Browser, FloatRect, Locator, Page

from adapters.browser.images import encode
from adapters.browser.jobs import Job, PictureOutput
from bot.model.pictures import PictureKind

SCALE = 2
_SMALLEST = (480, 320)
"""In CSS pixels: enough to tell where on the page it is, and still readable at a phone's width."""
_STRETCH = 1.35
"""How much larger a cut may be, to reach the edge of the content."""
_MARGIN = 24
_BAR = 34
_COLOURS = {"before": "#5f6368", "after": "#1a56c4", "failed": "#b3261e", "mockup": "#202124"}
_OUTLINE = "#ff2d55"
_MEASURE = Path(__file__).with_name("measure.js").read_text("utf-8")


@dataclass(frozen=True, slots=True)
class Screenshot:
    png: bytes
    clip: FloatRect
    """The part of the window that it shows."""
    scroll: tuple[float, float]
    outline: FloatRect | None
    text: str
    """The text of the whole page, to be searched for secrets."""


async def take(
    page: Page, element: Locator | None = None, like: Screenshot | None = None, *, wide: bool = False
) -> Screenshot:
    """A screenshot cut around `element`, or around the window's content if there is none.

    `like` is the other half of a before-and-after pair, whose cut is used where it fits. A `wide` screenshot keeps the
    whole width of the page's content.
    """
    assert page.viewport_size
    window = page.viewport_size["width"], page.viewport_size["height"]
    if like and not element:
        await page.evaluate("([left, top]) => scrollTo({left, top, behavior: 'instant'})", list(like.scroll))
    found = await (element.evaluate_all(_MEASURE) if element else page.evaluate(_MEASURE, []))
    box, content = found["box"], found["content"]
    # A picture of the whole window is trimmed to its own content, which may have been longer before.
    if like and like.outline and (not box or (found["scroll"] == list(like.scroll) and _is_inside(box, like.clip))):
        clip = like.clip
    else:
        x, width = _span(box if box and not wide else content, content, "x", "width", _SMALLEST[0], window[0])
        least_height = max(_SMALLEST[1], width // 2) if wide else _SMALLEST[1]
        y, height = _span(box or content, content, "y", "height", min(least_height, window[0] * 3 // 4), window[1])
        clip = FloatRect(x=x, y=y, width=width, height=height)
    # The text is read on both sides of the screenshot, since the page may be changing.
    text = await _text(page)
    png = await page.screenshot(clip=clip, animations="disabled")
    return Screenshot(png, clip, tuple(found["scroll"]), box, f"{text}\n{await _text(page)}")


def _span(box: Any, content: Any, start: str, length: str, least: int, window: int) -> tuple[int, int]:
    """One axis of the cut. It begins or ends with the page's content where it can, so that no line is cut in two."""
    low, high = box[start] - _MARGIN, box[start] + box[length] + _MARGIN
    first, last = content[start] - _MARGIN, content[start] + content[length] + _MARGIN
    size = max(high - low, least)
    if high - first <= size * _STRETCH:
        low, size = min(low, first), max(size, (last if last - first <= size * _STRETCH else high) - min(low, first))
    else:
        low = max(min((low + high - size) / 2, last - size), high - size)
    size = min(size, window)
    return int(max(0, min(low, window - size))), int(size)


def _is_inside(box: FloatRect, clip: FloatRect) -> bool:
    right, bottom = clip["x"] + clip["width"], clip["y"] + clip["height"]
    return clip["x"] <= box["x"] <= right - box["width"] and clip["y"] <= box["y"] <= bottom - box["height"]


async def _text(page: Page) -> str:
    """The accessibility tree adds what fields and shadow roots show."""
    texts = []
    for frame in page.frames:
        # A lazy frame that has not loaded shows nothing, and reading it would wait for ever.
        if frame.url or frame == page.main_frame:
            root = frame.locator(":root")
            texts += [*await root.all_inner_texts(), await root.aria_snapshot()]
    return "\n".join(texts)


class Composer:
    def __init__(self, browser: Browser, job: Job) -> None:
        self._browser, self._job, self._numbers = browser, job, count(1)
        self._labels: asyncio.Task[dict[str, Image.Image]] = asyncio.create_task(self._draw_labels())

    async def compose(self, kind: PictureKind, caption: str, **screenshots: Screenshot) -> PictureOutput:
        """Each screenshot is given under the name of its label."""
        labels = await self._labels
        panels = [_panel(screenshot, labels[name], _COLOURS[name]) for name, screenshot in screenshots.items()]
        data, suffix, size = await asyncio.to_thread(lambda: encode(_joined(panels)))
        file = Path(self._job.folder, f"{next(self._numbers)}.{suffix}")
        file.write_bytes(data)
        text = "\n".join(screenshot.text for screenshot in screenshots.values())
        Path(f"{file}.txt").write_text(text, "utf-8", errors="replace")
        return PictureOutput(str(file), kind, caption, size)

    async def close(self) -> None:
        await asyncio.gather(self._labels, return_exceptions=True)

    async def _draw_labels(self) -> dict[str, Image.Image]:
        """By the browser, which knows where this machine keeps a font for each script."""
        width, names = _SMALLEST[0], list(_COLOURS)
        style = f"height: {_BAR}px; padding-left: 12px; color: white; font: bold 17px/{_BAR}px sans-serif"
        bars = "".join(
            f'<div style="{style}; background: {_COLOURS[name]}">{html.escape(self._job.labels[name])}</div>'
            for name in names
        )
        page = await self._browser.new_page(
            viewport={"width": width, "height": _BAR * len(names)}, device_scale_factor=SCALE
        )
        await page.set_content(f'<body lang="{self._job.language}" style="margin: 0">{bars}')
        sheet, bar = Image.open(io.BytesIO(await page.screenshot())), _BAR * SCALE
        await page.close()
        return {name: sheet.crop((0, row * bar, width * SCALE, (row + 1) * bar)) for row, name in enumerate(names)}


def _panel(screenshot: Screenshot, label: Image.Image, colour: str) -> Image.Image:
    image = Image.open(io.BytesIO(screenshot.png)).convert("RGB")
    if box := screenshot.outline:
        left, top = box["x"] - screenshot.clip["x"] - 5, box["y"] - screenshot.clip["y"] - 5
        corners = [SCALE * each for each in (left, top, left + box["width"] + 10, top + box["height"] + 10)]
        ImageDraw.Draw(image).rounded_rectangle(corners, 6 * SCALE, outline=_OUTLINE, width=2 * SCALE)
    if image.width > label.width:
        # A wide picture is shown smaller, and its label has to stay readable.
        label = label.resize((image.width, label.height * image.width // label.width))
    panel = Image.new("RGB", (image.width, label.height + image.height), colour)
    panel.paste(label)
    panel.paste(image, (0, label.height))
    return panel


def _joined(panels: list[Image.Image]) -> Image.Image:
    """One above the other; side by side only if they are tall, as a phone's screen is."""
    width, height = max(each.width for each in panels), max(each.height for each in panels)
    gap, across = 6 * SCALE, height > width
    step = (width + gap, 0) if across else (0, height + gap)
    whole = Image.new("RGB", (width + step[0] * (len(panels) - 1), height + step[1] * (len(panels) - 1)), "white")
    for number, panel in enumerate(panels):
        whole.paste(panel, (step[0] * number, step[1] * number))
    return whole
