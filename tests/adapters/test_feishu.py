"""The Feishu adapter, on the real SDK, against a fake organisation."""

import asyncio
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from pydantic import ValidationError

pytest.importorskip("lark_channel", reason="the extra feishu is not installed")

from adapters.feishu import configure, markup
from adapters.feishu.adapter import FeishuAdapter
from adapters.feishu.scopes import SCOPES
from adapters.feishu.settings import LARK, FeishuSettings
from bot.model.card_events import CardChanged, Clicked, Opened, Reacted, Said, Unsaid
from bot.model.cards import Button, CardRef, Person
from bot.model.limits import ATTACHMENT_BYTES
from bot.model.overview import Overview
from bot.model.pictures import Picture
from bot.ports.cards import Outgoing, Uploaded, mention
from bot.ports.errors import Gone, RateLimited, Refused, Unpostable
from bot.support import catch_up, chat_adapter, lookups
from bot.support.directory import Channel, channels_named, people_named
from bot.support.pacing import woken
from bot.text.replies import consent_emoji, read_reply
from tests.fakes.feishu import BOT, HEAR_ALL, REACT, SECRETS, UPLOAD, FakeFeishu
from tests.fakes.host import FakeHost, until

YES = [Button("confirm", 3, "确认"), Button("deny", 3, "不要")]


class Rig:
    def __init__(self, feishu, folder):
        self.feishu, self.tasks = feishu, []
        self.host = FakeHost(
            folder,
            secrets=dict(SECRETS),
            sections={"feishu": FeishuSettings(domain=feishu.url)},
            repos=[{"name": "shop", "path": folder, "places": {"feishu": ["oc_shop", "oc_open"]}}],
        )
        self.build()

    def build(self):
        self.adapter = FeishuAdapter(self.host)
        self.cards = self.adapter.cards["feishu"]

    def configure(self, **settings):
        self.host.settings = self.host.settings.model_copy(update=settings)

    async def serve(self, poll=False):
        await self.adapter.start()
        self.tasks = [asyncio.create_task(work()) for work in [self.adapter.listen, *[self.adapter.poll] * poll]]
        await until(lambda: self.feishu.sockets)

    async def stop(self):
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)
        await self.adapter.close()
        await until(lambda: not self.feishu.sockets)
        self.build()

    def card(self, chat="oc_shop", phase="clarify"):
        """A card that the bot knows already."""
        message, now = self.feishu.say(chat, "ou_mei", "@reqbot 加个导出"), time.time()
        card = CardRef("feishu", chat, message.id)
        self.host.overviews.append(
            Overview("R1", "导出", phase, card, "", Person("feishu", "ou_mei", "小美"), now, now)
        )
        return message, card

    async def ask(self, card, marker="ask1"):
        posted = await self.cards.post(card, Outgoing("可以吗", marker, "ask", YES))
        for overview in self.host.overviews:
            overview.ask_posts = [posted.id] if overview.card == card else overview.ask_posts
        return self.feishu.messages[posted.id]

    def of(self, kind):
        return [event for event in self.host.events if isinstance(event, kind)]

    async def heard(self, kind):
        await until(lambda: self.feishu.deliveries[-1].acknowledged)
        return self.of(kind)

    async def problems(self):
        return [problem.content for probe in self.adapter.probes() for problem in await probe.run()]


@pytest.fixture
async def feishu():
    async with FakeFeishu() as feishu:
        yield feishu


@pytest.fixture
async def rig(feishu, tmp_path, monkeypatch):
    monkeypatch.setattr(chat_adapter, "_FIRST_RETRY", 0.02)
    monkeypatch.setattr(catch_up, "_FIRST_RETRY", 0.02)
    yield (rig := Rig(feishu, tmp_path))
    await rig.stop()
    await rig.adapter.close()


# Hearing


async def test_a_mention_is_a_card_and_its_thread_and_quotes_hold_the_talk(rig, feishu):
    await rig.serve()
    card = feishu.say("oc_shop", "ou_mei", "@reqbot加个导出，问 @ou_lin @_all")
    feishu.say("oc_shop", "ou_mei", "午饭吃什么")
    feishu.reply(card, "ou_mei", "@reqbot 好的")
    feishu.quote(card, "ou_lin", "要 Excel")
    tagged, untagged = await rig.heard(Opened)
    assert (tagged.text, tagged.tagged, untagged.tagged) == ("@reqbot 加个导出，问 @Lin_Wei @all", True, False)
    assert (tagged.card, tagged.at) == (CardRef("feishu", "oc_shop", card.id), card.created / 1000)
    assert tagged.author == Person("feishu", "ou_mei", "小美", "member")
    assert tagged.mentions == [Person("feishu", "ou_lin", "Lin_Wei", "colleague")]
    assert [(said.card, said.text) for said in rig.of(Said)] == [
        (tagged.card, "@reqbot 好的"),
        (tagged.card, "要 Excel"),
    ]
    assert feishu.pings


