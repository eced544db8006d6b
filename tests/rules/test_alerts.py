from datetime import UTC, datetime
from typing import get_args

import msgspec
import pytest

from bot.model import addresses
from bot.model.alerts import Acknowledge, AlertState, Silence, TestAlert
from bot.model.card_events import Clicked, Reacted, Said
from bot.model.cards import CardRef, Person
from bot.model.durations import DAY, HOUR, MINUTE
from bot.model.effects import Notify, Post, ReadCard, Receipt
from bot.model.events import Tick
from bot.model.links import LinkTo
from bot.model.outcomes import Posted
from bot.model.problem import ALL_TURNS, Problem, ProblemGone, ProblemKind, ProblemSeen
from bot.model.settings import Settings
from bot.ports.cards import mention
from bot.rules import alerts
from bot.rules.change import Change
from bot.support.rendering import render
from bot.text.commands import read_command

NOON = datetime(2027, 3, 2, 12, tzinfo=UTC).timestamp()
LIN = Person("slack", "U1", "lin", "member")
BO = Person("slack", "U4", "bo", "member")
ALM = Problem("check", "alm", "token expired", ALL_TURNS)
PASEO = Problem("runtime", "paseo", "connection refused", "runtime:paseo")
LOGIN = Problem("login", "claude (paseo)", "not logged in", "paseo:claude")


class Rig:
    """The rules on a fake clock, restarted before each event. Destinations take each message unless they are down."""

    def __init__(self, language="en", **changes):
        self.settings = Settings(
            data_dir="data",
            language=language,
            chats=["slack"],
            people={"lin": {"slack": "U1"}, "mei": {"slack": "U2"}, "kai": {"slack": "U3"}, "ann": {}},
            notifiers=[
                {"name": "ding", "kind": "dingtalk"},
                {"name": "drafts", "kind": "wecom", "events": ["draft_ready"]},
            ],
            alerts={"channels": {"slack": "C9"}, "on_call": ["lin", "mei"]} | changes,
        )
        self.state, self.now = AlertState(), NOON
        self.down, self.outbox, self.taken, self.sent = set(), [], [], []

    def apply(self, event):
        self.state = msgspec.json.decode(msgspec.json.encode(self.state), type=AlertState)
        change = Change(addresses.ALERTS, self.now, self.settings)
        alerts.apply(self.state, event, change)
        due = alerts.due(self.state)
        assert due is None or due > self.now
        self.outbox += [each for each in change.effects if not isinstance(each, ReadCard)]
        self.sent += change.sent
        self.deliver()

    def deliver(self):
        while effect := next((each for each in self.outbox if place_of(each) not in self.down), None):
            self.outbox.remove(effect)
            self.taken.append(effect)
            if effect.ticket:
                self.apply(Posted(ticket=effect.ticket, id=effect.ticket))

    def wait(self, seconds):
        end = self.now + seconds
        self.deliver()
        while (due := alerts.due(self.state)) is not None and due <= end:
            self.now = due
            self.apply(Tick())
        self.now = end

    def see(self, problem, machine="box", waiting=0, then=5, **changes):
        self.apply(ProblemSeen(problem=msgspec.structs.replace(problem, **changes), machine=machine, waiting=waiting))
        self.wait(then)

    def mend(self, problem, machine="box", then=5):
        self.apply(ProblemGone(kind=problem.kind, subject=problem.subject, machine=machine))
        self.wait(then)

    def posts(self, place="C9"):
        return [each for each in self.taken if place_of(each) == place and not isinstance(each, Receipt)]

    def texts(self, place="C9"):
        return [
            render(self.settings, each.message, "slack")
            if isinstance(each, Post)
            else render(self.settings, each.notice.message)
            for each in self.posts(place)
        ]

    def lights(self, place="C9"):
        return ["".join(letter for letter in text if letter in "🔴🟠🟡🟢") for text in self.texts(place)]

    def thread(self, place="C9", number=0):
        return CardRef("slack", place, self.posts(place)[number].ticket)

    def say(self, text, author=LIN, card=None):
        self.apply(Said(card=card or self.thread(), id="reply", author=author, text=text, at=self.now))


