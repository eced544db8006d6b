import pytest

from tests.process.crashes import crash_run


@pytest.mark.parametrize(("store", "seed", "wholes"), [("sqlite", 1, 1), ("redis", 2, 0)])
async def test_the_main_job_survives_kills_between_commits_and_effects(tmp_path, store, seed, wholes):
    seen = await crash_run(tmp_path, store, seed, chance=0.1, cards=1, wholes=wholes, patience=90)

    assert seen["kill"]
