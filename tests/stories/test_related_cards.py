"""Names, repeats, cards that are split off, plans that stay, and requirements in parts."""

import pytest

from bot.model.card_events import CardChanged
from bot.model.cards import Attachment
from bot.model.drafts import DraftChanged
from bot.text.progress import progress_of
from tests.fakes.agents import Act, answers
from tests.stories.story import LIN, repo

WITH_PLAN = answers(profile="standard", ui_change=True)


def parts(*after):
    return [
        {"title": f"TITLE-{number}", "summary": f"PART-{number}", "profile": "quick", "after": each}
        for number, each in enumerate(after, 1)
    ]


def merge(story, id):
    story.happen(DraftChanged(requirement=id, repo="shop", state="merged"))


def phases(story, *ids):
    return [story.overview(id).phase for id in ids]


def test_title_and_slug_name_the_post_the_draft_and_the_branch(story):
    story.script["clarify"] += [answers(title="对账单导出", slug="Statement Export/../x")]
    card = story.confirmed()
    [draft] = story.drafts()
    assert (draft.title, draft.branch) == ("[R1] 对账单导出", "req/R1-statement-export-x")
    assert "对账单导出" in story.posts(card)[0].text


def test_a_confidential_cards_slug_names_no_branch(story):
    story.script["clarify"] += [answers(title="裁员名单", slug="layoffs")]
    story.say(story.open(confidential=True), "好的")
    assert (story.drafts()[0].title, story.drafts()[0].branch) == ("[R1]", "req/R1")


def test_a_change_that_keeps_the_plan_goes_on_to_build_with_one_yes(story):
    story.script["clarify"] += [WITH_PLAN, answers(summary="SUMMARY-2", changes="CHANGE", keeps_plan=True)]
    story.script["build"] += [Act(held=True)]
    story.say(card := story.confirmed(), "好的")
    story.say(card, "改一点")
    assert "CHANGE" in story.last(card).text.split("SUMMARY-2")[0]

    story.say(card, "好的")

    assert story.steps() == ["plan", "plan_review", "build", "build", "review"]
    assert all(word in story.turns("build")[1].brief for word in ("CHANGE", "PLAN-NOTES", "half-built"))


def test_a_plan_that_she_has_not_confirmed_is_not_kept(story):
    story.script["clarify"] += [WITH_PLAN, answers(summary="SUMMARY-2", keeps_plan=True)]
    story.say(card := story.confirmed(), "改一点")
    story.say(card, "好的")
    assert story.steps() == ["plan", "plan_review"] * 2
    brief = story.turns("plan")[1].brief
    assert "SUMMARY-1" in brief and "T0001" not in brief


def test_old_summaries_are_not_replayed_to_the_conversation(story):
    story.script["clarify"] += [Act(), answers(summary="SUMMARY-2")]
    story.say(card := story.open(), "改")
    story.say(card, "再问一下")
    prompt = story.turns()[-1].prompt
    assert ("SUMMARY-1" in prompt, prompt.count("SUMMARY-2")) == (False, 1)


def test_status_says_what_is_done_and_left_without_paths_or_order_ids(story):
    story.script["build"] += [Act(held=True)]
    card = story.confirmed()
    story.turns("build")[0].write_report("DONE-1 改了 `shop/export.py`\nLEFT-1 见 T0001")

    story.say(card, "*status")
    text = story.last(card).text
    story.say(card, "进度怎么样")

    assert "DONE-1" in text and "LEFT-1" in text and ".py" not in text and "T000" not in text
    assert "LEFT-1" in story.turns("clarify")[-1].prompt


def test_progress_is_read_from_its_own_section_and_keeps_ordinary_slashes():
    report = "### 進度\n- 已完成：导入/导出 3/5，and/or\n- 还差 src/a/b.ts:12\n### 產出摘要\nlong technical notes\n"
    assert progress_of(report) == ["已完成：导入/导出 3/5，and/or", "还差 …"]


def test_a_note_for_a_running_worker_makes_no_post(story):
    story.script["build"] += [Act(held=True)]
    card = story.confirmed()
    posts = story.posts(card)
    said = story.say(card, "*note 两位小数")
    assert story.posts(card) == posts and said.id in story.chat.receipts
    assert "补充" in story.status(card)


