from datetime import UTC, datetime
from typing import get_args

import msgspec
import pytest

from bot.model import addresses
from bot.model.alerts import Acknowledge, Board, Silence, TestAlert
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


class Ward:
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
        self.board, self.now = Board(), NOON
        self.down, self.outbox, self.taken, self.sent = set(), [], [], []

    def apply(self, event):
        self.board = msgspec.json.decode(msgspec.json.encode(self.board), type=Board)
        change = Change(addresses.ALERTS, self.now, self.settings)
        alerts.apply(self.board, event, change)
        due = alerts.due(self.board)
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
        while (due := alerts.due(self.board)) is not None and due <= end:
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
def ward():
    return Ward()


def test_a_problem_is_told_once_when_it_appears_changes_and_clears(ward):
    for waiting in (1, 1, 2):
        ward.see(ALM, waiting=waiting, then=MINUTE)
    ward.see(ALM, content="connection refused", waiting=2, then=MINUTE)
    ward.mend(ALM)
    ward.mend(ALM, then=DAY)
    assert ward.texts() == [
        "🔴 A1 · box · The check alm has been failing (token expired) since 2 Mar 12:00 UTC.\n"
        "1 requirement is waiting. New cards are held, not lost.\n"
        f"{mention('U1')} Please mend what alm checks on box; work goes on once it passes.",
        "🟠 A1 · box · The check alm has another cause now (connection refused). "
        "The trouble began at 2 Mar 12:00 UTC.\n"
        "2 requirements are waiting. New cards are held, not lost.\n"
        f"{mention('U1')} Please mend what alm checks on box; work goes on once it passes.",
        "🟢 A1 · box · The check alm is back to normal after 4 min. 2 requirements go on by themselves.",
    ]
    assert ward.lights("@U1") == ward.lights("ding") == ["🔴", "🟠", "🟢"]
    assert ward.posts("@U2") == ward.posts("drafts") == []
    assert [post.notice.details["recovered"] for post in ward.posts("ding")] == [False, False, True]
    assert alerts.due(ward.board) is None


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
def test_times_counters_and_ids_are_no_change(first, second, ward):
    ward.see(ALM, content=first)
    ward.see(ALM, content=second)
    assert ward.lights() == ["🔴"]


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
def test_another_cause_is_a_change(first, second, ward):
    ward.see(ALM, content=first)
    ward.see(ALM, content=second)
    assert ward.lights() == ["🔴", "🟠"]


def test_flapping_is_said_once_and_its_end_too(ward):
    for _ in range(20):
        ward.see(ALM, then=MINUTE)
        ward.mend(ALM, then=MINUTE)
    assert ward.lights() == ["🔴", "🟢", "🔴", "🟢", "🟠"]
    assert "flapping" in ward.texts()[-1]
    ward.wait(10 * MINUTE)
    ward.see(ALM)
    assert ward.lights()[5:] == ["🟢", "🔴"]


def test_text_that_differs_each_time_flaps_and_settles_on_its_last_cause(ward):
    for letter in "abcdefghijkl":
        ward.see(ALM, content=f"cause {letter}", then=MINUTE)
    assert len(ward.texts()) == 6
    ward.wait(HOUR)
    assert "(cause l), and no longer flaps" in ward.texts()[6]


def test_a_nightly_problem_is_not_flapping(ward):
    for _ in range(4):
        ward.see(ALM)
        ward.mend(ALM, then=DAY)
    assert ward.lights() == ["🔴", "🟢"] * 4
    ward.apply(Tick())
    assert ward.board.alerts == {}


def test_problems_that_appear_together_share_a_message(ward):
    ward.see(ALM, then=0.5)
    ward.see(PASEO)
    ward.mend(ALM)
    assert ward.lights() == ["🔴🔴", "🟢"]


def test_work_is_not_said_to_go_on_while_another_problem_holds_it(ward):
    ward.see(ALM, waiting=2)
    ward.see(PASEO, waiting=2)
    ward.mend(ALM)
    assert "go on" not in ward.texts()[-1]


def test_one_problem_on_two_machines_is_one_alert(ward):
    ward.see(ALM, "one", waiting=1, then=0)
    ward.see(ALM, "two", waiting=2)
    [standing] = alerts.standing(ward.board)
    assert (standing.machines, standing.waiting) == (["one", "two"], 3)
    ward.mend(ALM, "one")
    assert ward.lights() == ["🔴"]
    ward.mend(ALM, "two")
    assert ward.lights() == ["🔴", "🟢"]


