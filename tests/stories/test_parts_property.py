"""No order of merges, commands, lost answers and restarts doubles a part, starts one early, or leaks a secret card."""

import random

import pytest

from tests.fakes.agents import Act, answers
from tests.stories.story import LIN
from tests.stories.test_related_cards import merge, parts


@pytest.mark.parametrize("seed", range(12))
def test_each_part_is_built_once_and_in_order(story, seed):
    chance = random.Random(seed)
    after = [chance.sample(range(1, number), chance.randrange(number)) for number in range(1, chance.randint(3, 5))]
    confidential = chance.random() < 0.3
    story.script["clarify"] += [answers(parts=parts(*after))]
    story.script["build"] += [Act(takes=chance.choice([0, 2]))] * len(after)
    card, merged = story.open(confidential=confidential), set()
    story.chat.faults += [chance.choice(["refuse", "lose the answer", 2]) for _ in range(3)]
    story.happen(story.write(card, "好的"))

    def known():
        return dict(enumerate(story.requirement().relations.parts, 1))

    def merge_delivered():
        for number, part in known().items():
            if part.phase == "acceptance":
                merge(story, part.id)
                merged.add(number)

    def command(text):
        return lambda: story.say(card, text, LIN)

    acts = [story.restart, merge_delivered, lambda: story.wait(2), *map(command, ("*pause", "*resume", "*urgent"))]
    for act in [*chance.choices(acts, k=25), command("*resume"), *[lambda: story.wait(60), merge_delivered] * 5]:
        act()
        started = {number for number, part in known().items() if part.phase not in ("waiting", "clarify")}
        assert all(merged >= set(after[number - 1]) for number in started)

    assert story.overview().phase == "done" and len(story.made_cards()) == len(story.drafts()) == len(after)
    story.open("@reqbot 另一件事")
    assert ("TITLE-1" in story.turns("clarify")[-1].prompt) != confidential
