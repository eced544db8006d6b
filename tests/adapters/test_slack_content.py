"""What comes with a Slack message besides its words."""

import pytest

from bot.model.card_events import Opened, Said
from tests.adapters.slack_rig import rig_fixture  # noqa: F401

CELLS = [
    [{"type": "raw_text", "text": "a|b <@UBOT>"}, None, {"type": "raw_number", "value": 3}],
    [{"type": "rich_text", "elements": [{"elements": [{"type": "link", "url": "https://x.test", "text": "spec"}]}]}],
]
TABLE = {"type": "table", "rows": CELLS}


def link_to(message):
    return f"<https://shop.slack.com/archives/{message['channel']}/p{message['ts'].replace('.', '')}?cid=C1>"


async def reply(rig, text, **more):
    await rig.start(leads=False)
    rig.slack.reply(rig.slack.say("C1", "UBOT", "OK?"), "UMEI", text, **more)
    await rig.settle()
    return rig.heard(Said)[0]


@pytest.fixture(autouse=True)
def english(rig):
    rig.host.settings = rig.host.settings.model_copy(update={"language": "en"})


@pytest.mark.parametrize("more", [{"attachments": [{"blocks": [TABLE]}]}, {"blocks": [TABLE]}])
async def test_a_pasted_table_is_read_and_makes_a_yes_more_than_words(rig, more):
    said = await reply(rig, "好的", **more)
    assert said.text == "好的\n| a\\|b <@UBOT> |  | 3 |\n| spec (https://x.test) |"
    assert not said.is_words_only


async def test_a_forwarded_message_brings_its_files_and_calls_nobody(rig):
    await rig.start(leads=False)
    shared = {"is_share": True, "text": "<@UBOT> <@ULIN> 见红框", "files": [rig.slack.upload("shot.png", b"png")]}
    rig.slack.say("C1", "UMEI", "看看", attachments=[shared])
    await rig.settle()
    [opened] = rig.heard(Opened)
    assert (opened.text, opened.tagged, opened.mentions) == ("看看\n> reqbot @lin 见红框", False, [])
    assert [each.name for each in opened.attachments] == ["shot.png"]


async def test_a_linked_message_is_read_with_its_files(rig):
    linked = rig.slack.say("C9", "ULIN", "合计不对", files=[rig.slack.upload("shot.png", b"png")])
    rig.slack.envelopes.clear()
    said = await reply(rig, link_to(linked))
    assert (said.text.splitlines()[-1], len(said.attachments), said.unread) == ("> 合计不对", 1, [])


@pytest.mark.parametrize("channel", ["G1", "DULIN", "C5"])
async def test_a_link_opens_no_private_conversation_and_is_said_to_be_unread(rig, channel):
    rig.slack.direct("ULIN")
    rig.slack.add_channel("C5", "other", is_member=False)
    linked = rig.slack.say(channel, "ULIN", "SECRET")
    rig.slack.envelopes.clear()
    said = await reply(rig, link_to(linked))
    assert said.unread == ["message"]
    assert "SECRET" not in said.text and "could not read the linked message" in said.text


async def test_an_attached_canvas_is_downloaded_as_a_page(rig, tmp_path):
    canvas = rig.slack.upload("Spec", b"<h1>Spec</h1>", filetype="quip")
    said = await reply(rig, f"<https://shop.slack.com/docs/T1/{canvas['id']}>", files=[canvas])
    await rig.cards().download(said.attachments[0], tmp_path / "got")
    assert (said.attachments[0].name, said.unread) == ("Spec.html", [])
    assert (tmp_path / "got").read_bytes() == b"<h1>Spec</h1>"


@pytest.mark.parametrize(
    ("text", "more", "kind"),
    [
        ("<https://shop.slack.com/docs/T1/F77>", {}, "document"),
        ("好的", {"files": [{"id": "F1", "mode": "hidden_by_limit"}]}, "file"),
        ("", {"files": [{"id": "F1", "subtype": "slack_audio"}]}, "audio"),
        ("好的", {"attachments": [{"is_share": True}]}, "message"),
    ],
)
async def test_what_cannot_be_read_is_named(rig, text, more, kind):
    said = await reply(rig, text, **more)
    assert (said.unread, said.attachments, said.is_words_only) == ([kind], [], False)


async def test_null_where_a_list_belongs_loses_no_words(rig):
    shared = {"is_share": True, "text": "a", "files": None, "blocks": [{"type": "table", "rows": [None]}]}
    assert (await reply(rig, "看看", attachments=[shared])).text.startswith("看看\n")
