import pytest

from bot.engine.card_effects import with_answer_link
from bot.model.cards import message
from bot.model.notice import Notice
from tests.fakes.host import FakeHost


class Console:
    async def link(self, requirement=""):
        return f"https://bot.example/{requirement}"


@pytest.mark.parametrize("language", ["zh-CN", "zh-TW", "en"])
@pytest.mark.parametrize(
    ("type", "fields", "with_console", "without"),
    [
        ("waiting", {"requirement": "R1"}, "<https://bot.example/R1>", "`reqbot reply R1`"),
        ("waiting", {"requirement": "R1", "card_url": "https://git.example/1"}, None, None),
        ("alert", {}, "<https://bot.example/>", "`reqbot alerts ack`"),
        ("alert", {"details": {"recovered": True}}, None, None),
        ("digest", {}, "<https://bot.example/>", None),
    ],
)
async def test_a_notice_says_where_to_answer_it(language, type, fields, with_console, without, tmp_path):
    bot = FakeHost(tmp_path, language=language)
    for bot.console, added in [(Console(), with_console), (None, without)]:
        text = await with_answer_link(bot, "news", Notice(type, 0, message("unused"), **fields))
        assert added in text if added else text == "news"
