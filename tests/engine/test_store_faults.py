"""What the engine does about the store itself."""

import pytest
import structlog
from msgspec.structs import replace

from bot.app import queries
from bot.engine.transaction import RecordCache, Transaction, _masked
from bot.model import addresses, tags
from bot.model.card_events import Discussion, Opened, Said
from bot.model.cards import CardRef
from bot.model.drafts import DraftComment, FailedJob, PipelineEnded
from bot.model.events import Tick
from bot.model.outcomes import DiscussionRead
from bot.model.problem import Problem
from bot.model.requirement import Line
from bot.ports.store import StoreError
from bot.rules import dispatch
from tests.stories.story import BOB, Story


@pytest.fixture
def story(tmp_path):
    story = Story(tmp_path)
    with structlog.testing.capture_logs():
        yield story
    story.close()


def test_a_fault_of_a_store_that_still_works_is_one_alert_across_a_restart_and_holds_no_work(story):
    story.store._damage = "reqbot.db is damaged"
    story.wait(10)
    story.restart()
    story.wait(10)
    story.confirmed()
    [alert] = story.alerts()
    assert "is damaged" in alert and story.drafts()

    story.kill()
    story.store._damage = ""
    story.start()
    story.wait(120)

    assert len(story.alerts()) == 2


def test_a_full_disk_is_not_blamed_on_the_service_whose_cursor_could_not_be_saved(story, monkeypatch):
    async def refuse(*_):
        raise StoreError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(story.store, "commit", refuse)
        patch.setattr(story.store, "remember", refuse)
        story.run(story.bot.report("slack catch-up", Problem("service", "slack", "the disk is full")))
        story.wait(20)
    story.wait(60)

    assert story.alerts()
    assert not [alert for alert in story.alerts() if "slack" in alert]


def test_someone_who_is_added_to_people_or_renamed_there_keeps_their_waits(story):
    def waits(identity):
        lists = tags.waiting_for(identity), tags.of_person(identity, tags.ALL)
        return story.run(story.store.count(lists))

    people = story.bot.settings.people
    story.open(by=replace(BOB, standing="member"))
    assert waits("chat:bob") == [1, 1]

    story.configure(people=people | {"robert": {"chat": "bob"}})
    assert waits("robert") == [1, 1]

    story.kill()
    story._table["people"] = people | {"rob": {"chat": "bob"}}
    story.start()
    assert (waits("rob"), waits("robert")) == ([1, 1], [0, 0])


def test_rows_are_rewritten_whether_they_are_stored_or_in_the_same_commit(story, monkeypatch):
    log = addresses.thread("R9")

    def commit(*steps):
        transaction = Transaction(story.store, RecordCache(), story.bot.settings, story.now(), {})
        for step in steps:
            with monkeypatch.context() as patch:
                patch.setattr(dispatch, "apply", lambda state, event, change, step=step: step(change))
                story.run(transaction.apply("counter", Tick()))
        story.run(story.store.commit(transaction.finish()))

    def add(text):
        return lambda change: change.rows.append((log, Line(0, text=text)))

    def erase(word):
        return lambda change: change.rewrite(log, Line, lambda line: replace(line, text=line.text.replace(word, "")))

    commit(add("ab"), add("c"))
    commit(add("ad"), erase("a"), erase("b"))

    assert [line.text for line in story.run(queries.thread(story.store, "R9"))] == ["", "c", "d"]


def test_a_pasted_token_is_masked_wherever_an_event_holds_it():
    text, card = "用 glpat-abcdefghij0123456789 试试", CardRef("chat", "C1", "1")
    said, draft = Said(card=card, id="2", author=BOB, text=text, at=1), {"requirement": "R1", "repo": "shop", "id": "3"}
    comment = {"discussion": "d", "opens_discussion": False, "author": BOB, "developer": True}
    events = [
        Opened(card=card, author=BOB, text=text, title=text, at=2, discussion=Discussion("2", [said], 0)),
        DiscussionRead(card=card, messages=[said]),
        DraftComment(**draft, **comment, text=text, earlier=[(BOB, text)]),
        PipelineEnded(**draft, commit="a", passed=False, jobs=[FailedJob("test", text)]),
    ]

    masked = [repr(_masked(event)) for event in events]

    assert masked == [repr(event).replace("glpat-abcdefghij0123456789", "[secret]") for event in events]