def place_of(effect):
    return effect.notifier if isinstance(effect, Notify) else effect.card.place


@pytest.fixture
def rig():
    return Rig()


def test_a_problem_is_told_once_when_it_appears_changes_and_clears(rig):
    for waiting in (1, 1, 2):
        rig.see(ALM, waiting=waiting, then=MINUTE)
    rig.see(ALM, content="connection refused", waiting=2, then=MINUTE)
    rig.mend(ALM)
    rig.mend(ALM, then=DAY)
    assert rig.texts() == [
        "🔴 A1 · box · The check alm has been failing (token expired) since 2 Mar 12:00 UTC.\n"
        "1 requirement is waiting. New cards are held, not lost.\n"
        f"{mention('U1')} Please fix what alm checks on box; work goes on once it passes.",
        "🟠 A1 · box · The check alm has another cause now (connection refused). "
        "The trouble began at 2 Mar 12:00 UTC.\n"
        "2 requirements are waiting. New cards are held, not lost.\n"
        f"{mention('U1')} Please fix what alm checks on box; work goes on once it passes.",
        "🟢 A1 · box · The check alm is back to normal after 4 min. 2 requirements go on by themselves.",
    ]
    assert rig.lights("@U1") == rig.lights("ding") == ["🔴", "🟠", "🟢"]
    assert rig.posts("@U2") == rig.posts("drafts") == []
    assert [post.notice.details["recovered"] for post in rig.posts("ding")] == [False, False, True]
    assert alerts.due(rig.state) is None


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("2027-03-02T12:00:01Z down", "2027-03-02T12:01:59.5+08:00 down"),
        ("Sun Feb 28 11:59:59 PM UTC 2027: down", "Mon Mar  1 12:00:59 AM UTC 2027: down"),
        ("timed out after 950ms", "timed out after 1m2.5s"),
        ("down for 59 seconds", "down for 1 minute 3 seconds"),
        ("error: 3 of 10 pings lost", "error: 4 of 12 pings lost"),
        ("1 attempt failed", "500 attempts failed"),
        ("failed, attempt 499", "failed, attempt 500"),
        ("第 3 次失败，耗时 30 秒", "第 404 次失败，耗时2分钟"),
        ("HTTP 502, request id: abcdef", "HTTP 502, request id: Zq-x"),
        ("request 7f3a failed (id=AbCdEfGh)", "request 9bc1 failed (id=ZxYwVuTs)"),
        ("denied req_011CSHoEeqs", "denied req_XyzAbc"),
        ("lost 3f2b8c1e-aaaa-4bbb-8ccc-0123456789ab", "lost deadbeef-face-4b1b-8ccc-abcdefabcdef"),
        ("lost (a91f03c2)", "lost (12345678)"),
        ("lost 7GkP2xQ9Lm", "lost 01HZX4T8WB"),
        ("read 127.0.0.1:50312: reset", "read 127.0.0.1:404: reset"),
        ("cannot open /tmp/tmpabcd/x", "cannot open /tmp/tmpwxyz/x"),
        ("retrying\nretrying", "retrying\nretrying\nretrying"),
        ("only 1.2 GB free, 91%", "only 900 MB free, 100%"),
    ],
)
def test_times_counters_and_ids_are_no_change(first, second, rig):
    rig.see(ALM, content=first)
    rig.see(ALM, content=second)
    assert rig.lights() == ["🔴"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("HTTP 401", "HTTP 503"),
        ("ping failed: 403", "ping failed: 500"),
        ("alm exited with status 1", "alm exited with status 2"),
        ('{"errcode":40014}', '{"errcode":45009}'),
        ('{"errcode": 310000}', '{"errcode": 410100}'),
        ("request: 401", "request: 503"),
        ("db1 is down", "db2 is down"),
        ("登录过期", "连接被拒绝"),
        ("", "token expired"),
    ],
)
def test_another_cause_is_a_change(first, second, rig):
    rig.see(ALM, content=first)
    rig.see(ALM, content=second)
    assert rig.lights() == ["🔴", "🟠"]


