import asyncio
import itertools
import time
from types import SimpleNamespace

import pytest
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.web.async_client import AsyncWebClient

from bot.model.card_events import CardChanged, Clicked, Opened, Reacted, Said, Unsaid
from bot.model.cards import Button, CardRef
from bot.ports.cards import Outgoing
from bot.support import lookups
from tests.adapters.slack_rig import id_of, ref, rig_fixture  # noqa: F401
from tests.fakes.host import until


async def test_top_level_messages_open_and_replies_are_said(rig):
    await rig.start(leads=False)
    slack = rig.slack
    slack.add_channel("C5", "random")
    card = slack.say("C1", "UMEI", "<@UBOT>加个导出", files=[slack.upload("shot.png", b"png")])
    slack.event(card | {"type": "app_mention"})
    slack.say("C1", "UMEI", "还有这个")
    slack.reply(card, "UMEI", "好的", subtype="thread_broadcast")
    slack.reply(card, "UBOT", "noted")
    slack.say("C1", "ULIN", "joined", subtype="channel_join")
    slack.say("C1", "ULIN", "deployed", bot_id="B7")
    slack.say("C1", "ULIN", "[AI] from a workflow", bot_id="B7")
    slack.reply(slack.say("C5", "UMEI", "<@UBOT> elsewhere"), "ULIN", "indeed")
    slack.reply(slack.say("C9", "UBOT", "alert"), "ULIN", "*ack")
    slack.deliver("slash_commands", {"command": "/other"})
    await rig.settle()
    first, second, workflow = sorted(rig.heard(Opened), key=lambda opened: opened.at)
    assert (workflow.text, workflow.author.standing) == ("[AI] from a workflow", "bot")
    assert (first.card, first.text, first.tagged, first.at) == (ref(card), "@reqbot 加个导出", True, float(card["ts"]))
    assert [each.name for each in first.attachments] == ["shot.png"]
    assert (second.text, second.tagged) == ("还有这个", False)
    assert {(said.card.place, said.text) for said in rig.heard(Said)} == {("C1", "好的"), ("C9", "*ack")}


@pytest.mark.parametrize(
    ("channel", "user", "message", "standing"),
    [
        ("C1", {}, {}, "colleague"),
        ("G1", {}, {}, "member"),
        ("G1", {"is_restricted": True}, {}, "guest"),
        ("G1", {"team_id": "T2"}, {}, "outsider"),
        ("G1", {"team_id": "T2", "enterprise_user": {"teams": ["T1", "T2"]}}, {}, "member"),
        ("G1", {"is_bot": True}, {}, "bot"),
        ("G1", {}, {"bot_id": "B7"}, "bot"),
        ("C9", {}, {}, "colleague"),
    ],
)
async def test_standing(rig, channel, user, message, standing):
    rig.slack.channels["C9"]["is_private"] = True
    rig.slack.add_user("UX", "x", **user)
    await rig.start(leads=False)
    rig.slack.reply(rig.slack.say(channel, "UBOT", "hello"), "UX", "好的", **message)
    await rig.settle()
    assert [said.author.standing for said in rig.heard(Said)] == [standing]


async def test_people_are_looked_up_once_until_the_answer_is_old(rig, monkeypatch):
    await rig.start(leads=False)
    for _ in range(3):
        rig.slack.say("C1", "UMEI", "hi")
    await rig.settle()
    assert len(rig.slack.called("users.info")) == 1
    hours = itertools.count(time.monotonic(), 3600)
    monkeypatch.setattr(lookups, "time", SimpleNamespace(monotonic=hours.__next__))
    for is_guest in (False, True):
        rig.slack.users["ULIN"]["is_restricted"] = is_guest
        rig.slack.say("C1", "ULIN", "hi")
        await rig.settle()
    assert [opened.author.standing for opened in rig.heard(Opened)[3:]] == ["colleague", "guest"]


async def test_a_mention_is_one_word_that_cannot_pass_for_the_bot(rig):
    rig.slack.add_user("UA", "🌸 Mei Wang (PM)")
    rig.slack.add_user("UB", "reqbot")
    await rig.start(leads=False)
    rig.slack.say("G1", "ULIN", "<@UA>看看 <@UB> <@UNOBODY>")
    await rig.settle()
    [opened] = rig.heard(Opened)
    assert (opened.text, opened.tagged) == ("@Mei_Wang_PM 看看 @_reqbot @UNOBODY", False)
    assert [(each.account, each.standing) for each in opened.mentions] == [
        ("UA", "colleague"),
        ("UB", "colleague"),
        ("UNOBODY", "outsider"),
    ]


async def test_edits_and_deletions_are_heard_and_previews_are_not(rig):
    await rig.start(leads=False)
    card = rig.slack.say("C1", "UMEI", "[AI] one")
    rig.requirement(card)
    reply = rig.slack.reply(card, "UMEI", "two")
    rig.slack.unfurl(reply)
    rig.slack.edit(reply, "three")
    rig.slack.unfurl(reply)
    rig.slack.edit(card, "[AI] four")
    rig.slack.delete(reply)
    rig.slack.delete(card)
    await rig.settle()
    assert [(said.id, said.text, bool(said.edit)) for said in rig.heard(Said)] == [
        (id_of(reply), "two", False),
        (id_of(reply), "three", True),
        (id_of(card), "[AI] four", True),
    ]
    assert rig.heard(Unsaid) == [Unsaid(card=ref(card), id=id_of(each)) for each in (reply, card)]
    assert rig.host.events[-1] == CardChanged(card=ref(card), closed=True)


