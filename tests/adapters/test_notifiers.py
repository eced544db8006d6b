import json
import subprocess
import sys

import pytest

from adapters.notifiers.adapter import Notifiers
from bot.model.cards import CardRef, Person, message
from bot.model.notice import Notice
from bot.ports.errors import RateLimited, Refused, Unpostable
from bot.support import secrets
from tests.fakes.host import FakeHost
from tests.fakes.robots import TOKEN, FakeRobots

ROBOTS = ["feishu_robot", "dingtalk", "wecom"]
KEY = "SEC-signing-key"
PEOPLE = {"mei": {"slack": "U1", "feishu": "ou_1", "dingtalk": "13800000000", "wecom": "MeiLi"}}
MEI = Person("slack", "U1", "Mei Li")
NOTICE = Notice("alert", 1_800_000_000, message("unused"))
WAITING = Notice(
    "waiting", 1_800_000_000, message("unused"), "requester", [MEI], "R1", "导出", MEI, CardRef("slack", "C1", "1.2")
)


class Clock:
    now = 1_800_000_000.0

    def __call__(self):
        return self.now


@pytest.fixture
async def robots():
    async with FakeRobots(KEY, Clock()) as fake:
        yield fake


@pytest.fixture
def host_for(robots, tmp_path):
    def make(kind, **entry):
        entry = {"name": "ops", "kind": kind, "url_env": "URL", "key_env": "" if kind == "wecom" else "KEY"} | entry
        values = {"URL": robots.url(kind), "KEY": KEY}
        host = FakeHost(tmp_path, secrets=values, notifiers=[entry], people=PEOPLE, chats=["slack"])
        host.now = robots.now
        return host

    return make


async def send(host, text, id="j1", notice=NOTICE):
    """Through a new adapter each time, as after a restart."""
    adapter, entry = Notifiers(host), host.settings.notifiers[0]
    await adapter.start()
    await adapter.senders[entry.kind].send(entry, notice, text, id)


@pytest.mark.parametrize("kind", [*ROBOTS, "webhook"])
async def test_markdown_arrives_signed_as_plain_text(kind, robots, host_for):
    await send(host_for(kind), "**R1** my\\_db 连不上\n[草稿](https://git.example/1)\n\n1. `a`\n2. b")
    assert robots.texts(kind) == ["R1 my_db 连不上\n草稿 https://git.example/1\n\n1. a\n2. b"]


@pytest.mark.parametrize(
    ("kind", "account"), [("feishu_robot", "ou_1"), ("dingtalk", "13800000000"), ("wecom", "MeiLi")]
)
async def test_only_the_recipients_are_pinged(kind, account, robots, host_for):
    await send(host_for(kind), '<at user_id="all">x</at> &lt;@boss&gt; @all x@_all `<@boss>`', notice=WAITING)
    assert robots.received[kind][0].pinged == [account]


@pytest.mark.parametrize("kind", ["feishu_robot", "dingtalk", "webhook"])
async def test_a_wrong_key_is_refused(kind, robots, host_for):
    robots.key = "another"
    with pytest.raises(Refused, match=r"sign|401"):
        await send(host_for(kind), "hello")


@pytest.mark.parametrize("kind", ROBOTS)
@pytest.mark.parametrize(
    ("fault", "error"),
    [
        *[("too_fast", RateLimited), (429, RateLimited), (302, Refused), (404, Refused)],
        *[("busy", ConnectionError), ("portal", ConnectionError), (502, ConnectionError)],
    ],
)
async def test_what_was_not_taken_is_not_sent_until_it_is(kind, fault, error, robots, host_for):
    host = host_for(kind)
    robots.fail(kind, fault)
    with pytest.raises(error) as raised:
        await send(host, "hello")
    assert TOKEN not in str(raised.value)
    await send(host, "hello")
    await send(host, "hello")
    assert robots.texts(kind) == ["hello"]


async def test_a_link_that_dingtalk_refuses_is_left_out(robots, host_for):
    robots.forbidden = {"://": 430101}
    await send(host_for("dingtalk"), "连不上 <https://db.example/x>，请检查")
    assert robots.texts("dingtalk") == ["连不上 〔链接已略去〕，请检查"]


@pytest.mark.parametrize("code", [430101, 430102, 430103, 430104])
async def test_words_that_dingtalk_refuses_give_way_to_a_pointer_and_block_nothing(code, robots, host_for):
    host, robots.forbidden = host_for("dingtalk"), {"禁词": code}
    await send(host, "禁词", notice=WAITING)
    await send(host, "禁词", notice=WAITING)
    await send(host, "禁词", "j2")
    await send(host, "hello", "j3")
    about_a_card, about_an_alert, later = robots.received["dingtalk"]
    assert "R1" in about_a_card.text and str(code) in about_a_card.text and about_a_card.pinged
    assert "reqbot alerts" in about_an_alert.text and later.text == "hello"


async def test_a_robot_that_refuses_even_the_pointer_gives_the_notice_up(robots, host_for):
    robots.forbidden = {"": 430102}
    with pytest.raises(Unpostable, match="430102"):
        await send(host_for("dingtalk"), "hello")


