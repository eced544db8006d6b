"""Searching for requirements, and the other cards that a conversation is told of."""

import pytest

from bot.app import queries
from bot.engine.other_cards import most_alike
from bot.model import tags
from bot.model.card_events import CardChanged
from bot.model.cards import Person
from bot.model.durations import DAY
from tests.stories.story import Story, repo

XIAOMEI = Person("chat", "U7", "王小美")


@pytest.fixture
def story(tmp_path):
    places = {"chat": ["C1", "C2"]}
    story = Story(tmp_path, repos=[repo("shop", places=places)], health={"every": "1d", "min_free_mb": 0})
    yield story
    story.close()


def test_search_ignores_script_width_case_and_order_and_counts_follow_it(story):
    story.configure(people=story.bot.settings.people | {"mary": {"chat": "U7"}})
    story.open("@reqbot 对账单页加个导出Excel按钮")
    story.open("@reqbot 搜尋框支援繁體", by=XIAOMEI)
    for _ in range(10):
        story.open("@reqbot Export orders as CSV")
    expected = {
        "對帳單": ["R1"],
        "按钮 excel": ["R1"],
        "繁体": ["R2"],
        "框": ["R2"],
        "小美": ["R2"],
        "Mary 搜寻": ["R2"],
        "Ｒ１２": ["R12"],
        "r1": ["R1"],
        "#12 csv EXP": ["R12"],
        "对账单 csv": [],
        "账对": [],
        '"*': [],
    }

    found = {text: [each.id for each in story.run(queries.overviews(story.store, search=text))] for text in expected}

    assert found == expected
    assert story.run(queries.counts(story.store, [tags.ALL, tags.WAITING, tags.PAUSED], "orders")) == [10, 10, 0]
    assert story.run(queries.counts(story.store, [tags.ALL], " ")) == [12]


def test_other_cards_are_from_the_same_channel_never_confidential_and_the_most_alike_first(story):
    def others(text):
        return [each.id for each in story.run(most_alike(story.bot, own, text))]

    story.open("@reqbot 商品列表加个搜索框")
    story.open("@reqbot 对账单页加个导出")
    story.open("@reqbot 商品列表加个搜索框", place="C2")
    story.happen(CardChanged(card=story.open("@reqbot 搜索框的漏洞"), closed=False, confidential=True))
    story.happen(CardChanged(card=story.open("@reqbot 搜索框写错了"), closed=True))
    story.say(story.open("@reqbot 首页换一张大图"), "*cancel")
    own = story.open("@reqbot 搜索框")

    assert sorted(others("随便")) == ["R1", "R2", "R6"]
    assert others("我那個搜索框的需求怎麼樣了")[0] == "R1"
    assert others("對賬單能不能導出")[0] == "R2"
    assert others("首页大图")[0] == "R6"
    assert [others(text)[0] for text in ("搜尋壞了", "匯出報表")] == ["R1", "R2"]
    story.kill()
    story.wait(31 * DAY)
    assert sorted(others("首页大图")) == ["R1", "R2"]