def test_the_conversation_knows_the_channels_other_cards_but_no_confidential_or_foreign_one(begin):
    story = begin(repos=[repo("shop", places={"chat": ["C1", "C2"]})])
    story.open("@reqbot 对账单导出")
    story.open("@reqbot 搜尋框")
    story.open("@reqbot HIDDEN", confidential=True)
    story.open("@reqbot ELSEWHERE", place="C2")
    story.open("@reqbot 我那个搜索框怎么样了")
    prompt = story.turns()[-1].prompt
    assert prompt.index("- R2 (") < prompt.index("- R1 (")
    assert "HIDDEN" not in prompt and "ELSEWHERE" not in prompt


def test_a_repeat_links_to_the_first_card_and_goes_on_if_it_is_another_thing(story):
    first = story.open()
    story.script["clarify"] += [answers(same_as="r1"), answers(summary="OTHER-THING", profile="quick")]
    card = story.open()
    story.say(card, "好的")
    assert f"https://chat.example/{first.id}" in story.last(card).text
    assert (phases(story, "R2"), story.steps()) == (["answered"], [])

    story.say(card, "不是一回事")
    story.say(card, "好的")
    assert "OTHER-THING" in story.drafts()[0].description


@pytest.mark.parametrize("id", ["R1", "R2", "R9"])
def test_a_repeat_of_a_card_that_it_may_not_know_is_an_invalid_result(story, id):
    story.open("@reqbot HIDDEN", confidential=True)
    story.script["clarify"] += [answers(same_as=id)]
    card = story.open()
    assert story.overview("R2").recoveries == ["remind"]
    assert not any("HIDDEN" in post.text for post in story.posts(card))


def test_same_as_is_ignored_after_a_confirmation(story):
    story.open()
    story.script["clarify"] += [Act(), answers(same_as="R1")]
    story.say(story.confirmed(), "和 R1 一样吧")
    assert phases(story, "R2") == ["acceptance"]


def test_a_card_that_is_split_off_knows_where_it_came_from(story):
    story.chat.files["one"] = b"PNG"
    story.script["clarify"] += [Act(), answers(new_card="按钮改成蓝色")]
    story.script["build"] += [answers(pictures=[{"file": "after.png", "caption": "CAPTION"}])]
    story.say(card := story.open(attachments=[Attachment("shot.png", "one")]), "好的")
    story.say(card, "另外按钮改成蓝色")
    prompt = story.turns("clarify")[-1].prompt
    assert all(word in prompt for word in ("SUMMARY-1", story.drafts()[0].url, "shot.png", "R2/pictures/"))


