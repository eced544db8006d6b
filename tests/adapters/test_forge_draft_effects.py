"""The handler that opens a draft, with a forge's real adapter and command."""

from types import SimpleNamespace

import pytest

from adapters.mr_command.adapter import MergeRequestCommands
from bot.engine.draft_effects import open_draft
from bot.model.cards import message
from bot.model.checkouts import Checkout
from bot.model.effects import OpenDraft
from bot.model.pictures import Picture
from tests.adapters.forge_world import world
from tests.fakes.hosting import FakeVcs

PICTURE = Picture("ab" * 32 + ".png", "after", "CAPTION")


def answering(value):
    async def answer(*_):
        return value

    return answer


@pytest.mark.parametrize(
    ("service", "confidential", "uploads"), [("gitlab", False, 1), ("gitlab", True, 0), ("github", False, 0)]
)
async def test_a_draft_shows_its_pictures_once_or_links_to_them(tmp_path, service, confidential, uploads):
    async with world(tmp_path, service) as w:
        bot = w.host
        bot.forge, bot.drafts, bot.vcs = lambda repo: w.forge, MergeRequestCommands(bot).drafts, FakeVcs()
        bot.open_drafts, bot.store.get_blob = answering([]), answering(b"png")
        bot.requirement = answering(SimpleNamespace(confidential=confidential))
        bot.console = SimpleNamespace(link=answering("https://console.example/r/R1"))
        bot.vcs.read_file = answering("## Rollback")
        checkout = Checkout("shop", "req/R1", "main", token="c0ffee")
        words = {"title": "Export", "description": message("forge.please_review"), "card_url": ""}
        for _ in range(2):
            effect = OpenDraft(requirement="R1", checkout=checkout, pictures=[PICTURE], **words)
            await open_draft(SimpleNamespace(bot=bot, again=False), effect)
        [request] = w.lab.requests()
        description = request["description"]
        assert len(w.lab.uploads) == description.count("![](/uploads/") == description.count("CAPTION") == uploads
        assert ("console.example" in description, "## Rollback" in description) == (not uploads, not confidential)