@pytest.mark.parametrize(
    ("cause", "follower"),
    [
        (PASEO, LOGIN),
        (Problem("service", "gitlab", "502"), Problem("effect", "gitlab", "502")),
        (Problem("machine", "box", "no heartbeat"), ALM),
    ],
)
def test_a_cause_hides_what_follows_until_that_outlasts_it(cause, follower, ward):
    ward.see(follower, then=0)
    ward.see(cause, then=5 * MINUTE)
    ward.mend(cause, then=MINUTE)
    assert ward.lights() == ["🔴", "🟢"]
    ward.wait(5 * MINUTE)
    assert ward.lights() == ["🔴", "🟢", "🔴"]
    assert follower.subject in ward.texts()[-1]


def test_a_runtime_hides_only_its_own_agents_on_its_own_machine(ward):
    ward.see(PASEO)
    ward.see(LOGIN, "other")
    ward.see(Problem("login", "codex (command)", "401", "command:codex"))
    assert ward.lights() == ["🔴"] * 3


def test_a_login_is_not_said_to_be_back_because_its_runtime_went_down(ward):
    ward.see(LOGIN)
    ward.mend(LOGIN, then=0)
    ward.see(PASEO, then=5 * MINUTE)
    ward.mend(PASEO, then=0)
    ward.see(LOGIN, then=5 * MINUTE)
    assert ward.lights() == ["🔴", "🔴", "🟢"]
    assert "paseo is back" in ward.texts()[-1]


def test_a_broken_destination_blocks_no_other_and_then_hears_the_truth(ward):
    ward.down = {"C9", "@U1"}
    ward.see(ALM)
    ward.see(ALM, content="second")
    ward.see(PASEO)
    ward.mend(PASEO)
    ward.see(ALM, content="third", then=15 * MINUTE)
    assert (len(ward.texts("ding")), len(ward.texts("@U2")), ward.texts()) == (5, 1, [])
    ward.down = set()
    ward.wait(5)
    assert ward.lights() == ["🔴", "🟠"]
    assert "third" in ward.texts()[-1]


def test_each_next_person_is_told_in_turn_and_all_hear_it_clear():
    ward = Ward(on_call=["lin", "ann", "mei", "kai"])
    ward.see(ALM, then=15 * MINUTE - 1)
    assert ward.texts("@U2") == []
    ward.wait(5)
    assert ward.texts("@U2")[0].startswith("Nobody before you")
    assert ward.texts("@U3") == []
    ward.wait(DAY)
    ward.mend(ALM)
    assert [ward.lights(place) for place in ("C9", "@U1", "@U2", "@U3")] == [["🔴", "🟢"]] * 4


@pytest.mark.parametrize(
    "answer",
    [
        lambda ward: Clicked(card=ward.thread("@U1"), id="c", author=LIN, action="ack", serial=1),
        lambda ward: Reacted(service="slack", post=ward.thread().id, author=LIN, name="eyes"),
        lambda ward: Said(card=ward.thread(), id="r", author=LIN, text="我看看", at=None),
        lambda ward: Acknowledge(by=LIN, which="a1"),
        lambda ward: Acknowledge(by=LIN, which="ALM"),
    ],
)
def test_an_answer_stops_the_escalation(answer, ward):
    ward.see(ALM)
    assert [button.action for button in ward.posts()[0].buttons] == ["ack"]
    assert (addresses.link("slack", ward.thread().id), LinkTo(to=addresses.ALERTS)) in ward.sent
    ward.apply(answer(ward))
    ward.wait(DAY)
    assert ward.texts("@U2") == []
    assert "lin has acknowledged" in render(ward.settings, alerts.standing(ward.board)[0].message)


def test_an_answer_counts_only_from_a_member_and_for_its_own_post(ward):
    ward.see(ALM)
    ward.see(PASEO)
    ward.say("on it")
    ward.say("on it", Person("slack", "U9", "visitor", "guest"), ward.thread(number=1))
    ward.apply(Reacted(service="slack", post=ward.thread(number=1).id, author=LIN, name="eyes", removed=True))
    ward.wait(HOUR)
    [text] = ward.texts("@U2")
    assert "paseo" in text and "alm" not in text


def test_a_problem_that_returns_needs_a_new_answer(ward):
    ward.see(ALM)
    ward.say("on it")
    ward.mend(ALM)
    ward.see(ALM, then=HOUR)
    assert ward.lights("@U2") == ["🔴"]


def test_a_quota_says_when_work_goes_on_and_does_not_escalate(ward):
    times = {"resets_at": NOON + 3 * HOUR, "until": NOON + 3 * HOUR + 300}
    ward.see(LOGIN, kind="quota", content="limit reached", waiting=2, then=DAY, **times)
    assert "returns at 2 Mar 15:00 UTC, and work goes on by itself at 2 Mar 15:05 UTC. 2 req" in ward.texts("@U1")[0]
    assert ward.texts("@U2") == []


