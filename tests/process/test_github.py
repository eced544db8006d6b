"""From a card to a merged pull request through the real process, with kills on the way."""

import pytest

from tests.fakes.github import PROJECT, TOKEN, FakeGitHub
from tests.process.harness import World, until


@pytest.fixture
async def running(tmp_path):
    async with FakeGitHub() as hub, World(tmp_path) as world:
        hub.origin = world.repo.origin
        bot = world.machine(
            gitlab=None,
            github={"url": hub.api_url, "poll": "300ms"},
            repos=[world.repo.settings(github_repo=PROJECT, slack_channels=["C1"], reviewers=["lin"])],
            people={"mei": {"slack": "UMEI", "github": "mei"}, "lin": {"slack": "ULIN", "github": "lin"}},
        )
        bot.env["GITHUB_TOKEN"] = TOKEN
        yield world, hub, await bot.start()


async def merged(hub, bot):
    async def is_done():
        return (await bot.row("R1"))["phase"] == "done"

    [pull] = hub.requests()
    hub.edit("lin", pull, state="merged")
    await until(is_done)
    assert (pull["draft"], hub.requests()) == (True, [pull])


async def test_an_issue_becomes_a_merged_pull_request_though_the_bot_is_killed_as_it_opens(running):
    world, hub, bot = running
    issue = hub.open_issue("mei", "[AI] 加个导出", "WISH1")
    ask = await until(lambda: next((note for note in hub.bot_notes(issue) if "WISH1" in note["body"]), None))
    hub.say("stranger", issue, "NOT-A-MEMBERS")
    hub.react("mei", ask)
    [pull] = await until(hub.requests)
    await bot.restart()

    await until(lambda: any(pull["web_url"] in note["body"] for note in hub.bot_notes(issue)))
    assert "R1.txt" in world.repo.files(pull["source_branch"])
    await merged(hub, bot)
    bodies = [note["body"] for note in hub.bot_notes(issue)]
    assert len(set(bodies)) == len(bodies)
    assert "NOT-A-MEMBERS" not in "".join(turn["prompt"] for turn in world.agent.turns())


async def test_a_slack_card_becomes_a_merged_pull_request_though_the_bot_is_killed_during_a_fix(running):
    world, hub, bot = running
    await world.confirm(card := world.card())
    [pull] = await until(hub.requests)
    await until(lambda: any(pull["web_url"] in post for post in world.posts(card)))
    world.agent.hold("fix")
    remark = hub.say("lin", pull, "Handle an empty list", position={"new_path": "R1.txt", "new_line": 1})
    await until(lambda: world.agent.turns("fix"))
    await bot.restart()
    world.agent.release("fix")

    await until(lambda: hub.bot_notes(pull))
    await merged(hub, bot)
    assert [note["_first"] for note in hub.bot_notes(pull)] == [remark["id"]]
    assert [user["username"] for user in pull["reviewers"]] == ["lin"]