@pytest.mark.parametrize(
    ("chat", "user", "standing"),
    [
        ("oc_shop", "ou_bo", "member"),
        ("oc_open", "ou_bo", "colleague"),
        ("oc_alerts", "ou_bo", "colleague"),
        ("oc_shop", "ou_guest", "outsider"),
    ],
)
async def test_only_colleagues_in_a_repositorys_private_chat_are_members(rig, feishu, chat, user, standing):
    feishu.add_chat("oc_alerts", "告警", private=True)
    feishu.page_size = 2
    root, card = rig.card(chat)
    await rig.serve()
    ask = await rig.ask(card)
    feishu.reply(root, user, "好的")
    feishu.react(ask, user)
    feishu.click(ask, user)
    await until(lambda: len(rig.host.events) == 3)
    assert {event.author for event in rig.host.events} == {Person("feishu", user, feishu.users[user]["name"], standing)}


async def test_bots_are_known_as_bots_and_chats_that_are_not_listed_are_not_heard(rig, feishu):
    feishu.add_chat("oc_else", "别的群")
    root, _ = rig.card()
    await rig.serve()
    feishu.say("oc_else", "ou_mei", "@reqbot 加个导出")
    feishu.say("oc_shop", "ou_robot", "@reqbot 加个导出")
    feishu.event("im.chat.updated_v1", {"chat_id": "oc_shop"})
    feishu.reply(root, "ou_robot", "好的")
    await until(lambda: all(each.acknowledged for each in feishu.deliveries[1:]))
    assert [(type(event), event.author.standing) for event in rig.host.events] == [(Opened, "bot"), (Said, "bot")]


async def test_a_colleague_named_like_the_bot_is_not_the_bot(rig, feishu):
    feishu.add_user("ou_twin", "reqbot")
    await rig.serve()
    feishu.say("oc_shop", "ou_mei", "@ou_twin 看一下")
    assert not (await rig.heard(Opened))[0].tagged


async def test_rich_text_images_and_files_are_read(rig, feishu, tmp_path):
    await rig.serve()
    image, file = feishu.upload(b"PNG", "image"), feishu.upload(b"[1, 2]")
    lines = [
        [{"tag": "at", "user_id": "@reqbot"}, {"tag": "text", "text": "照", "style": ["bold"]}],
        [
            {"tag": "a", "text": "原型", "href": "https://x.test/a"},
            {"tag": "text", "text": "旧", "style": ["lineThrough"]},
        ],
        [{"tag": "img", "image_key": image}],
        [{"tag": "code_block", "language": "SQL", "text": "select 1\n"}],
    ]
    card = feishu.say("oc_shop", "ou_mei", {"title": "导出", "content": lines}, "post")
    sent = feishu.reply(card, "ou_mei", {"file_key": file, "file_name": "样例.json"}, "file")
    feishu.reply(card, "ou_mei", {"file_key": "voice", "duration": 2000}, "audio")
    feishu.reply(card, "ou_mei", {"title": "", "content": [[{"tag": "emotion", "emoji_type": "THUMBSUP"}]]}, "post")
    (opened,), (with_file, voice, thumb) = await rig.heard(Opened), rig.of(Said)
    assert opened.text == "导出\n@reqbot 照\n原型 (https://x.test/a)~~旧~~\n\n```sql\nselect 1\n```"
    assert [read_reply(said.text).kind for said in (voice, thumb)] == ["feedback", "consent"]
    for event, data in ((opened, b"PNG"), (with_file, b"[1, 2]")):
        await rig.cards.download(event.attachments[0], tmp_path / "got")
        assert (tmp_path / "got").read_bytes() == data
    feishu.files[image] = bytes(ATTACHMENT_BYTES + 1)
    with pytest.raises(Refused, match="larger than 20 MB"):
        await rig.cards.download(opened.attachments[0], tmp_path / "large")
    feishu.recall(sent)
    with pytest.raises(Gone):
        await rig.cards.download(with_file.attachments[0], tmp_path / "gone")


