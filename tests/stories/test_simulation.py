from typing import get_args

from bot.model.overview import RecoveryKind
from tests.stories.simulation import Simulation, check, settings


def test_each_requirement_ends_in_a_draft_or_a_named_stop_within_the_ladder(begin):
    story = begin(**settings(self_heal=True))

    overviews = Simulation(story, seed=1).run(125)

    check(story, overviews)
    assert len(overviews) == 125
    assert {kind for each in overviews for kind in each.recoveries} == set(get_args(RecoveryKind)) - {"self_answer"}
