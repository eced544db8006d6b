"""Stored data changes only on purpose."""

from typing import Literal

import pytest
from msgspec import defstruct

from tests.upgrades import schema


def test_stored_data_has_the_recorded_shape():
    now, recorded = schema.current(), schema.recorded()

    assert not schema.incompatible(recorded, now), "this needs a new format, with a step in bot/upgrades"
    assert now == recorded, "run `python -m tests.upgrades.schema`"


@pytest.mark.parametrize(
    ("fields", "tag", "is_safe"),
    [
        ([("kind", Literal["a", "b"]), ("confidential", bool, False)], "Card", True),
        ([("kind", Literal["a", "b", "c"]), ("confidential", bool, False), ("more", int, 0)], "Card", True),
        ([("kind", Literal["a", "b"]), ("private", bool, False)], "Card", False),
        ([("kind", Literal["a"]), ("confidential", bool, False)], "Card", False),
        ([("kind", Literal["a", "b"]), ("confidential", str, "")], "Card", False),
        ([("kind", Literal["a", "b"]), ("confidential", bool)], "Card", False),
        ([("kind", Literal["a", "b"]), ("more", int), ("confidential", bool, False)], "Card", False),
        ([("kind", Literal["a", "b"]), ("confidential", bool, False)], "Renamed", False),
    ],
)
def test_only_additions_with_a_default_need_no_upgrade(fields, tag, is_safe):
    before = defstruct("Card", [("kind", Literal["a", "b"]), ("confidential", bool, False)], tag=True)
    after = defstruct("Renamed", fields, tag=tag)

    assert (not schema.incompatible(schema.described({"card": before}), schema.described({"card": after}))) == is_safe
