import time

import pytest

from adapters.slack.cards import is_slack_address
from bot.model.card_events import Reacted, Said
from bot.model.cards import Attachment, Button, CardRef
from bot.model.pictures import Picture
from bot.ports.cards import Outgoing, Uploaded
from bot.ports.errors import Gone, RateLimited, Refused, Unpostable
from tests.adapters.slack_rig import id_of, ref, rig_fixture  # noqa: F401
from tests.fakes.slack import buttons, shown

CONFIRM = [Button("confirm", 1, "好的")]
LINES = [f"第 {n} 条：<导出> {'对账单' * 30}" for n in range(70)]


@pytest.fixture
def card(rig):
    return rig.slack.say("C1", "UMEI", "[AI] one")


async def test_a_long_ask_is_split_and_its_last_part_has_the_button(rig, card):
    cards, text = rig.cards(), "\n".join(LINES)
    posted = await cards.post(ref(card), Outgoing(text, "m1", "ask", CONFIRM))
    *first, last = parts = rig.slack.bot_posts(card)
    assert "\n".join(map(shown, parts)) == text.replace("<", "&lt;").replace(">", "&gt;")
    assert (posted.id, posted.at) == (id_of(last), float(last["ts"]))
    assert first and not any(map(buttons, first)) and buttons(last)
    before = shown(last)
    await cards.edit(ref(card), posted.id, Outgoing(text, "m1", "ask"))
    assert (shown(last), buttons(last)) == (before, [])


@pytest.mark.parametrize("fault", ["taken", 500, "fatal_error"])
@pytest.mark.parametrize("where", ["thread", "channel", "direct"])
async def test_each_part_is_posted_once_across_a_restart(rig, card, fault, where):
    to = {"thread": ref(card), "channel": CardRef("slack", "C1"), "direct": CardRef.direct("slack", "UMEI")}[where]
    rig.slack.page_size = 1
    rig.slack.fail("chat.postMessage", None)
    rig.slack.fail("chat.postMessage", fault)
    with pytest.raises(Exception, match="Slack"):
        await rig.cards().post(to, Outgoing("\n".join(LINES), "m1"))
    for _ in range(2):
        posted = await rig.cards().post(to, Outgoing("\n".join(LINES), "m1", again=True, since=time.time()))
    parts = rig.slack.bot_posts("DUMEI" if where == "direct" else "C1")
    assert len("\n".join(map(shown, parts)).splitlines()) == len(LINES)
    assert posted.id == id_of(parts[-1])


async def test_a_marker_copied_by_another_app_is_not_ours(rig, card):
    marker = {"event_type": "reqbot_post", "event_payload": {"marker": "m1", "part": 1}}
    rig.slack.reply(card, "ULIN", "copy", bot_id="B7", metadata=marker)
    await rig.cards().post(ref(card), Outgoing("mine", "m1", again=True))
    assert [post["text"] for post in rig.slack.bot_posts(card)] == ["mine"]


async def test_a_429_pauses_only_its_method(rig, card):
    cards = rig.cards()
    rig.slack.fail("reactions.add", 429)
    for _ in range(2):
        with pytest.raises(RateLimited):
            await cards.receipt(ref(card), id_of(card))
    await cards.post(ref(card), Outgoing("still here", "m1"))
    assert (len(rig.slack.called("reactions.add")), len(rig.slack.bot_posts(card))) == (1, 1)


async def test_a_receipt_may_be_given_twice(rig, card):
    for _ in range(2):
        await rig.cards().receipt(ref(card), id_of(card))
    assert card["reactions"] == [{"name": "eyes", "users": ["UBOT"], "count": 1}]


async def test_a_reply_to_a_deleted_card_is_not_left_in_the_channel(rig, card):
    rig.slack.delete(card)
    with pytest.raises(Gone):
        await rig.cards().post(ref(card), Outgoing("too late", "m1"))
    assert rig.slack.bot_posts("C1") == []


async def test_someone_who_left_is_gone_and_a_channel_without_the_bot_is_refused(rig):
    rig.slack.users["ULIN"]["deleted"], rig.slack.channels["C9"]["is_member"] = True, False
    with pytest.raises(Gone):
        await rig.cards().post(CardRef.direct("slack", "ULIN"), Outgoing("down", "m1"))
    with pytest.raises(Refused, match="invite the bot to C9"):
        await rig.cards().post(CardRef("slack", "C9"), Outgoing("down", "m1"))


async def test_a_made_card_is_a_top_level_post_with_a_link(rig, card):
    cards = rig.cards()
    posted = await cards.make_card(ref(card), "More", Outgoing("More", "m1"), False)
    [made] = rig.slack.bot_posts("C1")
    assert posted.id == id_of(made) and "thread_ts" not in made
    assert (await cards.link(ref(made))).endswith(f"/C1/p{made['ts'].replace('.', '')}")


