import msgspec
import pytest

from bot.model.pictures import Picture
from bot.model.walkthroughs import Mockups, Replay, Walkthrough, Walkthroughs, delivery_pictures, evidence

SEE = {"expect": {"text": "导出"}}
STEPS, RUN = ({"steps": [SEE]}, {"run": ["pytest"]})


def replay(how, verdict, before="failed", criterion=1, **more):
    reason = "no_browser" if verdict == "not_checked" else ""
    return Replay(msgspec.convert({"criterion": criterion} | how, Walkthrough), verdict, before, reason, **more)


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([{"goto": "/"}, {"expect_no": {"text": "x"}}], "need an `expect`"),
        *(([{"goto": url}, SEE], "only a path") for url in ("file:///x", "http://a/", "//a", "/\\a", "/\t/a", "a", "")),
        ([SEE | {"click": {"text": "x"}}], "exactly one of"),
        ([{"hover": {"text": "x"}}, SEE], "unknown field `hover`"),
        ([{"fill": {"label": "x"}}, SEE], "needs a `value`"),
        ([SEE | {"contains": "3"}], "takes no `contains`"),
        ([{"expect": {}}], "a target is"),
        ([{"expect": {"text": " "}}], "matching regex"),
        ([{"expect": {"text": "a", "name": "b"}}], "needs a `role`"),
        ([SEE] * 31, "length <= 30"),
        ([SEE, *[{"picture": None}] * 4], "at most 3 pictures"),
        ([], "either `steps` or `run`"),
    ],
)
def test_bad_steps_are_refused_with_their_cure(steps, words):
    with pytest.raises(msgspec.ValidationError, match=words):
        msgspec.convert([{"criterion": 1, "steps": steps}], Walkthroughs)


def test_steps_are_stored_as_they_were_written():
    written = [{"criterion": 1, "steps": [{"fill": {"label": "名"}, "value": ""}, SEE, {"picture": None}]}]
    assert msgspec.to_builtins(msgspec.convert(written, Walkthroughs)) == written


def test_a_mock_up_on_a_page_says_where():
    with pytest.raises(msgspec.ValidationError, match="needs `after`"):
        msgspec.convert([{"html": "<b>x</b>", "steps": [{"goto": "/"}]}], Mockups)


@pytest.mark.parametrize(
    ("replays", "row"),
    [
        ([], ("not_checked", "not_checked", False)),
        ([replay(STEPS, "passed")], ("passed", "failed", True)),
        ([replay(RUN, "passed", "passed")], ("passed", "passed", False)),
        ([replay(STEPS, "passed"), replay(RUN, "failed")], ("failed", "failed", False)),
        (
            [replay(STEPS, "not_checked", "not_checked"), replay(RUN, "passed", "passed")],
            ("passed", "not_checked", False),
        ),
        ([replay(STEPS, "passed"), replay(STEPS, "not_checked")], ("not_checked", "failed", False)),
    ],
)
def test_a_criterion_claims_no_more_than_all_its_walkthroughs_show(replays, row):
    [found] = evidence(["甲"], replays, "abc")
    assert (found.verdict, found.before, found.seen) == row
    assert bool(found.public.get("reason")) == (found.verdict == "not_checked")


def test_the_delivery_shows_four_pictures_of_as_many_criteria_as_it_can():
    def with_pictures(number, verdict, before):
        return replay(STEPS, verdict, before, number, pictures=[Picture(f"{number}{n}.png", "after") for n in "ab"])

    results = [("passed", "passed"), *[("passed", "failed")] * 3, ("failed", "failed")]
    replays = [with_pictures(number, *result) for number, result in enumerate(results, 1)]
    assert [each.id for each in delivery_pictures(replays)] == ["2b.png", "3b.png", "4b.png", "5b.png"]
