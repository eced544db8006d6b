"""The browser adapter on two folders that stand for the commit and the target, with real Chromium and bubblewrap."""

import io
import shutil
import sys
from contextlib import asynccontextmanager
from itertools import count

import msgspec
import pytest
from PIL import Image

from adapters.browser import installation
from adapters.browser.adapter import BrowserAdapter
from bot.model.checkouts import Checkout
from bot.model.walkthroughs import Mockups, Walkthroughs
from bot.ports.errors import Refused
from bot.ports.plugin import Adapter
from bot.support import sandbox
from tests.fakes.host import FakeHost

OBSTACLE = installation.missing() or sandbox.unavailable()
needs_browser = pytest.mark.skipif(bool(OBSTACLE), reason=str(OBSTACLE))
PYTHON = [sys.executable, "-I", "-S"]
SERVER = """
import os
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), SimpleHTTPRequestHandler).serve_forever()
"""
PAGE, OLD, NEW = (250, 240, 200), (120, 40, 140), (10, 150, 90)


def block(tag, colour, text):
    return (
        f'<{tag} style="display: block; width: 200px; height: 60px; border: 0; background: rgb{colour}">{text}</{tag}>'
    )


def page(body):
    return f'<!doctype html><meta charset="utf-8"><body style="background: rgb{PAGE}"><h1>对账单</h1>{body}'


class Folders:
    """Gives a fresh copy for each checkout. A file named `setup-fails` stands for a failing `setup`."""

    def __init__(self, root):
        self.root, self._numbers, self.repos = root, count(), []

    @asynccontextmanager
    async def clean_checkout(self, requirement, checkout, of):
        self.repos.append(checkout and checkout.repo)
        if (self.root / of / "setup-fails").exists():
            raise Refused("the `setup` command of shop failed: no such package")
        path = shutil.copytree(self.root / of, self.root / "data/scratch" / str(next(self._numbers)) / "shop")
        yield path
        shutil.rmtree(path)

    def trial_checkout(self, repo):
        return self.clean_checkout("doctor", None, "target")


class Rig:
    def __init__(self, root, app=(), **settings):
        self.root = root
        self.write("app.py", SERVER)
        self.write("index.html", page(block("div", OLD, "敬请期待")), "target")
        self.write("index.html", page(block("button", NEW, "导出")), "commit")
        repo = {"name": "shop", "path": root / "target"}
        repo |= {} if app is None else {"app": {"command": [*PYTHON, "app.py"], **dict(app)}}
        self.host = FakeHost(root / "data", repos=[repo], **settings)
        self.adapter = BrowserAdapter(self.host)
        self.host.adapters |= {"git": Adapter(vcs=Folders(root)), "browser": self.adapter}

    def write(self, name, text, *sides):
        for side in sides or ("commit", "target"):
            (self.root / side).mkdir(exist_ok=True)
            (self.root / side / name).write_text(text, "utf-8")

    async def verify(self, *walkthroughs):
        """Each is a list of steps, or the rest of a walkthrough."""
        written = [each if isinstance(each, dict) else {"steps": each} for each in walkthroughs]
        numbered = [{"criterion": number} | each for number, each in enumerate(written, 1)]
        return await self.adapter.verify("R1", [Checkout("shop", "b")], msgspec.convert(numbered, Walkthroughs))

    async def render(self, *mockups):
        return await self.adapter.render("R1", [Checkout("shop", "b")], msgspec.convert(mockups, Mockups))

    async def image(self, picture):
        return Image.open(io.BytesIO(await self.host.store.get_blob(picture.id)))

    async def colours(self, picture):
        image = await self.image(picture)
        return {colour for pixels, colour in image.getcolors(image.width * image.height) if pixels > 2000}