class TestParts:
    def confirmed(self, story, *after):
        story.script["clarify"] += [answers(parts=parts(*after))]
        return story.confirmed()

    def test_one_yes_gives_each_part_a_card_and_a_draft_in_order(self, story):
        card = self.confirmed(story, [2], [], [1, 2])
        assert all(f"PART-{number}" in story.posts(card)[0].text for number in (1, 2, 3))
        assert phases(story, "R1", "R2", "R3", "R4") == ["parts", "waiting", "acceptance", "waiting"]
        assert [(story.overview(id).parent, story.overview(id).after) for id in ("R2", "R4")] == [
            ("R1", ["R3"]),
            ("R1", ["R2", "R3"]),
        ]
        assert len(story.turns("clarify")) == 1 and "SUMMARY-1" in story.turns("build")[0].brief

        for id in ("R3", "R2"):
            merge(story, id)
        assert "R2 TITLE-1 ✓ · R3 TITLE-2 ✓ · R4 TITLE-3 等验收" in story.status(card)
        merge(story, "R4")

        assert phases(story, "R1") == ["done"] and len(story.posts(card)) == 2
        assert [draft.title for draft in story.drafts()] == ["[R3] TITLE-2", "[R2] TITLE-1", "[R4] TITLE-3"]

    @pytest.mark.parametrize("after", [([],), ([2], [1]), ([1], []), ([], [3]), ([],) * 9])
    def test_too_few_too_many_or_a_circle_is_an_invalid_result(self, story, after):
        story.script["clarify"] += [answers(parts=parts(*after))]
        story.open()
        assert story.overview().recoveries == ["remind"]

    def test_changed_parts_are_a_new_version_that_an_old_yes_does_not_confirm(self, story):
        story.script["clarify"] += [answers(parts=parts([], [])), answers(parts=parts([], [1]))]
        old = story.last(card := story.open())
        story.say(card, "第二个等第一个")
        story.click(old)
        assert (story.requirement().summary.version, story.made_cards()) == (2, [])

    def test_parts_are_never_confirmed_by_silence(self, begin):
        story = begin(auto_confirm="1m")
        story.script["clarify"] += [answers(parts=parts([], []))]
        story.open()
        story.wait(300)
        assert phases(story, "R1") == ["clarify"]

    @pytest.mark.parametrize(("action", "ends"), [("confirm", "acceptance"), ("deny", "cancelled")])
    def test_she_is_asked_about_what_follows_a_cancelled_part(self, story, action, ends):
        card = self.confirmed(story, [], [1], [2], [])
        story.say(story.made_cards()[0], "*cancel")
        assert "R3" in story.last(card).text and phases(story, "R3") == ["waiting"]

        story.click(story.last(card), action=action)

        assert phases(story, "R3", "R4") == [ends, "waiting" if action == "confirm" else "cancelled"]
        assert story.requirement().ask is None
        if action == "deny":
            merge(story, "R5")
            assert phases(story, "R1") == ["done"] and "取消" in story.last(card).text

    def test_pausing_noting_and_cancelling_the_whole_reach_its_parts(self, story):
        story.script["build"] += [Act(held=True)] * 2
        card = self.confirmed(story, [], [1])
        story.say(card, "*pause")
        assert not story.turns("build")[0].running
        story.say(card, "*resume")
        story.say(card, "*note NOTE-1", LIN)
        assert story.turns("build")[1].running and "NOTE-1" in story.turns("build")[1].briefing.order.read_text()

        story.say(card, "*cancel")

        assert phases(story, "R1", "R2", "R3") == ["cancelled"] * 3

    def test_a_handover_of_the_whole_moves_the_parts_that_were_hers(self, story):
        card = self.confirmed(story, [], [1], [])
        first, _, third = story.made_cards()
        old = story.last(first)
        story.say(third, "*handover lin")

        story.say(card, "*handover ann")

        assert [story.overview(id).requester.name for id in ("R1", "R2", "R3", "R4")] == ["ann", "ann", "ann", "lin"]
        assert [person.name for person in story.overview("R2").waiting_for] == ["ann"]
        assert story.last(first) is not old and "ann" in story.last(first).text

    def test_a_later_version_keeps_changes_drops_and_adds_parts_by_title(self, story):
        card = self.confirmed(story, [], [], [])
        one, two, _, four = parts([], [], [], [])
        story.script["clarify"] += [answers(parts=[one, two | {"summary": "CHANGED"}, four])]
        story.say(card, "调整一下")
        assert len(story.turns("build")) == 3

        story.say(card, "好的")

        assert phases(story, "R2", "R3", "R4", "R5") == ["acceptance", "acceptance", "cancelled", "acceptance"]
        assert [turn.ref.requirement for turn in story.turns("build")[3:]] == ["R3", "R5"]

    def test_a_waiting_part_that_is_changed_on_its_own_card_still_waits(self, story):
        self.confirmed(story, [], [1])
        story.script["clarify"] += [answers(summary="CHANGED")]
        story.say(second := story.made_cards()[1], "改一下")
        merge(story, "R2")
        assert phases(story, "R3") == ["clarify"]
        story.say(second, "好的")
        assert "CHANGED" in story.drafts()[1].description

    def test_parts_of_a_card_that_becomes_confidential_do_too(self, story):
        card = self.confirmed(story, [], [1])
        story.happen(CardChanged(card=card, closed=False, confidential=True))
        assert all(story.overview(id).confidential for id in ("R2", "R3"))

    def test_a_restart_while_the_cards_are_opened_doubles_none(self, story):
        story.script["clarify"] += [answers(parts=parts([], [1], [1]))]
        card = story.open()
        story.chat.faults += ["lose the answer", 5]
        story.say(card, "好的")
        story.wait(1)
        story.restart()
        story.wait(10)
        assert len(story.made_cards()) == 3 and phases(story, "R2", "R3", "R4") == ["acceptance", "waiting", "waiting"]