async def test_a_long_message_arrives_whole_in_several_frames(rig, feishu):
    await rig.serve()
    feishu.say("oc_shop", "ou_mei", "[AI] " + "长" * 9000 + "\ud83d")
    assert (await rig.heard(Opened))[0].text == "[AI] " + "长" * 9000 + "?"


async def test_half_an_emoji_in_a_files_name_can_be_stored(rig, feishu):
    await rig.serve()
    feishu.say("oc_shop", "ou_mei", {"file_key": "file_1", "file_name": "账单\ud83d"}, "file")
    assert (await rig.heard(Opened))[0].attachments[0].name == "账单?"


async def test_reactions_and_clicks_name_their_ask(rig, feishu):
    root, card = rig.card()
    await rig.serve()
    ask = await rig.ask(card)
    await rig.cards.receipt(card, root.id)
    feishu.react(ask, "ou_mei", "JIAYI")
    feishu.react(ask, "ou_mei", "JIAYI", remove=True)
    added, removed = await rig.heard(Reacted)
    assert (added.post, added.removed, removed.removed, root.reactions[0][0]) == (ask.id, False, True, BOT)
    assert consent_emoji(added.name)
    delivery = feishu.click(ask, "ou_mei", which=1)
    (click,) = await rig.heard(Clicked)
    assert (click.card, click.action, click.serial) == (card, "deny", 3)
    assert 0 < click.at - ask.created / 1000 < 60
    assert delivery.answer["toast"]["content"] == "收到"


async def test_direct_messages_go_both_ways(rig, feishu):
    await rig.serve()
    direct = CardRef.direct("feishu", "ou_lin")
    alert = await rig.ask(direct)
    assert alert.chat == feishu.direct("ou_lin")
    feishu.say(alert.chat, "ou_lin", "*status")
    feishu.quote(alert, "ou_lin", "我来")
    feishu.click(alert, "ou_lin")
    under_alert = CardRef("feishu", "@ou_lin", alert.id)
    assert [click.card for click in await rig.heard(Clicked)] == [under_alert]
    assert [said.card for said in rig.of(Said)] == [direct, under_alert]
    assert {event.author.standing for event in rig.host.events} == {"colleague"}


async def test_edits_and_recalls_are_handed_on(rig, feishu):
    root, card = rig.card()
    await rig.serve()
    reply, talk = feishu.reply(root, "ou_mei", "不行"), feishu.say("oc_shop", "ou_lin", "改个颜色")
    feishu.edit(reply, "好的", tell=True)
    feishu.edit(root, "@reqbot 加个导入", tell=True)
    feishu.edit(talk, "@reqbot 改个颜色", tell=True)
    said = [(each.id, each.text, bool(each.edit)) for each in await rig.heard(Said)]
    assert said == [(reply.id, "不行", False), (reply.id, "好的", True), (root.id, "@reqbot 加个导入", True)]
    assert [opened.tagged for opened in rig.of(Opened)] == [False, True]
    assert {event.once for event in await rig.cards.read(card, 0, [])} <= {event.once for event in rig.host.events}
    for message in (reply, talk, root):
        feishu.recall(message)
    assert await rig.heard(CardChanged) == [CardChanged(card=card, closed=True)]
    erased = [(each.card.id, each.id) for each in rig.of(Unsaid)]
    assert erased == [(root.id, reply.id), (talk.id, talk.id), (root.id, root.id)]


async def test_an_event_is_acknowledged_only_once_stored_and_acts_once(rig, feishu):
    await rig.serve()
    tried, submit = [], rig.host.submit

    async def slowly(*events):
        tried.append(outcome := asyncio.get_running_loop().create_future())
        await outcome
        await submit(*events)

    rig.host.submit = slowly
    feishu.say("oc_shop", "ou_mei", "@reqbot 加个导出")
    await until(lambda: tried)
    tried[0].set_exception(OSError("disk full"))
    feishu.event("im.chat.updated_v1", {"chat_id": "oc_shop"})
    assert not await rig.heard(Opened)
    assert not feishu.deliveries[0].acknowledged
    rig.host.submit = submit
    for _ in range(2):
        feishu.deliver_again(everything=True)
        assert len(await rig.heard(Opened)) == 1
    assert feishu.deliveries[0].acknowledged


