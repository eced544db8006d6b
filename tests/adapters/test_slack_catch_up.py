import asyncio

import pytest
from structlog.testing import capture_logs

from adapters.slack.catch_up import SlackCatchUp
from bot.model.card_events import CardChanged, Opened, Reacted, Said, Unsaid
from bot.model.cards import CardRef
from bot.ports.cards import Outgoing
from tests.adapters.slack_rig import id_of, ref, rig_fixture  # noqa: F401
from tests.fakes.host import until


async def ran_once(rig):
    await rig.start()
    await rig.caught_up()
    await rig.stop()


@pytest.mark.parametrize("clock_ahead", [0, 3600, -3600])
async def test_the_first_start_takes_no_old_card_and_the_next_misses_none(rig, clock_ahead):
    rig.slack.page_size, rig.slack.clock_ahead = 2, clock_ahead - 5
    rig.slack.say("C1", "UMEI", "<@UBOT> long ago")
    rig.slack.clock_ahead = clock_ahead
    await ran_once(rig)
    cards = [rig.slack.say("C1", "UMEI", f"[AI] {n}") for n in range(5)]
    for n in range(3):
        rig.slack.reply(cards[0], "UMEI", f"more {n}")
    await rig.start()
    await until(lambda: len(rig.heard(Opened)) == 5)
    assert rig.texts() == ["[AI] 0", "more 0", "more 1", "more 2", "[AI] 1", "[AI] 2", "[AI] 3", "[AI] 4"]


async def test_what_was_done_on_an_open_card_meanwhile_comes_in_one_call(rig):
    card = rig.slack.say("C1", "UMEI", "[AI] one")
    ask = rig.requirement(card, asks=True)
    reply = rig.slack.reply(card, "UMEI", "CSV")
    await rig.start()
    await until(lambda: f"chat/cursor/slack/{id_of(card)}" in rig.host.store.values)
    await rig.stop()
    rig.slack.edit(reply, "Excel")
    rig.slack.reply(card, "UMEI", "好的")
    rig.slack.react(ask, "UMEI", "+1")
    rig.slack.edit(card, "[AI] two")
    calls = []

    async def submit(*events):
        calls.append(events)

    rig.host.submit = submit
    await rig.start()
    await until(lambda: calls)
    assert {(said.text, bool(said.edit)) for said in calls[0] if isinstance(said, Said)} == {
        ("[AI] two", True),
        ("Excel", True),
        ("好的", False),
    }
    assert [(each.post, each.name) for each in calls[0] if isinstance(each, Reacted)] == [(id_of(ask), "+1")]


async def test_finished_cards_alerts_mentions_and_direct_messages_are_caught_up_too(rig):
    done, talk = rig.slack.say("C1", "UMEI", "done long ago"), rig.slack.say("C1", "UMEI", "lunch?")
    report = rig.slack.say("C1", "UMEI", "it is broken")
    rig.requirement(done, phase="done")
    await rig.cards().post(CardRef.direct("slack", "ULIN"), Outgoing("down", "m1"))
    await ran_once(rig)
    rig.slack.reply(done, "UMEI", "one more thing")
    rig.slack.reply(talk, "ULIN", "noodles")
    rig.slack.reply(report, "ULIN", "<@UBOT> fix it")
    rig.slack.reply(rig.slack.say("C9", "UBOT", "down"), "ULIN", "*ack")
    rig.slack.say("DULIN", "ULIN", "*queue")
    await rig.start()
    await until(lambda: sorted(rig.texts()) == ["*ack", "*queue", "@reqbot fix it", "one more thing"])


@pytest.mark.parametrize("has_replies", [False, True])
async def test_a_card_deleted_meanwhile_is_closed(rig, has_replies):
    card = rig.slack.say("C1", "UMEI", "[AI] one")
    rig.requirement(card, asks=has_replies)
    rig.slack.delete(card)
    await rig.start()
    erased, closed = (await until(lambda: rig.host.events))[:2]
    assert (erased, closed) == (Unsaid(card=ref(card), id=id_of(card)), CardChanged(card=ref(card), closed=True))


async def test_a_reply_brings_the_card_that_was_missed(rig):
    await rig.start(leads=False)
    rig.slack.silent = True
    card = rig.slack.say("C1", "UMEI", "[AI] one")
    rig.slack.reply(card, "UMEI", "two")
    rig.slack.silent = False
    rig.slack.reply(card, "UMEI", "three")
    await until(lambda: rig.slack.envelopes[-1].acked)
    assert rig.texts() == ["[AI] one", "two", "three"]


async def test_a_silent_socket_loses_nothing(rig, monkeypatch):
    monkeypatch.setattr(SlackCatchUp, "channel_interval", 0.1)
    rig.requirement(card := rig.slack.say("C1", "UMEI", "[AI] one"))
    await rig.start()
    await until(lambda: rig.slack.called("conversations.replies"))
    rig.slack.silent = True
    rig.slack.reply(card, "UMEI", "anyone?")
    await until(lambda: rig.texts() == ["anyone?"])


async def test_a_failed_lookup_is_not_acknowledged_and_the_leader_reads_it_later(rig):
    await rig.start(listens=False)
    await rig.start(leads=False)
    await until(lambda: len(rig.slack.called("conversations.history")) >= 3)
    rig.slack.fail("users.info", 500, times=1000)  # a round of the leader's may meet it before the listener does
    with capture_logs() as logs:
        rig.slack.reply(rig.slack.say("C1", "UMEI", "[AI] one"), "ULIN", "two")
        await until(lambda: any("was not stored" in each["event"] for each in logs))
    rig.slack.mend()
    await until(lambda: rig.texts() == ["[AI] one", "two"])
    assert not rig.slack.envelopes[0].acked


