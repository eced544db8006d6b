import json

import pytest

from tests.fakes.gitlab import PROJECT
from tests.fakes.tracker import FileTracker
from tests.process.harness import World, until

UI_CHANGE = {"summary": "加导出按钮。", "profile": "standard", "ui_change": True}


def serving(world, tracker, mode, **fields):
    section = tracker.section(mode, poll="200ms")
    section["fields"] = {key: value for key, value in (section["fields"] | fields).items() if value}
    people = {"mei": {"files": "mei"}, "lin": {"files": "lin"}}
    repos = [world.repo.settings(gitlab_project=PROJECT)]
    return world.machine(language="zh-CN", trackers=[section], people=people, repos=repos, slack=None, alerts=None)


async def confirmations(bot):
    shown = json.loads((await bot.cli("show", "R1", "--json")).stdout)
    return [(each["kind"], each["version"], each["words"], each["anonymous"]) for each in shown["confirmations"]]


@pytest.mark.parametrize("comment_time", ["at", None])
async def test_comments_take_a_card_to_a_draft_across_a_kill(tmp_path, comment_time):
    async with World(tmp_path) as world:
        tracker = FileTracker(tmp_path / "cards")
        card = tracker.open("[AI] 对账单导出", "对账单页加个导出")
        bot = await serving(world, tracker, "comments", comment_time=comment_time).start()
        await until(lambda: tracker.posts(card))
        await bot.kill()
        tracker.comment(card, "好的")
        await bot.start()
        await until(lambda: "还没上线" in tracker.posts(card)[-1] and tracker.card(card)["status"] == "in review")

        [draft] = world.gitlab.requests()
        ask, echo, delivery = tracker.posts(card)
        assert "需求第 1 版" in ask and "原话“好的”" in echo and draft["web_url"] in delivery
        assert await confirmations(bot) == [("requirement", 1, "好的", False)]
        assert [turn["step"] for turn in world.agent.turns()] == ["clarify", "build", "review"]


async def test_a_description_takes_a_card_to_a_draft_across_a_kill_and_no_stray_yes_counts(tmp_path):
    async with World(tmp_path) as world:
        world.agent.will("clarify", UI_CHANGE | {"business_questions": [{"text": "格式？", "recommended": "Excel"}]})
        world.agent.will("clarify", {"summary": "加导出按钮，导出 CSV。"})
        world.agent.will("plan", {"status": "done", "summary": "按钮在筛选右边。", "ui_change": True})
        tracker = FileTracker(tmp_path / "cards")
        card = tracker.open("【AI】对账单导出", "对账单页加个导出")

        async def shows(words, times=1):
            await until(lambda: tracker.text(card).count(words) == times)
            return tracker.text(card)

        bot = await serving(world, tracker, "description").start()
        first_version = await shows("- Q1：")
        tracker.fill(card, "Q1", "要 CSV")
        await shows("需求第 2 版")
        tracker.fill(card, "确认", "按你说的来", first_version)
        assert "导出 CSV" in await shows("这次确认没算")
        await bot.kill()
        tracker.fill(card, "确认", "好的")
        await bot.start()
        await shows("- 方案确认：")
        tracker.append(card, "确认：可以")
        await shows("收到回复：可以")
        assert not world.agent.turns("build")
        tracker.append(card, "没问题")
        text = await shows("还没上线")

        [draft] = world.gitlab.requests()
        assert text.startswith("对账单页加个导出\n\n---") and text.count(draft["web_url"]) == 1
        assert text.count("能编辑这张卡的人代 mei") == 2
        assert await confirmations(bot) == [("requirement", 2, "好的", True), ("plan", 1, "没问题", True)]
        _, answered = world.agent.turns("clarify")
        assert "Q1：要 CSV" in answered["prompt"]


async def test_a_refused_description_opens_once_its_author_is_a_member(tmp_path):
    async with World(tmp_path) as world:
        tracker = FileTracker(tmp_path / "cards")
        card = tracker.open("[AI] 对账单导出", "对账单页加个导出", user="bo")
        bot = await serving(world, tracker, "description").start()
        await until(lambda: "还不是成员" in tracker.text(card))
        bot.settings["people"]["bo"] = {"files": "bo"}
        await bot.restart()
        tracker.append(card, "好的")
        await until(lambda: "需求第 1 版" in tracker.text(card))
        assert await confirmations(bot) == []