async def test_reading_gives_what_came_since_and_every_reaction_on_the_ask(rig, card):
    slack = rig.slack
    slack.page_size = 2
    slack.add_user("UA", "a")
    slack.reply(card, "UMEI", "old")
    earlier, ask = slack.reply(card, "UMEI", "CSV"), slack.reply(card, "UBOT", "OK?")
    elsewhere = slack.say(slack.direct("ULIN"), "UBOT", "OK?")
    slack.edit(earlier, "Excel")
    slack.reply(card, "ULIN", "wait")
    for user in ("UBOT", "UA", "UMEI"):
        slack.react(ask, user, "+1")
    slack.react(elsewhere, "ULIN", "+1")
    slack.react(earlier, "ULIN", "+1")
    events = await rig.cards().read(ref(card), float(ask["ts"]), [id_of(ask), id_of(elsewhere)])
    assert [(each.text, bool(each.edit)) for each in events if isinstance(each, Said)] == [
        ("Excel", True),
        ("wait", False),
    ]
    assert [each.author.account for each in events if isinstance(each, Reacted)] == ["UA", "UMEI", "ULIN"]


async def test_files_are_downloaded_by_address_or_id(rig, tmp_path):
    file = rig.slack.upload("shot.png", b"png")
    for name, where in (("a", file["url_private"]), ("b", file["id"])):
        await rig.cards().download(Attachment("shot.png", where), tmp_path / "files" / name)
        assert (tmp_path / "files" / name).read_bytes() == b"png"


async def test_a_file_that_cannot_be_had_leaves_nothing_behind(rig, tmp_path):
    cards, to = rig.cards(), tmp_path / "file"
    huge = rig.slack.upload("huge", bytes(20 * 1024**2 + 1))["url_private"]
    with pytest.raises(Refused, match="20 MB"):
        await cards.download(Attachment("huge", huge, size=1), to)
    with pytest.raises(Gone):
        await cards.download(Attachment("gone", f"{rig.slack.origin}/files/F9"), to)
    rig.slack.scopes.remove("files:read")
    with pytest.raises(Refused, match="files:read"):
        await cards.download(Attachment("huge", huge), to)
    assert not to.exists()


async def test_the_token_goes_to_no_other_host(rig, tmp_path):
    address = rig.slack.upload("doc", b"")["url_private"].replace("127.0.0.1", "localhost")
    with pytest.raises(Refused, match="outside Slack"):
        await rig.cards().download(Attachment("doc", address), tmp_path / "file")
    assert not rig.slack.called("download")
    api = "https://slack.com/api/"
    assert is_slack_address("https://files.slack.com/files-pri/T1-F1/a.png", api)
    for address in ("http://files.slack.com/a", "https://files.slack.com.x.test/a", "https://files.slack.com@x.test/a"):
        assert not is_slack_address(address, api)


async def test_words_that_slack_will_not_take_are_told_from_a_passing_fault(rig):
    rig.slack.fail("chat.postMessage", "invalid_blocks")
    with pytest.raises(Unpostable, match="invalid_blocks"):
        await rig.cards().post(CardRef("slack", "C1"), Outgoing("hello", "m1"))


async def test_a_picture_shows_above_the_buttons_and_stays_through_an_edit(rig, card):
    cards = rig.cards()
    pictures = [Uploaded(await cards.upload(ref(card), Picture("a.png", "mockup"), b"png"), "<!here>")]
    assert rig.slack.bot_posts("C1") == []
    posted = await cards.post(ref(card), Outgoing("OK?", "m1", "ask", CONFIRM, pictures=pictures))
    [ask] = rig.slack.bot_posts(card)
    assert [block["type"] for block in ask["blocks"]] == ["section", "image", "actions"]
    await cards.edit(ref(card), posted.id, Outgoing("Confirmed", "m2", pictures=pictures))
    assert (shown(ask), rig.slack.pictures(ask), buttons(ask)) == ("Confirmed", [b"png"], [])
    rig.slack.scopes.remove("files:write")
    with pytest.raises(Refused, match="files:write"):
        await cards.upload(ref(card), Picture("a.png", "mockup"), b"png")


@pytest.mark.parametrize(("before", "after"), [(25, 35), (70, 35), (35, 70), (70, 1)])
async def test_an_edit_shows_each_line_once_however_the_parts_fall(rig, card, before, after):
    posted = await rig.cards().post(ref(card), Outgoing("\n".join(LINES[:before]), "m1", "ask", CONFIRM))
    lines = [f"改 {number} {'字' * 100}" for number in range(after)]
    await rig.cards().edit(ref(card), posted.id, Outgoing("\n".join(lines), "m2", "ask", CONFIRM))
    parts = rig.slack.bot_posts(card)
    assert [line for part in parts for line in shown(part).split("\n") if line not in ("", "…")] == lines
    assert [bool(buttons(part)) for part in parts] == [False] * (len(parts) - 1) + [True]


async def test_a_discussion_has_the_first_message_and_nothing_by_the_bot(rig, card):
    rig.slack.reply(card, "UBOT", "hint")
    mention = rig.slack.reply(card, "ULIN", "<@UBOT> do it")
    found = await rig.cards().discussion(ref(card), id_of(mention))
    assert [(each.id, each.text) for each in found] == [(id_of(card), "[AI] one"), (id_of(mention), "@reqbot do it")]