def test_flapping_is_said_once_and_its_end_too(rig):
    for _ in range(20):
        rig.see(ALM, then=MINUTE)
        rig.mend(ALM, then=MINUTE)
    assert rig.lights() == ["🔴", "🟢", "🔴", "🟢", "🟠"]
    assert "flapping" in rig.texts()[-1]
    rig.wait(10 * MINUTE)
    rig.see(ALM)
    assert rig.lights()[5:] == ["🟢", "🔴"]


def test_text_that_differs_each_time_flaps_and_settles_on_its_last_cause(rig):
    for letter in "abcdefghijkl":
        rig.see(ALM, content=f"cause {letter}", then=MINUTE)
    assert len(rig.texts()) == 6
    rig.wait(HOUR)
    assert "(cause l), and no longer flaps" in rig.texts()[6]


def test_a_nightly_problem_is_not_flapping(rig):
    for _ in range(4):
        rig.see(ALM)
        rig.mend(ALM, then=DAY)
    assert rig.lights() == ["🔴", "🟢"] * 4
    rig.apply(Tick())
    assert rig.state.alerts == {}


def test_problems_that_appear_together_share_a_message(rig):
    rig.see(ALM, then=0.5)
    rig.see(PASEO)
    rig.mend(ALM)
    assert rig.lights() == ["🔴🔴", "🟢"]


def test_work_is_not_said_to_go_on_while_another_problem_holds_it(rig):
    rig.see(ALM, waiting=2)
    rig.see(PASEO, waiting=2)
    rig.mend(ALM)
    assert "go on" not in rig.texts()[-1]


def test_one_problem_on_two_machines_is_one_alert(rig):
    rig.see(ALM, "one", waiting=1, then=0)
    rig.see(ALM, "two", waiting=2)
    [standing] = alerts.open_alerts(rig.state)
    assert (standing.machines, standing.waiting) == (["one", "two"], 3)
    rig.mend(ALM, "one")
    assert rig.lights() == ["🔴"]
    rig.mend(ALM, "two")
    assert rig.lights() == ["🔴", "🟢"]


@pytest.mark.parametrize(
    ("cause", "follower"),
    [
        (PASEO, LOGIN),
        (Problem("service", "gitlab", "502"), Problem("effect", "gitlab", "502")),
        (Problem("machine", "box", "no heartbeat"), ALM),
    ],
)
def test_a_cause_hides_what_follows_until_that_outlasts_it(cause, follower, rig):
    rig.see(follower, then=0)
    rig.see(cause, then=5 * MINUTE)
    rig.mend(cause, then=MINUTE)
    assert rig.lights() == ["🔴", "🟢"]
    rig.wait(5 * MINUTE)
    assert rig.lights() == ["🔴", "🟢", "🔴"]
    assert follower.subject in rig.texts()[-1]


def test_a_runtime_hides_only_its_own_agents_on_its_own_machine(rig):
    rig.see(PASEO)
    rig.see(LOGIN, "other")
    rig.see(Problem("login", "codex (command)", "401", "command:codex"))
    assert rig.lights() == ["🔴"] * 3


def test_a_login_is_not_said_to_be_back_because_its_runtime_went_down(rig):
    rig.see(LOGIN)
    rig.mend(LOGIN, then=0)
    rig.see(PASEO, then=5 * MINUTE)
    rig.mend(PASEO, then=0)
    rig.see(LOGIN, then=5 * MINUTE)
    assert rig.lights() == ["🔴", "🔴", "🟢"]
    assert "paseo is back" in rig.texts()[-1]


def test_a_broken_destination_blocks_no_other_and_then_hears_the_truth(rig):
    rig.down = {"C9", "@U1"}
    rig.see(ALM)
    rig.see(ALM, content="second")
    rig.see(PASEO)
    rig.mend(PASEO)
    rig.see(ALM, content="third", then=15 * MINUTE)
    assert (len(rig.texts("ding")), len(rig.texts("@U2")), rig.texts()) == (5, 1, [])
    rig.down = set()
    rig.wait(5)
    assert rig.lights() == ["🔴", "🟠"]
    assert "third" in rig.texts()[-1]