async def test_a_yes_that_is_delivered_late_is_heard_as_it_stands_now(rig, feishu):
    feishu.ahead = -20
    root, _ = rig.card()
    changed, taken_back = feishu.reply(root, "ou_mei", "好的"), feishu.reply(root, "ou_lin", "好的")
    feishu.ahead = 0
    feishu.edit(changed, "不行")
    feishu.recall(taken_back)
    await rig.serve()
    feishu.deliver_again()
    assert [(said.text, bool(said.edit)) for said in await rig.heard(Said)] == [("不行", True)]


async def test_a_reply_that_overtakes_its_card_brings_the_card_along(rig, feishu):
    await rig.serve()
    feishu.delivers = False
    root = feishu.say("oc_shop", "ou_mei", "@reqbot 加个导出")
    feishu.reply(root, "ou_mei", "要 Excel")
    feishu.delivers = True
    feishu.reply(root, "ou_mei", "@reqbot 在吗")
    await rig.heard(Said)
    assert [event.text for event in rig.host.events] == ["@reqbot 加个导出", "要 Excel", "@reqbot 在吗"]


# Catching up


@pytest.mark.parametrize(("mode", "ahead"), [("group", 0), ("topic", -900)])
async def test_all_that_happened_while_the_bot_was_away_is_found(rig, feishu, mode, ahead):
    feishu.chats["oc_shop"]["mode"], feishu.page_size, feishu.ahead = mode, 2, ahead - 60
    feishu.say("oc_shop", "ou_mei", "@reqbot 很久以前")
    (root, card), (old, finished), (lost, _) = rig.card(), rig.card(phase="done"), rig.card()
    feishu.ahead = ahead
    feishu.deliveries.clear()
    await rig.serve()
    ask = await rig.ask(card)
    await rig.cards.post(finished, Outgoing("完成", "done1"))
    await rig.cards.post(CardRef.direct("feishu", "ou_lin"), Outgoing("告警", "alert1"))
    edited = feishu.reply(root, "ou_mei", "要 CSV")
    await rig.heard(Said)
    await rig.stop()
    rig.host.events.clear()

    feishu.edit(edited, "要 Excel")
    feishu.react(ask, "ou_mei")
    feishu.reply(root, "ou_mei", "好的")
    feishu.quote(root, "ou_lin", "引用")
    feishu.reply(old, "ou_mei", "再改一下")
    feishu.reply(feishu.say("oc_shop", "ou_bo", "@reqbot 新需求"), "ou_bo", "补充")
    feishu.say(feishu.direct("ou_lin"), "ou_lin", "*status")
    feishu.recall(lost)
    await rig.serve(poll=True)
    await until(lambda: rig.of(CardChanged) and rig.of(Reacted) and len(rig.of(Said)) >= 6)
    expected = sorted(["要 Excel", "好的", "引用", "再改一下", "@reqbot 新需求", "补充", "*status"])
    assert sorted(event.text for event in rig.of(Said | Opened)) == expected
    assert [event.post for event in rig.of(Reacted)] == [ask.id]
    assert {event.card.id for event in rig.of(CardChanged)} == {lost.id}
    feishu.deliver_again()
    await until(lambda: all(each.acknowledged for each in feishu.deliveries))
    assert sorted(event.text for event in rig.of(Said | Opened)) == expected


async def test_a_broken_connection_is_renewed_and_its_gap_read_despite_failures(rig, feishu):
    await rig.serve(poll=True)
    await until(lambda: "feishu catch-up" in rig.host.problems)
    feishu.fail("endpoint", 503)
    feishu.fail("history", 502, times=1000)
    feishu.cut()
    feishu.say("oc_shop", "ou_mei", "@reqbot 加个导出")
    (problem,) = await until(lambda: rig.host.problems["feishu catch-up"])
    assert "502" in problem.content
    feishu.mend()
    await until(lambda: rig.of(Opened) and not rig.host.problems["feishu catch-up"])
    await until(lambda: feishu.connections == 2)


async def test_a_chat_without_the_bot_is_a_problem_that_blocks_no_other(rig, feishu):
    await rig.adapter.start()
    feishu.chats["oc_shop"]["has_bot"] = False
    feishu.say("oc_open", "ou_mei", "@reqbot 加个导出")
    await rig.serve(poll=True)
    (problem,) = await until(lambda: rig.host.problems.get("feishu catch-up"))
    assert "oc_shop" in problem.content and "add the bot to the chat" in problem.content
    assert len(rig.of(Opened)) == 1


