import shutil
import ssl
import subprocess
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from bot.model.cards import CardRef
from bot.ports.cards import Outgoing, mention
from bot.ports.errors import Gone, Refused, Unpostable
from bot.support.forges.client import ForgeError
from tests.adapters.forge_world import on_each_forge, world

pytestmark = on_each_forge


@pytest.fixture
async def w(tmp_path, service):
    async with world(tmp_path, service) as made:
        yield made


async def test_a_note_runs_nothing_and_pings_only_whom_the_bot_means(w):
    issue = await w.card()
    post = Outgoing(f"/close\n@all @lin\r\n/label ~x\n{mention('mei')} 请确认", "m1", "status")
    posted = await w.cards.post(w.ref(issue), post)
    await w.cards.edit(w.ref(issue), posted.id, replace(post, markdown="/close 开发中 @all"))
    [note] = w.lab.bot_notes(issue)
    assert "开发中" in note["body"]
    assert posted.at == pytest.approx(w.now, abs=1)
    assert (w.lab.actions, w.lab.pings, issue["description"]) == ([], ["mei"], "加一个按钮")


async def test_an_edit_reaches_every_part_of_a_long_post(w):
    issue, size = await w.card(), 190_000 if w.service == "gitlab" else 14_000
    post = Outgoing(f"old {'x' * size}\n\nold {'y' * size}", "m1", "ask")
    posted = await w.cards.post(w.ref(issue), post)
    assert await w.cards.edit(w.ref(issue), posted.id, replace(post, markdown=post.markdown.replace("old", "new")))
    assert [note["body"][:5] for note in w.lab.bot_notes(issue)] == ["new x", "new y"]


@pytest.mark.parametrize("fault", ["dropped", "502 after", 503])
async def test_a_note_is_posted_once_after_a_lost_answer_and_a_hundred_newer_notes(w, fault):
    issue, post = await w.card(), Outgoing("做好了", "m1", since=w.now)
    w.lab.fail("POST", "/(notes|comments)", fault)
    with pytest.raises(ForgeError):
        await w.cards.post(w.ref(issue), post)
    for _ in range(130):
        w.lab.say("lin", issue, "forged <!-- reqbot:m1 -->")
    await w.restart()
    posted = await w.cards.post(w.ref(issue), replace(post, again=True))
    [note] = w.lab.bot_notes(issue)
    assert posted.id.endswith(f"/{note['id']}")


async def test_a_very_long_post_is_split_and_each_part_sent_once(w):
    issue, post = await w.card(), Outgoing("\n\n".join(f"part{n} " + "x" * 150_000 for n in range(3)), "m1")
    w.lab.fail("POST", "/(notes|comments)", "502 after")
    with pytest.raises(ForgeError):
        await w.cards.post(w.ref(issue), post)
    await w.cards.post(w.ref(issue), replace(post, again=True))
    assert "".join(note["body"] for note in w.lab.bot_notes(issue)).count("x") == 450_000


async def test_a_post_is_dropped_for_a_deleted_issue_but_kept_while_the_bot_is_shut_out(w):
    issue, post = await w.card(), Outgoing("hello", "m1")
    members = w.lab.projects[w.lab.project]["_members"]
    level = members.pop(w.lab.bot)
    with pytest.raises(ForgeError, match="not a member"):
        await w.cards.post(w.ref(issue), post)
    assert await w.poll() == []
    assert [problem.subject for problem in w.host.problems[w.service]] == [f"{w.service} ({w.lab.project})"]
    members[w.lab.bot] = level
    w.lab.delete(issue)
    for card in (w.ref(issue), CardRef.direct(w.service, "mei")):
        with pytest.raises(Gone):
            await w.cards.post(card, post)


async def test_a_receipt_may_be_given_twice(w):
    issue = await w.card()
    for _ in range(2):
        await w.cards.receipt(w.ref(issue), w.ref(issue).id)
    assert [award["name"] for award in issue["_awards"]] == ["eyes"]


async def test_the_bots_own_card_is_made_once_and_heard_but_never_opened(w):
    private = w.service == "gitlab"
    first, post = w.ref(await w.card()), Outgoing("/close\n再加个 PDF", "m1")
    w.lab.fail("POST", "/issues$", "dropped")
    with pytest.raises(ForgeError):
        await w.cards.make_card(first, "PDF", post, private)
    assert await w.poll() == []
    posted = await w.cards.make_card(first, "PDF", replace(post, again=True), private)
    _, made = w.lab.issues()
    assert (posted.id, made["title"], made["confidential"], w.lab.actions) == (w.ref(made).id, "[AI] PDF", private, [])
    assert await w.cards.link(w.ref(made)) == made["web_url"]
    w.host.take(w.ref(made)).confidential = private
    w.lab.say("mei", made, "好的")
    assert [said.text for said in await w.poll()] == ["好的"]


async def test_a_token_is_warned_of_and_then_a_problem(w):
    [probe] = w.adapter.probes()
    for days, kinds in ((60, []), (5, ["token_expiry"])):
        w.now += 60
        w.lab.token["expires_at"] = (datetime.now(UTC) + timedelta(days)).date().isoformat()
        assert [problem.kind for problem in await probe.run()] == kinds
    w.lab.token["value"] = "another"
    await w.poll(4)
    [problem] = w.host.problems[w.service]
    assert "expired" in problem.content
    assert problem in await probe.run()
    assert f"{w.service.upper()}_TOKEN" in w.host.text(problem.cure, machine="box", subject=problem.subject)


async def test_a_private_ca_is_named_as_the_cure_and_then_works(tmp_path, service):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not on PATH")
    key, certificate = tmp_path / "key.pem", tmp_path / "ca.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=lab -days 2"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    async with world(tmp_path, service, ssl=context) as w:
        await w.poll()
        assert f"{service}.ca_file" in w.host.problems[w.service][0].content
        w.configure(ca_file=tmp_path / "mistyped.pem")
        await w.poll()
        assert "mistyped.pem" in w.host.problems[w.service][0].content
        w.configure(ca_file=certificate)
        await w.card()


@pytest.mark.parametrize(
    ("status", "error"), [(400, Unpostable), (413, Unpostable), (422, Unpostable), (403, Refused), (500, ForgeError)]
)
async def test_only_a_refusal_of_the_words_lets_a_note_give_way(w, status, error):
    issue = await w.card()
    w.lab.fail("POST", "/(notes|comments)", status)
    with pytest.raises(error, match=str(status)) as raised:
        await w.cards.post(w.ref(issue), Outgoing("做好了", "m1"))
    assert raised.type is error