def test_each_next_person_is_told_in_turn_and_all_hear_it_clear():
    rig = Rig(on_call=["lin", "ann", "mei", "kai"])
    rig.see(ALM, then=15 * MINUTE - 1)
    assert rig.texts("@U2") == []
    rig.wait(5)
    assert rig.texts("@U2")[0].startswith("Nobody before you")
    assert rig.texts("@U3") == []
    rig.wait(DAY)
    rig.mend(ALM)
    assert [rig.lights(place) for place in ("C9", "@U1", "@U2", "@U3")] == [["🔴", "🟢"]] * 4


@pytest.mark.parametrize(
    "answer",
    [
        lambda rig: Clicked(card=rig.thread("@U1"), id="c", author=LIN, action="ack", serial=1),
        lambda rig: Reacted(service="slack", post=rig.thread().id, author=LIN, name="eyes"),
        lambda rig: Said(card=rig.thread(), id="r", author=LIN, text="我看看", at=None),
        lambda rig: Acknowledge(by=LIN, which="a1"),
        lambda rig: Acknowledge(by=LIN, which="ALM"),
    ],
)
def test_an_answer_stops_the_escalation(answer, rig):
    rig.see(ALM)
    assert [button.action for button in rig.posts()[0].buttons] == ["ack"]
    assert (addresses.link("slack", rig.thread().id), LinkTo(to=addresses.ALERTS)) in rig.sent
    rig.apply(answer(rig))
    rig.wait(DAY)
    assert rig.texts("@U2") == []
    assert "lin has acknowledged" in render(rig.settings, alerts.open_alerts(rig.state)[0].message)


def test_an_answer_counts_only_from_a_member_and_for_its_own_post(rig):
    rig.see(ALM)
    rig.see(PASEO)
    rig.say("on it")
    rig.say("on it", Person("slack", "U9", "visitor", "guest"), rig.thread(number=1))
    rig.apply(Reacted(service="slack", post=rig.thread(number=1).id, author=LIN, name="eyes", removed=True))
    rig.wait(HOUR)
    [text] = rig.texts("@U2")
    assert "paseo" in text and "alm" not in text


def test_a_problem_that_returns_needs_a_new_answer(rig):
    rig.see(ALM)
    rig.say("on it")
    rig.mend(ALM)
    rig.see(ALM, then=HOUR)
    assert rig.lights("@U2") == ["🔴"]


def test_a_quota_says_when_work_goes_on_and_does_not_escalate(rig):
    times = {"resets_at": NOON + 3 * HOUR, "until": NOON + 3 * HOUR + 300}
    rig.see(LOGIN, kind="quota", content="limit reached", waiting=2, then=DAY, **times)
    assert "returns at 2 Mar 15:00 UTC, and work goes on by itself at 2 Mar 15:05 UTC. 2 req" in rig.texts("@U1")[0]
    assert rig.texts("@U2") == []


def test_a_window_nearly_spent_pages_nobody(rig):
    for used in (0.91, 0.95):
        rig.see(Problem("quota_low", "claude (paseo)", f"{used:.0%}", used=used), then=HOUR)
    [text] = rig.texts()
    assert "91% used" in text and mention("U1") not in text
    assert rig.posts("@U1") == rig.posts()[0].buttons == rig.posts("ding")[0].notice.recipients == []


def test_quiet_hours_hold_direct_messages_and_then_tell_what_is_still_true():
    rig = Rig(quiet_hours="22:00-8:00")
    rig.wait(11 * HOUR)
    rig.see(Problem("disk", "disk", "full"), then=HOUR)
    rig.mend(Problem("disk", "disk", "full"))
    rig.see(ALM, then=HOUR)
    rig.see(PASEO)
    assert len(rig.texts()) == 4 and not any(mention("U1") in text for text in rig.texts())
    rig.wait(NOON + 20 * HOUR - 1 - rig.now)
    assert rig.texts("@U1") == []
    rig.wait(MINUTE)
    assert (rig.lights("@U1"), rig.lights("@U2")) == (["🔴🔴"], [])
    rig.wait(15 * MINUTE)
    assert rig.lights("@U2") == ["🔴🔴"]