async def test_reading_a_card_shows_what_would_undo_a_yes(rig, feishu):
    await rig.adapter.start()
    root, card = rig.card()
    feishu.reply(root, "ou_mei", "之前")
    ask = await rig.ask(card)
    feishu.recall(yes := feishu.reply(root, "ou_mei", "好的"))
    feishu.quote(root, "ou_mei", "等等")
    feishu.react(ask, "ou_lin", "OK")
    unsaid, said, reacted = await rig.cards.read(card, ask.created / 1000, [ask.id])
    assert (unsaid, said.text, reacted.name) == (Unsaid(card=card, id=yes.id), "等等", "OK")


# Posting


async def test_an_ask_is_a_card_in_the_thread_and_loses_its_buttons_when_edited(rig, feishu):
    root, card = rig.card()
    assert (await rig.cards.link(card)).endswith("openChatId=oc_shop&position=1")
    posted = await rig.cards.post(card, Outgoing(f"{mention('ou_mei')} 可以吗", "ask1", "ask", YES))
    (ask,) = feishu.bot_posts(root)
    assert (posted.id, posted.at, ask.thread) == (ask.id, ask.created / 1000, root.thread)
    assert (ask.text, ask.pinged, len(ask.buttons)) == ("@ou_mei 可以吗", ["ou_mei"], 2)
    assert root.thread in await rig.cards.link(card)
    await rig.cards.edit(card, ask.id, Outgoing("已确认", "ask1", "ask"))
    assert (feishu.bot_posts(root), ask.text, ask.buttons) == ([ask], "已确认", [])


@pytest.mark.parametrize("unit", ["字", '"\\', "<&>", "😀"])
async def test_long_text_is_split_by_bytes_and_only_the_last_part_has_buttons(rig, feishu, unit):
    root, card = rig.card()
    text = unit * (36_000 // len(unit.encode()))
    posted = await rig.cards.post(card, Outgoing(text, "long1", "ask", YES))
    *earlier, last = parts = feishu.bot_posts(root)
    assert earlier and not any(part.buttons for part in earlier)
    assert (posted.id, len(last.buttons)) == (last.id, 2)
    assert sum(part.text.count(unit[0]) for part in parts) == text.count(unit[0])


@pytest.mark.parametrize(
    "text",
    [
        "<at id=all></at>",
        '<at user_id="ou_lin">林</at> <person id="ou_lin"></person>',
        "&lt;at id=all&gt;&lt;/at&gt; \\<at id=all>",
        "`<at id=all></at>`\n```\n<at id=all></at>\n```",
        "[<at id=all></at>](https://x.test/<at id=all>) [x](<https://x.test/<at id=all>>)",
        "&#xe000;ou_lin&#xe001; <https://x.test/%EE%80%80ou_lin%EE%80%81>",
        mention("all"),
        "![图](https://x.test/a.png) 看!https://x.test/b \\![图](https://x.test/c)",
        "a | b\n--|--\n1 | 2\n\n" * 6,
        "",
    ],
)
async def test_outside_text_mentions_nobody_and_never_has_a_card_refused(rig, feishu, text):
    await rig.cards.post(CardRef("feishu", "oc_shop"), Outgoing(text, "text1"))
    (post,) = feishu.bot_posts("oc_shop")
    assert post.text and not post.pinged
    assert "<" not in post.content["config"]["summary"]["content"]


@pytest.mark.parametrize(
    ("markdown", "shown"),
    [
        ("## 目标\n**要做：**导出\n回 \\*retry", "**目标**\n\n**要做：** 导出\n回 &#42;retry"),
        ("2. 甲\n   - 乙\n3. `a_b`", "2. 甲\n    - 乙\n3. `a_b`"),
        ("见https://x.test/-/mr_1。", "见[https://x.test/-/mr&#95;1](https://x.test/-/mr_1)。"),
        ("[点](file.md)", "点 (file.md)"),
    ],
)
def test_markdown_keeps_its_shape(markdown, shown):
    assert markup.render(markdown) == shown


async def test_a_mistyped_account_costs_the_ping_and_not_the_post(rig, feishu):
    await rig.cards.post(CardRef("feishu", "oc_shop"), Outgoing(f"{mention('ou_typo')} 请看", "m1"))
    assert [post.text for post in feishu.bot_posts("oc_shop")] == ["@ou_typo 请看"]


@pytest.mark.parametrize("later", [0, 2 * 3600])
@pytest.mark.parametrize("where", ["thread", "chat", "direct"])
async def test_a_post_that_got_through_unanswered_is_not_repeated(rig, feishu, where, later):
    root, thread = rig.card()
    card, place = {
        "thread": (thread, root),
        "chat": (CardRef("feishu", "oc_shop"), "oc_shop"),
        "direct": (CardRef.direct("feishu", "ou_lin"), feishu.direct("ou_lin")),
    }[where]
    await rig.cards.post(card, Outgoing("先前", "earlier1"))
    text, since = "字" * 6000, time.time()
    feishu.fail("reply" if card.id else "send", "dropped")
    with pytest.raises(ConnectionError):
        await rig.cards.post(card, Outgoing(text, "m1", since=since))
    await rig.stop()
    feishu.age(later)
    posted = await rig.cards.post(card, Outgoing(text, "m1", again=True, since=since - later))
    _, *parts = feishu.bot_posts(place)
    assert ("".join(part.text for part in parts), posted.id) == (text, parts[-1].id)


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (429, RateLimited),
        (230020, RateLimited),
        (502, ConnectionError),
        (230035, Refused),
        (230011, Gone),
        (230053, Gone),
        (230038, Gone),
        (1, Exception),
    ],
)
async def test_a_refused_call_is_noticed(rig, feishu, fault, error):
    root, card = rig.card()
    feishu.fail("reply", fault)
    with pytest.raises(error):
        await rig.cards.post(card, Outgoing("你好", "m1"))
    assert not feishu.bot_posts(root)


