import pytest

from bot.model.cards import LOCAL, CardRef, Person, message
from bot.model.effects import Notify
from bot.model.notice import Notice
from bot.model.settings import Settings
from bot.rules.change import Change
from bot.rules.notices import deliver

THREAD, ISSUE = CardRef("slack", "C1", "1.1"), CardRef("gitlab", "team/shop", "7")
TERMINAL = CardRef(LOCAL, "shop", "1")
MEI, LIN = Person("gitlab", "mei", "Mei"), Person.named("lin")


def destinations(type, card, recipients):
    settings = Settings(
        data_dir="data",
        chats=["slack", "feishu"],
        alerts={"channels": {"slack": "C9"}},
        people={"mei": {"gitlab": "mei", "slack": "U1", "feishu": "ou_1"}, "lin": {"feishu": "ou_2"}},
        notifiers=[
            {"name": "ops", "kind": "webhook"},
            {"name": "im", "kind": "command", "events": ["draft_ready", "stopped"]},
            {"name": "team", "kind": "slack", "channel": "C5", "events": ["draft_ready"]},
        ],
    )
    change = Change("requirement/R1", 0, settings)
    deliver(change, Notice(type, 0, message("any"), recipients=recipients, card=card))
    return [effect.notifier if isinstance(effect, Notify) else effect.card.key for effect in change.effects]


@pytest.mark.parametrize(
    ("type", "expected"), [("draft_ready", ["im", "slack:C5"]), ("stopped", ["im"]), ("completed", [])]
)
def test_a_notice_goes_to_the_notifiers_that_want_its_type(type, expected):
    assert destinations(type, THREAD, []) == expected


@pytest.mark.parametrize(
    ("card", "recipients", "expected"),
    [
        (THREAD, [MEI], []),
        (THREAD, [Person("slack", "U7", "unlisted")], []),
        (THREAD, [LIN], ["feishu:@ou_2"]),
        (ISSUE, [MEI, Person.named("mei")], ["slack:@U1"]),
        (ISSUE, [Person("gitlab", "nobody", "unlisted")], []),
        (TERMINAL, [Person("people", "mei", "mei", "operator"), LIN], ["feishu:@ou_2"]),
    ],
)
def test_a_direct_message_goes_once_to_each_person_whom_the_card_does_not_reach(card, recipients, expected):
    assert destinations("waiting", card, recipients) == expected
