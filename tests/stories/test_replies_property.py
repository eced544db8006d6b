"""No order of replies, edits, reactions and restarts confirms a version that its author could not have seen."""

import random
import re

import pytest

from bot.model.card_events import Clicked, Reacted
from tests.fakes.agents import Act
from tests.stories.story import ANN, BOB, LIN, MEI


class Play:
    def __init__(self, story, seed):
        self.story, self.random = story, random.Random(seed)
        self.undelivered, self.version = [], 0
        self.could_confirm = set()
        """Who said yes, in what way, with which version in front of them."""
        story.agents.improvise = self.improvise
        self.card = story.open()

    def improvise(self, turn):
        takes = self.random.choice([0, 0.5, 3])
        if turn.step != "clarify":
            return Act(held=True)
        if not self.version or self.random.random() < 0.5:
            self.version += 1
            return Act(result={"summary": f"SUMMARY-{self.version}", "profile": "quick"}, takes=takes)
        return Act(result={"reply": self.random.choice(["知道了。", "要分页吗？"])}, takes=takes)

    def shown(self, until=None):
        posts = [post for post in self.story.posts(self.card) if until is None or post.at <= until.at]
        return max((int(found) for post in posts for found in re.findall(r"SUMMARY-(\d+)", post.text)), default=0)

    def act(self):
        story, card, pick = self.story, self.card, self.random.choice
        by, asks = pick([MEI, MEI, MEI, LIN, ANN, BOB]), [post for post in story.posts(card) if post.first_buttons]
        match pick(["yes", "yes", "feedback", "edit", "react", "click", "fault", "restart", *["deliver", "wait"] * 3]):
            case "yes":
                self.could_confirm.add((by.name, "typed", self.shown()))
                self.undelivered.append(story.write(card, "好的", by))
            case "feedback":
                self.undelivered.append(story.write(card, "改一下", by))
            case "edit" if story.chat.written:
                old = pick(story.chat.written)
                self.undelivered.append(story.write(card, "好的", old.author, id=old.id, edit=story.chat.stamp()[0]))
            case "react" if asks:
                post = pick(asks)
                self.could_confirm.add((by.name, "reaction", self.shown(post)))
                self.undelivered.append(Reacted(service="chat", post=post.id, author=by, name="+1"))
            case "click" if asks:
                post, (id, at) = pick(asks), story.chat.stamp()
                self.could_confirm.add((by.name, "button", self.shown(post)))
                serial = post.first_buttons[0].serial
                self.undelivered.append(Clicked(card=card, id=id, author=by, action="confirm", serial=serial, at=at))
            case "fault":
                story.chat.faults.append(pick(["refuse", "lose the answer", 2]))
            case "restart":
                story.restart()
            case "deliver" if self.undelivered:
                event = pick(self.undelivered)
                if self.random.random() < 0.8:
                    self.undelivered.remove(event)
                story.happen(event)
            case "wait":
                story.wait(pick([0.1, 1, 4]))


@pytest.mark.parametrize("seed", range(30))
def test_only_a_version_that_its_author_saw_is_confirmed(story, seed):
    play = Play(story, seed)
    for _ in range(120):
        play.act()
    story.happen(*play.undelivered)
    story.wait(60)
    story.say(play.card, "再看一遍")
    story.wait(60)
    if story.overview().stop_kind:
        play.could_confirm.add(("mei", "button", play.shown()))
        story.click([post for post in story.posts(play.card) if post.buttons][-1])
        story.wait(60)

    confirmations = story.requirement().approvals.confirmations
    assert confirmations
    assert {(each.by.name, each.how, each.version) for each in confirmations} <= play.could_confirm
    assert {each.by.name for each in confirmations} <= {"mei", "lin"}
    built = {int(re.search(r"SUMMARY-(\d+)", turn.brief)[1]) for turn in story.turns("build")}
    assert built <= {each.version for each in confirmations}