def test_a_window_nearly_spent_pages_nobody(ward):
    for used in (0.91, 0.95):
        ward.see(Problem("quota_low", "claude (paseo)", f"{used:.0%}", used=used), then=HOUR)
    [text] = ward.texts()
    assert "91% used" in text and mention("U1") not in text
    assert ward.posts("@U1") == ward.posts()[0].buttons == ward.posts("ding")[0].notice.recipients == []


def test_quiet_hours_hold_direct_messages_and_then_tell_what_is_still_true():
    ward = Ward(quiet_hours="22:00-8:00")
    ward.wait(11 * HOUR)
    ward.see(Problem("disk", "disk", "full"), then=HOUR)
    ward.mend(Problem("disk", "disk", "full"))
    ward.see(ALM, then=HOUR)
    ward.see(PASEO)
    assert len(ward.texts()) == 4 and not any(mention("U1") in text for text in ward.texts())
    ward.wait(NOON + 20 * HOUR - 1 - ward.now)
    assert ward.texts("@U1") == []
    ward.wait(MINUTE)
    assert (ward.lights("@U1"), ward.lights("@U2")) == (["🔴🔴"], [])
    ward.wait(15 * MINUTE)
    assert ward.lights("@U2") == ["🔴🔴"]


def test_a_silence_holds_changes_and_escalation_until_it_ends(ward):
    ward.see(ALM)
    ward.say("*silence 2h")
    assert "Silenced A1 alm until 2 Mar 14:00 UTC" in ward.texts()[-1]
    ward.see(ALM, content="other", then=HOUR)
    assert (ward.lights("@U1"), ward.lights("@U2")) == (["🔴"], [])
    ward.wait(HOUR + MINUTE)
    assert (ward.lights("@U1"), ward.lights("@U2")) == (["🔴", "🟠"], ["🔴"])


def test_a_silenced_problem_is_told_to_clear_and_stays_silent_if_it_returns(ward):
    ward.see(ALM)
    ward.apply(Silence(by=LIN, seconds=1e15))
    ward.mend(ALM, then=DAY)
    ward.see(ALM, then=DAY)
    assert ward.lights() == ["🔴", "🟢"]
    ward.say("*silence 0s")
    ward.wait(5)
    assert ward.lights("@U1") == ["🔴", "🟢", "🔴"]


@pytest.mark.parametrize(
    ("text", "author", "answer"),
    [
        ("*silence", LIN, "Say for how long"),
        ("*silence A1 soon", LIN, "Say for how long"),
        ("*silence A9 1h", LIN, "No standing alert is called A9. Standing now: A1 alm."),
        ("*silence 1h", BO, "Only approvers"),
        ("*status", BO, "token expired"),
        ("*retry", LIN, "`*ack`"),
    ],
)
def test_a_command_that_changes_nothing_is_answered(text, author, answer, ward):
    ward.see(ALM)
    ward.say(text, author)
    assert answer in ward.texts()[-1]
    [standing] = alerts.standing(ward.board)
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


def test_a_test_goes_through_every_destination(ward):
    ward.apply(TestAlert(by=LIN))
    assert [place_of(effect) for effect in ward.taken] == ["C9", "ding", "drafts", "@U1", "@U2"]
    assert "A test from reqbot" in ward.texts("ding")[0]


def test_a_problems_own_cure_replaces_its_kinds_where_there_is_such_a_message(ward):
    ward.see(ALM, cure="alerts.cure.disk")
    ward.see(PASEO, cure="no.such.message")
    assert "free some disk room on box" in ward.texts()[0]
    assert "make sure that paseo runs on box" in ward.texts()[1]


@pytest.mark.parametrize("language", ["zh-CN", "zh-TW", "en"])
@pytest.mark.parametrize("kind", get_args(ProblemKind))
def test_every_kind_has_words_for_all_its_news(language, kind):
    ward = Ward(language)
    problem = Problem(kind, "part", "<!here> *first*", ALL_TURNS)
    ward.see(problem, waiting=2, then=HOUR)
    ward.see(problem, content="second", until=NOON + DAY, used=0.9)
    for text in ("*silence", "*silence 1h", "*ack", "*status", "*silence 0s", "*ack A7", "*help"):
        ward.say(text)
    ward.say("*silence 1h", BO)
    ward.apply(TestAlert(by=LIN))
    for _ in range(3):
        ward.mend(problem)
        ward.see(problem)
    ward.wait(HOUR)
    ward.mend(problem)
    texts = ward.texts() + ward.texts("@U2")
    assert r"\<!here\> \*first\*" in texts[0] and "box" in texts[0]
    assert all(text and "\n\n\n" not in text and "  " not in text for text in texts)