async def test_what_the_store_refused_is_read_again_once_it_is_back(rig):
    await rig.start()
    await rig.caught_up()
    rig.host.refusal = OSError("disk full")
    rig.slack.say("C1", "UMEI", "[AI] one")
    [problem] = await until(lambda: rig.host.problems["slack catch-up"])
    assert problem.content == "disk full"
    rig.host.refusal = None
    await until(lambda: rig.texts() == ["[AI] one"] and not rig.host.problems["slack catch-up"])
    assert not rig.slack.envelopes[0].acked


async def test_a_read_that_broke_off_is_done_again(rig):
    await ran_once(rig)
    rig.requirement(card := rig.slack.say("C1", "UBOT", "made by the bot"))
    rig.slack.page_size = 1
    for text in "abc":
        rig.slack.reply(card, "UMEI", text)
    rig.slack.fail("conversations.replies", None)
    rig.slack.fail("conversations.replies", 500)
    await rig.start()
    await until(lambda: rig.texts() == ["a", "b", "c"] and not rig.host.problems["slack catch-up"])


async def test_one_channel_without_the_bot_stops_no_other(rig):
    await ran_once(rig)
    rig.slack.channels["C1"]["is_member"] = False
    rig.slack.say("G1", "UMEI", "[AI] one")
    await rig.start()
    await until(lambda: rig.texts() == ["[AI] one"])
    assert "/invite" in (await until(lambda: rig.host.problems["slack catch-up"]))[0].content


async def test_among_many_cards_those_that_moved_come_first_and_the_limit_holds(rig):
    cards = [rig.slack.say("C1", "UMEI", f"[AI] {n}") for n in range(300)]
    for card in cards:
        rig.requirement(card, asks=True)
    await rig.start(listens=False, leads=False)
    for card in cards[:20]:
        rig.slack.reply(card, "UMEI", "好的")
    # No socket: its opening is a second gap, after which the threads that are being read just then are read again.
    adapter = await rig.start(listens=False)
    await until(lambda: len(rig.texts()) == 20 and len(rig.slack.called("conversations.replies")) >= 30)
    reads, roots = [call["ts"] for call in rig.slack.called("conversations.replies")], [card["ts"] for card in cards]
    assert (sorted(reads[:20]), sorted(reads[20:])) == (roots[:20], roots[-10:])
    for card in cards[-30:]:  # live work does not wait for the allowance
        await adapter.cards["slack"].read(ref(card), None, [])
    assert len(rig.slack.called("conversations.replies")) == 30 + 30


async def test_a_channels_problem_clears_soon_after_the_bot_is_invited(rig):
    rig.slack.channels["C1"]["is_member"] = rig.slack.channels["C9"]["is_member"] = False
    await rig.start()
    await until(lambda: rig.host.problems.get("slack catch-up"))

    rig.slack.channels["C1"]["is_member"] = True
    await until(lambda: not rig.host.problems["slack catch-up"])


async def test_the_alert_channel_takes_commands_and_no_cards(rig):
    await rig.start(listens=False, leads=False)
    for text in ("<@UBOT> 加个导出", "*silence 1h"):
        rig.slack.say("C9", "ULIN", text)
    await rig.start()
    await until(lambda: "*silence 1h" in rig.texts())
    for text in ("[AI] 加个导出", "<@UBOT> ack"):
        rig.slack.say("C9", "ULIN", text)

    await until(lambda: "@reqbot ack" in rig.texts())
    assert set(rig.texts()) == {"*silence 1h", "@reqbot ack"}


async def test_a_reply_deleted_meanwhile_is_found_and_one_that_only_joined_the_card_is_not(rig):
    rig.requirement(card := rig.slack.say("C1", "UMEI", "[AI] one"), asks=True)
    kept, deleted = rig.slack.reply(card, "UMEI", "two"), rig.slack.reply(card, "UMEI", "oops")
    joined = rig.slack.say("C1", "UMEI", "and this")
    rig.host.replies["R1"] = [*map(id_of, (card, kept, deleted, joined)), "from-the-console"]
    rig.slack.delete(deleted)
    await rig.start()
    assert {each.id for each in await until(lambda: rig.heard(Unsaid))} == {id_of(deleted)}


async def test_a_reply_on_a_finished_card_far_up_the_channel_is_found(rig):
    rig.requirement(done := rig.slack.say("C1", "UMEI", "done long ago"), phase="done")
    rig.slack.history["C1"] += [{"ts": f"{float(done['ts']) + n / 1e6:.6f}", "user": "UBOT"} for n in range(1, 500)]
    await asyncio.sleep(0.01)
    await ran_once(rig)
    rig.slack.reply(done, "UMEI", "one more thing")
    await rig.start()
    await until(lambda: rig.texts() == ["one more thing"])


@pytest.mark.parametrize("is_live", [True, False])
async def test_half_an_emoji_stops_neither_a_delivery_nor_a_read(rig, is_live):
    await rig.start(listens=is_live, leads=False)
    forwarded = [{"is_share": True, "text": "b\ud83d"}]
    card = rig.slack.say("C1", "UMEI", "[AI] a\ud83d", files=[rig.slack.upload("c\ud83d", b"")], attachments=forwarded)
    rig.slack.reply(card, "UBOT", "the bot's own \ud83d")
    await (rig.settle() if is_live else rig.start(listens=False))
    [opened] = await until(lambda: rig.host.events)
    assert (opened.text, opened.attachments[0].name) == ("[AI] a?\n> b?", "c?")
    assert await rig.cards().read(ref(card), None, []) == []