async def test_a_mention_added_by_an_edit_opens_the_card(rig):
    await rig.start(leads=False)
    rig.slack.edit(rig.slack.say("C1", "UMEI", "导出"), "<@UBOT> 导出")
    await rig.settle()
    assert [opened.tagged for opened in rig.heard(Opened)] == [False, True]


async def test_reactions_and_clicks(rig):
    cards = (await rig.start(leads=False)).cards["slack"]
    card = rig.slack.say("C1", "UMEI", "[AI] one")
    posted = await cards.post(ref(card), Outgoing("OK?", "m1", "ask", [Button("confirm", 3, "好的")]))
    await cards.receipt(ref(card), id_of(card))
    [ask] = rig.slack.bot_posts(card)
    rig.slack.react(ask, "UMEI", "+1::skin-tone-3")
    rig.slack.react(ask, "UMEI", "+1::skin-tone-3", remove=True)
    rig.slack.click(ask, "UMEI")
    await rig.settle()
    assert [(each.post, each.removed) for each in rig.heard(Reacted)] == [(posted.id, False), (posted.id, True)]
    [click] = rig.heard(Clicked)
    assert (click.card, click.action, click.serial, click.author.name) == (ref(card), "confirm", 3, "mei")
    assert click.at > posted.at


async def test_a_direct_conversation_has_the_person_as_its_place(rig):
    cards = (await rig.start(leads=False)).cards["slack"]
    lin = CardRef.direct("slack", "ULIN")
    posted = await cards.post(lin, Outgoing("down", "m1", buttons=[Button("ack", 1, "Mine")]))
    [alert] = rig.slack.bot_posts("DULIN")
    rig.slack.say("DULIN", "ULIN", "*status")
    rig.slack.reply(alert, "ULIN", "*ack")
    rig.slack.click(alert, "ULIN")
    await rig.settle()
    in_thread = CardRef("slack", "@ULIN", posted.id)
    assert {said.text: said.card for said in rig.heard(Said)} == {"*status": lin, "*ack": in_thread}
    assert rig.heard(Clicked)[0].card == in_thread
    await cards.post(in_thread, Outgoing("thanks", "m2"))
    assert len(rig.slack.bot_posts(alert)) == 1


async def test_a_slow_lookup_holds_up_its_own_thread_only(rig):
    await rig.start(leads=False)
    slow, other = rig.slack.say("C1", "UMEI", "slow"), rig.slack.say("C1", "UMEI", "other")
    await rig.settle()
    gate = rig.slack.hold("users.info")
    rig.slack.reply(slow, "ULIN", "wait")
    rig.slack.reply(slow, "UMEI", "好的")
    rig.slack.reply(other, "UMEI", "meanwhile")
    await until(lambda: rig.slack.envelopes[-1].acked)
    assert [envelope.acked for envelope in rig.slack.envelopes[-3:]] == [False, False, True]
    gate.set()
    await rig.settle()
    assert [said.text for said in rig.heard(Said)] == ["meanwhile", "wait", "好的"]


async def test_nothing_is_acknowledged_before_it_is_stored(rig):
    await rig.start(leads=False)
    storing, stored = asyncio.Event(), asyncio.Event()

    async def submit(*events):
        storing.set()
        await stored.wait()

    rig.host.submit = submit
    rig.slack.say("C1", "UMEI", "[AI] one")
    await storing.wait()
    echo = rig.slack.event({"type": "user_typing"})
    await until(lambda: echo.acked)
    assert not rig.slack.envelopes[0].acked
    stored.set()
    await rig.settle()


@pytest.mark.parametrize("end", ["cut", "ask_to_reconnect"])
async def test_the_connection_comes_back(rig, end):
    await rig.start(leads=False)
    [old] = rig.slack.sockets
    getattr(rig.slack, end)()
    await until(lambda: rig.slack.sockets and old not in rig.slack.sockets)
    rig.slack.event({"type": "reaction_added"})  # broken, and no reason to stop listening
    rig.slack.say("C1", "UMEI", "still there?")
    await until(lambda: rig.texts() == ["still there?"])
    assert len(rig.slack.sockets) == 1


async def test_the_bots_own_post_is_not_handed_on_when_its_acknowledgement_fails(rig, monkeypatch):
    async def fail(client, response):
        raise ConnectionResetError

    monkeypatch.setattr(SocketModeClient, "send_socket_mode_response", fail)
    await rig.start(leads=False)
    card = rig.slack.say("C1", "UBOT", "a card", bot_id="BBOT")
    rig.slack.reply(card, "UBOT", "OK?", bot_id="BBOT")
    rig.slack.reply(card, "UMEI", "好的")
    await until(lambda: "好的" in rig.texts())
    await asyncio.sleep(0.05)
    assert rig.texts() == ["好的"]


async def test_bolt_builds_no_web_client_for_an_event(rig, monkeypatch):
    """This rests on a private method of Bolt's app."""
    await rig.start(leads=False)
    monkeypatch.setattr(AsyncWebClient, "__init__", lambda *_, **__: pytest.fail("a client was built"))
    rig.slack.say("C1", "UMEI", "[AI] one")
    await until(lambda: rig.texts() == ["[AI] one"])
