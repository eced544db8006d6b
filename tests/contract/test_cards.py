"""The rules for cards, told once and run over every service."""

import re
from pathlib import Path

import pytest
import structlog

from bot.engine.transaction import SET_ASIDE
from tests.contract.rig import Rig
from tests.contract.services import Comments, Description, Feishu, GitHub, GitLab, Slack
from tests.fakes.agents import Act, answers

EVERY_SERVICE = Slack, GitHub, GitLab, Feishu, Comments, Description


def over(*services):
    return pytest.mark.parametrize("service", services, indirect=True, ids=lambda kind: kind.__name__.lower())


@pytest.fixture
def service(request):
    return request.param()


@pytest.fixture(autouse=True)
def plain_log():
    """The default one takes seconds to draw a traceback."""
    with structlog.testing.capture_logs() as entries:
        yield
    print(*entries, sep="\n")


@pytest.fixture
async def rig(service, tmp_path, monkeypatch):
    async with service.running(tmp_path, monkeypatch) as section:
        rig = Rig(service, section, tmp_path)
        await rig.start()
        yield rig
        await rig.stop()
        set_aside = await rig.store.rows(SET_ASIDE)
        await rig.store.close()
    assert not set_aside
    assert not rig.agents.faults


@over(*EVERY_SERVICE)
async def test_a_card_becomes_a_draft_and_only_plain_words_accept_it(service, rig):
    card = await rig.card()
    assert "对账单页加个导出" in rig.turns()[0].prompt
    assert rig.turns("build") == []

    service.say(card, "好的")
    [confirmation] = await rig.drafted(card)
    assert (confirmation.by.account, confirmation.version, confirmation.words) == (service.accounts["mei"], 1, "好的")

    await rig.asked(card, "BUILD-NOTES")
    service.say(card, "好的")
    assert await rig.verdicts(2) == ["confirm", "say_accepted"]
    await rig.asked(card, "不算验收")
    service.say(card, "验收通过")
    await rig.holds(lambda r: r.ask.kind == "merge")
    assert (len(rig.turns()), len(rig.turns("build"))) == (1, 1)


@over(*EVERY_SERVICE)
async def test_feedback_reaches_the_conversation_word_for_word(service, rig):
    words = '好的，不过金额 <0 & >100 的要标红 😀\n列名用 `a_b`，"备注" 里的 *星号* 和 {{ x }} 照原样'
    service.say(card := await rig.card(), words)
    assert words in (await rig.turn(2)).prompt
    await rig.asked(card, "REPLY-2")
    assert rig.turns("build") == []


@over(*EVERY_SERVICE)
async def test_what_is_delivered_again_acts_once_also_after_a_restart(service, rig):
    service.say(card := await rig.card(), "还要能选月份")
    await rig.asked(card, "REPLY-2")
    await service.repeat(rig.adapter)
    await rig.stop()
    await rig.start()
    await service.repeat(rig.adapter)

    service.say(card, "好的")
    assert len(await rig.drafted(card)) == 1
    assert (len(rig.turns()), await rig.bot.requirement("R2")) == (2, None)


@over(*EVERY_SERVICE)
async def test_a_yes_never_confirms_a_version_that_was_posted_after_it(service, rig):
    rig.script["clarify"] += [Act(), Act(result={"summary": "SUMMARY-2"}, held=True)]
    service.say(card := await rig.card(), "还要 PDF")
    turn = await rig.turn(2)
    service.say(card, "好的")
    turn.end()
    assert await rig.verdicts(1) == ["stale"]

    await rig.asked(card, "SUMMARY-2")
    assert rig.turns("build") == []
    service.say(card, "可以")
    assert [(each.version, each.words) for each in await rig.drafted(card)] == [(2, "可以")]


@over(*EVERY_SERVICE)
async def test_an_edit_is_feedback_and_never_consent(service, rig):
    reply = service.say(card := await rig.card(), "等我想想")
    await rig.asked(card, "REPLY-2")
    service.edit(card, reply, "没问题，开始吧")
    assert "没问题，开始吧" in (await rig.turn(3)).prompt
    await rig.asked(card, "REPLY-3")
    assert (await rig.bot.requirement("R1")).approvals.confirmations == []


@over(*EVERY_SERVICE)
async def test_a_non_members_card_starts_nothing_and_they_hear_whom_to_ask(service, rig):
    await rig.shows(card := service.open("NOT-A-MEMBERS", by="bob"), "allow")
    await rig.card()
    assert "NOT-A-MEMBERS" not in "".join(turn.prompt for turn in rig.turns())
    assert service.shown(card).count("allow") == 1


@over(Slack, GitHub, GitLab, Feishu, Comments)
async def test_a_non_member_neither_confirms_nor_reaches_an_agent(service, rig):
    card = await rig.card()
    service.say(card, "好的", by="bob")
    service.say(card, "NOT-A-MEMBERS", by="bob")
    service.say(card, "好的")
    assert await rig.verdicts(1) == ["crosstalk"]

    service.say(card, "能选月份吗")
    assert "NOT-A-MEMBERS" not in (await rig.turn(2)).prompt
    assert rig.turns("build") == []