async def test_a_card_that_the_bot_opens_is_heard_but_never_reported_as_opened(rig, feishu):
    await rig.adapter.start()
    made = await rig.cards.make_card(
        CardRef("feishu", "oc_shop", "om_0"), "另一件事", Outgoing("[AI] 另一件事", "m1"), False
    )
    feishu.reply(feishu.messages[made.id], "ou_mei", "补充")
    await rig.serve(poll=True)
    await until(lambda: rig.host.events)
    assert [(type(event), event.card.id) for event in rig.host.events] == [(Said, made.id)]


async def test_a_revoked_token_is_replaced_and_a_broken_store_stops_no_alert(rig, feishu):
    await rig.adapter.start()
    feishu.tokens.clear()
    rig.host.store = None
    with pytest.raises(Exception, match="99991663") as failure:
        await rig.cards.post(CardRef.direct("feishu", "ou_lin"), Outgoing("存储坏了", "m1"))
    assert not isinstance(failure.value, Refused | Gone)
    await rig.cards.post(CardRef.direct("feishu", "ou_lin"), Outgoing("存储坏了", "m1", again=True, since=time.time()))
    assert len(feishu.bot_posts(feishu.direct("ou_lin"))) == 1


# Setting up


async def test_an_app_that_hears_only_mentions_says_so_and_still_works(rig, feishu):
    feishu.scopes.remove(HEAR_ALL)
    root, card = rig.card()
    await rig.serve(poll=True)
    ask = await rig.ask(card)
    await rig.cards.post(card, Outgoing("记下了", "note1", again=True))
    assert ["@需求助手" in post.text for post in feishu.bot_posts(root)] == [True, False]
    feishu.reply(root, "ou_mei", "@reqbot 好的")
    feishu.react(ask, "ou_mei")
    feishu.click(ask, "ou_mei")
    await until(lambda: rig.of(Said) and rig.of(Reacted) and rig.of(Clicked))
    assert await rig.cards.read(card, 0, []) == []
    assert "oc_shop" in await rig.cards.link(card)
    await until(lambda: rig.host.problems.get("feishu catch-up") == [])
    (warning,) = [finding for finding in await rig.adapter.examine() if finding.warning or not finding.ok]
    assert warning.ok and HEAR_ALL in warning.text and HEAR_ALL in warning.cure


async def test_doctor_names_each_fault_and_its_cure(rig, feishu):
    assert await rig.problems() == []
    assert all(finding.ok and not finding.warning for finding in await rig.adapter.examine())
    await rig.stop()
    feishu.scopes.remove(REACT)
    feishu.chats["oc_open"]["has_bot"] = False
    rig.configure(
        people={"mei": {"feishu": "ou_mei"}, "lin": {"feishu": "林"}, "kim": {"feishu": "ou_guest"}},
        alerts=rig.host.settings.alerts.model_copy(update={"channels": {"feishu": "告警群"}}),
    )
    faults = {finding.subject: finding for finding in await rig.adapter.examine() if not finding.ok}
    subjects = ["scopes", "chat oc_open", "chat 告警群", "account of lin", "account of kim"]
    assert list(faults) == [f"feishu {subject}" for subject in subjects]
    assert REACT in faults["feishu scopes"].text
    assert all(finding.cure for finding in faults.values())