async def test_a_lost_answer_is_repeated_under_the_same_key(robots, host_for):
    host = host_for("webhook")
    robots.fail("webhook", "accept_drop")
    with pytest.raises(ConnectionError):
        await send(host, "hello")
    await send(host, "hello")
    assert [each.headers["Idempotency-Key"] for each in robots.received["webhook"]] == ["j1", "j1"]


async def test_an_unreachable_address_is_not_revealed(tmp_path):
    async with FakeRobots() as stopped:
        url = stopped.url("wecom")
    host = FakeHost(tmp_path, secrets={"URL": url}, notifiers=[{"name": "ops", "kind": "wecom", "url_env": "URL"}])
    with pytest.raises(ConnectionError, match="cannot connect") as raised:
        await send(host, "hello")
    assert TOKEN not in str(raised.value)


@pytest.mark.parametrize("kind", ROBOTS)
@pytest.mark.parametrize("text", ["磁盘满了😀" * 1300, '"' * 21000], ids=["chinese", "escapes"])
async def test_long_text_is_split_by_bytes_and_a_retry_repeats_no_part(kind, text, robots, host_for):
    host = host_for(kind)
    robots.fail(kind, None, 500)
    with pytest.raises(ConnectionError):
        await send(host, text)
    await send(host, text)
    assert "".join(robots.texts(kind)) == text


@pytest.mark.parametrize("kind", ROBOTS)
async def test_a_burst_keeps_within_the_rate_limit_across_restarts(kind, robots, host_for):
    host = host_for(kind)
    for number in range(25):
        try:
            await send(host, str(number), f"j{number}")
        except RateLimited as limit:
            robots.now.now += limit.seconds + 0.001
            await send(host, str(number), f"j{number}")
    assert robots.texts(kind) == [str(number) for number in range(25)]
    assert robots.refused == []


async def test_a_command_gets_the_event_with_people_and_its_own_key(host_for, tmp_path):
    script = "import os, sys; open(sys.argv[1], 'wb').write(sys.stdin.buffer.read() + os.environb[b'KEY'])"
    host = host_for("command", url_env="", command=[sys.executable, "-c", script, str(tmp_path / "out")])
    await send(host, "R1 **等你**", notice=WAITING)
    line, key = (tmp_path / "out").read_text("utf-8").splitlines()
    assert key == KEY
    assert json.loads(line) == {
        "schema": 1,
        "id": "j1",
        "type": "waiting",
        "at": "2027-01-15T08:00:00+00:00",
        "requirement": {"id": "R1", "title": "导出"},
        "text": "R1 等你",
        "markdown": "R1 **等你**",
        "details": {},
        "people": {
            "audience": "requester",
            "requester": "mei",
            "card": {"system": "slack", "id": "1.2", "url": ""},
            "recipients": [{"name": "mei", "accounts": PEOPLE["mei"]}],
        },
    }


async def test_a_failing_command_has_not_taken_it(host_for):
    with pytest.raises(ChildProcessError, match="no such room"):
        await send(host_for("command", command=[sys.executable, "-c", "exit('no such room')"]), "hello")


async def test_secrets_are_masked_in_details(robots, host_for):
    secrets.hide('pass"word-in-details')
    notice = Notice("alert", 0, message("unused"), details={"problems": [{"content": 'bad pass"word-in-details'}]})
    await send(host_for("webhook"), "hello", notice=notice)
    assert robots.received["webhook"][0].body["details"] == {"problems": [{"content": "bad [secret]"}]}


@pytest.mark.parametrize(
    ("kind", "entry", "words"),
    [
        ("dingtak", {}, "unknown kind dingtak; use one of command, dingtalk"),
        ("slack", {}, "has no channel"),
        ("wecom", {"channel": "C1"}, "remove `channel`"),
        ("wecom", {"key_env": "KEY"}, "no signature"),
        ("webhook", {"url_env": ""}, "has no address"),
        ("webhook", {"url_env": "UNSET"}, "needs UNSET"),
        ("webhook", {"url_env": "KEY"}, "no http or https URL in KEY"),
        ("webhook", {"url_env": f"https://robot.example/{TOKEN}"}, "no variable's name"),
        ("command", {}, "has no command"),
    ],
)
async def test_an_incomplete_entry_stops_the_start_and_fails_doctor(kind, entry, words, host_for):
    adapter = Notifiers(host_for(kind, **entry))
    with pytest.raises(Refused, match=words) as raised:
        await adapter.start()
    assert TOKEN not in str(raised.value)
    assert [finding.ok for finding in await adapter.examine()] == [False]


async def test_doctor_sends_nothing_and_finds_a_missing_program(robots, host_for):
    [good] = await Notifiers(host_for("dingtalk")).examine()
    [bad] = await Notifiers(host_for("command", command=["no-such-im-client"])).examine()
    assert (good.ok, bad.ok, bad.text) == (True, False, "cannot run no-such-im-client")
    assert not robots.received


def test_an_unused_adapter_imports_no_client():
    script = "import sys, adapters.notifiers.adapter; print({'aiohttp', 'markdown_it'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


async def test_the_machines_netrc_password_goes_to_no_webhook(robots, host_for, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login me password made-up")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    await send(host_for("webhook"), "hello")
    assert "Authorization" not in robots.received["webhook"][0].headers