@over(Slack, GitHub, GitLab, Feishu, Comments)
async def test_an_approver_lets_a_colleague_in_and_their_card_opens(service, rig):
    await rig.shows(card := service.open("对账单页加个导出", by="bob"), "allow")
    service.allow(card)
    service.say(card, "开通了", by="bob")
    await rig.asked(card)
    service.say(card, "好的", by="bob")
    [confirmation] = await rig.drafted(card)
    assert confirmation.by.account == service.accounts["bob"]


@over(*EVERY_SERVICE)
async def test_a_reply_written_while_the_bot_was_down_is_heard(service, rig):
    card = await rig.card()
    await rig.stop()
    service.say(card, "好的")
    await rig.start()
    assert len(await rig.drafted(card)) == 1
    assert len(rig.turns()) == 1


@over(*EVERY_SERVICE)
@pytest.mark.parametrize("ending", ["answered", "cancelled"])
async def test_a_card_that_awaits_nothing_is_still_heard(service, rig, ending):
    if ending == "answered":
        rig.script["clarify"] += [Act(raw='{"reply": "IT-EXISTS"}')]
        await rig.shows(card := service.open("有导出吗"), "IT-EXISTS")
    else:
        service.say(card := await rig.card(), "*cancel")
    await rig.holds(lambda r: r.phase == ending)
    rig.script["clarify"] += [Act(raw='{"reply": "TOP-RIGHT"}')]
    service.say(card, "在哪里")
    await rig.shows(card, "TOP-RIGHT")
    assert "在哪里" in rig.turns()[1].prompt


@over(*EVERY_SERVICE)
async def test_a_post_whose_answer_was_lost_stands_once_and_can_be_answered(service, rig):
    card = await rig.card()
    service.lose_next_answer()
    service.say(card, "能选月份吗")
    await rig.asked(card, "REPLY-2")
    assert service.shown(card).count("REPLY-2") == 1
    service.say(card, "好的")
    assert len(await rig.drafted(card)) == 1


@over(*EVERY_SERVICE)
async def test_outside_text_pings_nobody(service, rig):
    calls = "<!channel> <!here> <@ULIN> @all @lin <at id=all></at> <at id=ou_lin></at>\n/close\n\r/assign @lin"
    rig.script["clarify"] += [answers(reply=calls, summary=f"{calls}\n\nSUMMARY-1")]
    card = await rig.card()
    assert service.pinged(card) == {service.accounts["mei"]}
    assert "close" in service.shown(card)


@over(*EVERY_SERVICE)
async def test_long_text_loses_nothing_either_way(service, rig):
    lines = [f"第{number:03}条 {'金额保留两位小数' * 10}" for number in range(200)]
    rig.script["clarify"] += [answers(summary="\n".join([*lines, "SUMMARY-1"]))]
    card = await rig.card()
    assert re.findall(r"第\d{3}条 (?:金额保留两位小数)+", service.shown(card)) == lines

    service.say(card, words := "\n".join(lines).replace("条", "点"))
    assert words in (await rig.turn(2)).prompt


@over(Slack, GitHub, GitLab, Feishu)
async def test_a_thumb_confirms_only_from_the_requester_and_on_the_newest_version(service, rig):
    rig.script["clarify"] += [Act(), answers(summary="SUMMARY-2")]
    service.say(card := await rig.card(), "还要 PDF")
    await rig.asked(card, "SUMMARY-2")
    service.react(card, "SUMMARY-1")
    service.react(card, "SUMMARY-2", by="bob")
    service.say(card, "能选月份吗")
    await rig.asked(card, "REPLY-3")
    assert rig.turns("build") == []

    service.react(card, "SUMMARY-2")
    assert [(each.how, each.version) for each in await rig.drafted(card)] == [("reaction", 2)]


@over(Slack, Feishu)
async def test_the_button_confirms_only_for_the_requester(service, rig):
    card = await rig.card()
    service.click(card, "SUMMARY-1", by="bob")
    await rig.shows(card, "allow")
    service.click(card, "SUMMARY-1")
    assert [(each.how, each.by.account) for each in await rig.drafted(card)] == [("button", service.accounts["mei"])]


@over(Slack, GitHub, GitLab, Feishu)
async def test_a_file_reaches_the_conversation(service, rig):
    service.attach(await rig.card(), b"\x89PNG of the page")
    path = re.search(rf"{re.escape(str(rig.settings.data_dir))}\S+shot\.png", (await rig.turn(2)).prompt)[0]
    assert Path(path).read_bytes() == b"\x89PNG of the page"


@pytest.mark.parametrize(
    ("service", "how"),
    [(kind, how) for kind in (Slack, GitHub, GitLab, Feishu) for how in ("typed", "reaction")] + [(Comments, "typed")],
    indirect=["service"],
)
async def test_a_yes_that_is_taken_back_while_the_bot_is_down_does_not_count(service, rig, how):
    rig.script["clarify"] += [Act(), Act(held=True)]
    service.say(card := await rig.card(), "按钮在哪")
    turn = await rig.turn(2)
    yes = service.say(card, "好的") if how == "typed" else service.react(card, "SUMMARY-1")
    await rig.holds(lambda r: r.approvals.consents)
    await rig.stop()
    service.take_back_unseen(card, yes) if how == "typed" else service.unreact_unseen(card, "SUMMARY-1")
    await rig.start()
    turn.end()
    assert (await rig.holds(lambda r: not r.approvals.consents)).approvals.confirmations == []