def test_a_silence_holds_changes_and_escalation_until_it_ends(rig):
    rig.see(ALM)
    rig.say("*silence 2h")
    assert "Silenced A1 alm until 2 Mar 14:00 UTC" in rig.texts()[-1]
    rig.see(ALM, content="other", then=HOUR)
    assert (rig.lights("@U1"), rig.lights("@U2")) == (["🔴"], [])
    rig.wait(HOUR + MINUTE)
    assert (rig.lights("@U1"), rig.lights("@U2")) == (["🔴", "🟠"], ["🔴"])


def test_a_silenced_problem_is_told_to_clear_and_stays_silent_if_it_returns(rig):
    rig.see(ALM)
    rig.apply(Silence(by=LIN, seconds=1e15))
    rig.mend(ALM, then=DAY)
    rig.see(ALM, then=DAY)
    assert rig.lights() == ["🔴", "🟢"]
    rig.say("*silence 0s")
    rig.wait(5)
    assert rig.lights("@U1") == ["🔴", "🟢", "🔴"]


@pytest.mark.parametrize(
    ("text", "author", "answer"),
    [
        ("*silence", LIN, "Say for how long"),
        ("*silence A1 soon", LIN, "Say for how long"),
        ("*silence A9 1h", LIN, "No open alert is called A9. Open now: A1 alm."),
        ("*silence 1h", BO, "Only approvers"),
        ("*status", BO, "token expired"),
        ("*retry", LIN, "`*ack`"),
    ],
)
def test_a_command_that_changes_nothing_is_answered(text, author, answer, rig):
    rig.see(ALM)
    rig.say(text, author)
    assert answer in rig.texts()[-1]
    [standing] = alerts.open_alerts(rig.state)
    assert standing.silenced_until is standing.acknowledged_by is None


@pytest.mark.parametrize(
    ("text", "event"),
    [
        ("*ack", Acknowledge(by=LIN)),
        ("@reqbot ack A3", Acknowledge(by=LIN, which="A3")),
        ("*silence A3 1h 30m", Silence(by=LIN, which="A3", seconds=5400)),
        ("*silence claude (paseo) for 2 hours", Silence(by=LIN, which="claude (paseo)", seconds=7200)),
        ("*silence waitfor 30 分钟。", Silence(by=LIN, which="waitfor", seconds=1800)),
        ("*status", None),
    ],
)
def test_commands_become_events(text, event):
    assert alerts.command_event(read_command(text), LIN, None) == event


def test_a_test_goes_through_every_destination(rig):
    rig.apply(TestAlert(by=LIN))
    assert [place_of(effect) for effect in rig.taken] == ["C9", "ding", "drafts", "@U1", "@U2"]
    assert "A test from reqbot" in rig.texts("ding")[0]


def test_a_problems_own_cure_replaces_its_kinds_where_there_is_such_a_message(rig):
    rig.see(ALM, cure="alerts.cure.disk")
    rig.see(PASEO, cure="no.such.message")
    assert "free some disk room on box" in rig.texts()[0]
    assert "make sure that paseo runs on box" in rig.texts()[1]


@pytest.mark.parametrize("language", ["zh-CN", "zh-TW", "en"])
@pytest.mark.parametrize("kind", get_args(ProblemKind))
def test_every_kind_has_words_for_all_its_news(language, kind):
    rig = Rig(language)
    problem = Problem(kind, "part", "<!here> *first*", ALL_TURNS)
    rig.see(problem, waiting=2, then=HOUR)
    rig.see(problem, content="second", until=NOON + DAY, used=0.9)
    for text in ("*silence", "*silence 1h", "*ack", "*status", "*silence 0s", "*ack A7", "*help"):
        rig.say(text)
    rig.say("*silence 1h", BO)
    rig.apply(TestAlert(by=LIN))
    for _ in range(3):
        rig.mend(problem)
        rig.see(problem)
    rig.wait(HOUR)
    rig.mend(problem)
    texts = rig.texts() + rig.texts("@U2")
    assert r"\<!here\> \*first\*" in texts[0] and "box" in texts[0]
    assert all(text and "\n\n\n" not in text and "  " not in text for text in texts)
