from contextlib import closing

from bot.model.agents import AgentRequest
from tests.fakes.agents import Act
from tests.stories.story import Story

TOKEN = "glpat-abcdefghij0123456789"


def test_a_request_is_stored_short_and_without_any_part_of_a_secret(tmp_path):
    with closing(Story(tmp_path)) as story:
        story.script["build"].append(Act(held=True))
        card = story.confirmed()
        detail = f"{'x' * 3985} {TOKEN} {'y' * 9000}"

        story.turns("build")[0].ask(AgentRequest("p1", "permission", f"curl -H {TOKEN}", detail))
        story.wait()

        stored = repr((story.requirement(), story.entries(), story.thread()))
        assert "x [secret] yyyyy…" in story.last(card).text
        assert "glpat-" not in stored and "y" * 20 not in stored
