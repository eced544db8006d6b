"""Inputs on which a fuzzer once made a reader fail."""

import pytest

from adapters.tracker.area import lines_of


@pytest.mark.parametrize("space", ["\x1c", "\x1f", "\u3000"])
def test_any_space_may_stand_in_a_questions_label(space):
    assert lines_of((f"Ｑ{space}２: 蓝色",)) == [("Q2", "蓝色")]