async def test_a_wrong_secret_stops_the_start_but_an_outage_does_not(rig, feishu):
    feishu.fail("token", 503, times=2)
    await rig.adapter.start()
    assert await rig.problems() == ["Feishu answered with HTTP 503 and no result"]
    rig.host.secrets["FEISHU_APP_SECRET"] = "wrong"
    await rig.stop()
    with pytest.raises(Refused, match="check FEISHU_APP_ID and FEISHU_APP_SECRET"):
        await rig.adapter.start()


async def test_a_connection_that_stays_down_is_a_problem(rig, feishu, monkeypatch):
    monkeypatch.setattr(chat_adapter, "GRACE", 0)
    await rig.serve()
    feishu.fail("endpoint", 503, times=1000)
    feishu.cut()
    await until(lambda: feishu.called("endpoint") > 2)
    assert "no long connection" in (await rig.problems())[0]


async def test_the_directory_finds_chats_and_colleagues_by_name(rig, feishu):
    listing = await configure.GUIDE.listing(rig.host)
    workspace, chats, people = listing.workspace, listing.channels, listing.people
    assert workspace == "小店科技"
    assert channels_named("商城", chats) == [Channel("oc_shop", "商城需求", True, True)]
    assert [each.id for each in people_named("@lin wei", people)] == ["ou_lin"]
    assert not people_named("客户", people)
    assert set(SCOPES) == feishu.scopes


@pytest.mark.parametrize("domain", ["lark", "http://open.feishu.cn", "https://open.feishu.cn/open-apis"])
def test_a_domain_is_an_https_address_with_no_path(domain):
    assert FeishuSettings(domain=f"{LARK}/").domain == LARK
    with pytest.raises(ValidationError, match="for Lark"):
        FeishuSettings(domain=domain)


def test_without_the_extra_the_settings_load_and_the_error_says_what_to_install():
    script = (
        "import sys; sys.modules['lark_channel'] = None\n"
        "import adapters.feishu.settings; print('settings')\n"
        "import adapters.feishu.adapter"
    )
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert ran.stdout == "settings\n"
    assert "Refused: Feishu needs its SDK" in ran.stderr and "pip install 'reqbot[feishu]'" in ran.stderr


@pytest.mark.parametrize(
    ("code", "is_the_words"), [(230022, True), (230025, True), (230028, True), (230099, True), (230002, False)]
)
async def test_only_a_refusal_of_the_words_lets_a_post_give_way(rig, feishu, code, is_the_words):
    _, card = rig.card()
    feishu.fail("reply", code)
    with pytest.raises(Refused, match=str(code)) as refusal:
        await rig.cards.post(card, Outgoing("做好了", "m1"))
    assert isinstance(refusal.value, Unpostable) is is_the_words


async def test_a_post_that_is_refused_for_an_address_goes_out_with_it_masked(rig, feishu):
    feishu.refuses_emails = True
    chat = CardRef("feishu", "oc_shop")
    posted = await rig.cards.post(chat, Outgoing("发给 mei\\_w@shop.test", "m1"))
    await rig.cards.edit(chat, posted.id, Outgoing("发给mei.w@shop.test 和 <lin@shop.test>", "m1"))
    assert [post.text for post in feishu.bot_posts("oc_shop")] == ["发给m…＠shop.test 和 <l…＠shop.test>"]


async def test_an_alerts_only_chat_takes_commands_and_no_cards(rig, feishu):
    feishu.add_chat("oc_alerts", "告警")
    rig.configure(alerts=rig.host.settings.alerts.model_copy(update={"channels": {"feishu": "oc_alerts"}}))
    await rig.serve()
    for text in ("@reqbot 加个导出", "*silence 1h", "@reqbot ack"):
        feishu.say("oc_alerts", "ou_lin", text)
    assert [opened.text for opened in await rig.heard(Opened)] == ["*silence 1h", "@reqbot ack"]


async def test_forwarded_history_is_quoted_and_what_cannot_be_read_is_named(rig, feishu):
    root, _ = rig.card()
    words = feishu.say("oc_open", "ou_lin", "合计不对")
    picture = feishu.say("oc_open", "ou_lin", {"image_key": feishu.upload(b"PNG", "image")}, "image")
    await rig.serve()
    feishu.reply(root, "ou_mei", {"forwards": [words.id, picture.id]}, "merge_forward")
    feishu.reply(root, "ou_mei", "见 https://shop.feishu.cn/docx/abc")
    feishu.reply(root, "ou_mei", {"file_key": "voice"}, "audio")
    forwarded, *_ = said = await rig.heard(Said)
    assert forwarded.text.startswith("> 合计不对\n")
    assert [each.unread for each in said] == [["file"], ["document"], ["audio"]]


