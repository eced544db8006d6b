import json
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from adapters.slack import configure
from adapters.slack.settings import SlackSettings
from bot.ports.errors import Refused
from bot.support import chat_adapter
from bot.support.directory import channels_named, people_named
from tests.adapters.slack_rig import rig_fixture  # noqa: F401
from tests.fakes.host import until
from tests.fakes.slack import SECRETS


async def problems(adapter):
    return [problem.content for probe in adapter.probes() for problem in await probe.run()]


@pytest.mark.parametrize("name", SECRETS)
async def test_a_wrong_token_stops_the_start_and_is_named(rig, name):
    rig.host.secrets[name] = "wrong"
    with pytest.raises(Refused, match=name):
        await rig.adapter().start()
    [problem] = await problems(rig.adapter())
    assert name in problem


async def test_slack_being_down_does_not_stop_the_start(rig):
    for method in ("auth.test", "apps.connections.open"):
        rig.slack.fail(method, 500, times=2)
    adapter = await rig.start()
    rig.slack.say("C1", "UMEI", "[AI] one")
    await until(lambda: rig.texts() == ["[AI] one"])
    assert await problems(adapter) == []


async def test_a_connection_that_stays_away_is_a_problem(rig, monkeypatch):
    monkeypatch.setattr(chat_adapter, "GRACE", 0)
    adapter = await rig.start()
    rig.slack.fail("apps.connections.open", "token_revoked", times=100)
    rig.slack.cut()
    await until(lambda: len(rig.slack.called("apps.connections.open")) > 3)
    assert "SLACK_APP_TOKEN" in (await problems(adapter))[0]


async def test_doctor_finds_a_sound_setup_sound_and_changes_nothing(rig):
    rig.slack.say("C1", "UMEI", "hello")
    adapter = rig.adapter()
    findings = await adapter.examine()
    assert await problems(adapter) == []
    assert len(findings) == 5 and all(finding.ok and not finding.warning for finding in findings)
    assert not rig.host.store.values and len(rig.slack.envelopes) == 1


async def test_doctor_tells_every_fault_with_its_cure(rig):
    slack = rig.slack
    slack.say("C1", "UMEI", "hello")
    slack.scopes.remove("im:write")
    slack.fail("conversations.replies", "missing_scope")
    slack.channels["G1"]["is_member"] = slack.channels["C9"]["is_member"] = False
    del slack.users["ULIN"]
    faults = {each.subject: f"{each.text}; {each.cure}" for each in await rig.adapter().examine() if not each.ok}
    assert "im:write" in faults["slack scopes"]
    assert "scopes" in faults["slack channel C1"]
    assert "/invite" in faults["slack channel G1"]
    assert "/invite @reqbot in #alerts" in faults["slack channel C9"]
    assert "people.lin.slack" in faults["slack account of lin"]


async def test_channels_and_people_are_picked_by_name(rig):
    rig.slack.page_size = 2
    rig.slack.add_channel("C2", "shop-old", is_archived=True)
    rig.slack.add_user("UG", "meiguest", is_restricted=True)
    listing = await configure.GUIDE.listing(rig.host)
    channels, people = listing.channels, listing.people
    assert [channel.id for channel in channels_named("#Shop", channels)] == ["C1"]
    assert [channel.id for channel in channels_named("sho", channels)] == ["C1", "G1"]
    assert [person.id for person in people_named("@me", people)] == ["UMEI"]
    assert people_named(" ", people) == []


def test_the_link_and_the_deployed_file_hold_the_packages_manifest():
    [in_link] = parse_qs(urlsplit(configure.create_app_link()).query)["manifest_json"]
    assert json.loads(in_link) == configure.manifest()
    root = Path(__file__).parents[2]
    assert (root / "deploy/slack-manifest.yaml").read_text() == (root / "adapters/slack/manifest.yaml").read_text()


def test_the_api_address_is_checked():
    assert SlackSettings(api_url="https://x.test/api").api_url == "https://x.test/api/"
    with pytest.raises(ValueError, match="web address"):
        SlackSettings(api_url="slack.com")
