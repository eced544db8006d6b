"""Mock-ups and walkthroughs in Chromium. Only the replayer, a process of its own, imports Playwright and Pillow."""

from bot.ports.plugin import Manifest

MANIFEST = Manifest("browser", factory="adapters.browser.adapter:BrowserAdapter", always=True)