async def test_a_picture_is_shown_whole_and_needs_its_scope(rig, feishu):
    root, card = rig.card()
    pictures = [Uploaded(await rig.cards.upload(card, Picture("a.png", "mockup"), b"png"), "导出")]
    posted = await rig.cards.post(card, Outgoing("可以吗", "m1", "ask", YES, pictures=pictures))
    await rig.cards.edit(card, posted.id, Outgoing("改了", "m2", "ask", YES[:1], pictures=pictures))
    [ask] = feishu.bot_posts(root)
    assert (ask.text, feishu.pictures(ask), len(ask.buttons)) == ("改了", [b"png"], 1)
    feishu.scopes.remove(UPLOAD)
    with pytest.raises(Refused, match="scopes"):
        await rig.cards.upload(card, Picture("a.png", "mockup"), b"png")
    await rig.stop()
    [warning] = [finding for finding in await rig.adapter.examine() if finding.warning or not finding.ok]
    assert warning.ok and UPLOAD in warning.cure


async def test_a_discussion_has_what_the_mention_quotes(rig, feishu):
    file = feishu.say("oc_shop", "ou_lin", {"file_key": feishu.upload(b"1"), "file_name": "样例.xlsx"}, "file")
    feishu.reply(file, "ou_bo", "话题里")
    call = feishu.quote(feishu.quote(file, "ou_lin", "照这个"), "ou_mei", "@reqbot 做一下")
    found = await rig.cards.discussion(CardRef("feishu", "oc_shop", file.id), call.id)
    assert [each.text for each in found] == ["", "话题里", "照这个", "@reqbot 做一下"]
    assert found[0].attachments[0].name == "样例.xlsx"


async def test_a_status_line_that_is_too_old_to_edit_is_followed_by_a_new_one(rig, feishu):
    root, card = rig.card()
    posted = await rig.cards.post(card, Outgoing("开发中", "m1", "status"))
    feishu.age(15 * 86400)
    for marker, text in (("m2", "检查中"), ("m3", "做好了")):
        await rig.cards.edit(card, posted.id, Outgoing(text, marker, "status"))
    assert [post.text for post in feishu.bot_posts(root)] == ["开发中", "做好了"]


# The monthly quota


async def test_a_spent_quota_is_a_problem_with_its_cure_and_drops_no_post(rig, feishu):
    await rig.serve(poll=True)
    assert await rig.problems() == []
    feishu.has_quota = False
    with pytest.raises(Exception, match="99991403") as failure:
        await rig.cards.post(CardRef("feishu", "oc_shop"), Outgoing("你好", "m1"))
    assert not isinstance(failure.value, RateLimited | Refused | Gone)
    assert "upgrade the plan" in (await rig.problems())[0]
    feishu.delivers = False
    feishu.say("oc_shop", "ou_mei", "@reqbot 加个导出")
    feishu.has_quota = True
    assert await rig.problems() == []
    await until(lambda: rig.of(Opened))


async def test_doctor_finds_a_spent_quota(rig, feishu):
    feishu.has_quota = False
    assert "this month's API calls" in (await rig.problems())[0]


@pytest.mark.parametrize(("has_gaps", "most"), [(False, 1000), (True, 3000)])
async def test_a_month_with_fifty_quiet_cards_stays_within_the_quota(rig, feishu, monkeypatch, has_gaps, most):
    for number in range(50):
        await rig.ask(rig.card()[1], f"ask{number}")
    began, ahead = len(feishu.calls), [86400.0]
    rig.host.now = lambda: time.time() + ahead[0]
    monkeypatch.setattr(lookups, "time", SimpleNamespace(monotonic=rig.host.now))
    monkeypatch.setattr(catch_up, "woken", lambda event, seconds: woken(event, min(seconds, 0.005)))
    await rig.serve(poll=True)
    await until(lambda: feishu.called("reactions") >= 50)
    for _ in range(30 * 2):
        ahead[0] += 12 * 3600 + 1
        if has_gaps:
            rig.adapter.catch_up.note_gap()
        for _ in range(3):
            assert await rig.problems() == []
        calls = -1
        while calls != (calls := len(feishu.calls)):
            await asyncio.sleep(0.015)
    assert len(feishu.calls) - began < most
