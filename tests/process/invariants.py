"""What must hold after any run, whatever was killed on the way."""

import json
from collections import Counter, defaultdict

from tests.fakes import slack


def repeated(values):
    return [value for value, times in Counter(values).items() if times > 1]


def assert_nothing_is_doubled(world):
    posts = [post for channel in list(world.slack.history) for post in world.slack.bot_posts(channel)]
    assert not repeated(json.dumps(post["metadata"]) for post in posts), "a post was sent twice"
    on_cards = [(post["thread_ts"], slack.shown(post)) for post in posts if post["channel"] == "C1"]
    assert not repeated(on_cards), f"said twice: {repeated(on_cards)}"
    turns = world.agent.turns()
    assert not repeated(turn["env"]["REQBOT_RESULT"] for turn in turns), "a turn was started twice"
    assert not repeated(request["source_branch"] for request in world.gitlab.requests()), "a draft was opened twice"


def assert_no_two_agents_met(world):
    assert not [(turn["requirement"], turn["step"]) for turn in world.agent.turns() if not turn["alone"]]


async def stored_logs(machine):
    """Each thread and journal by its name, such as `journal/R1`."""
    logs = defaultdict(list)
    for item in map(json.loads, (await machine.cli("export")).stdout.splitlines()):
        if item["type"] == "row":
            logs[item["log"]].append(json.loads(item["body"]))
    return logs


def assert_each_reply_is_stored_once(world, card, thread):
    said = [each for each in world.slack.history["C1"] if card["ts"] in (each["ts"], each.get("thread_ts"))]
    written = sorted(float(each["ts"]) for each in said if each["user"] != slack.BOT)
    assert sorted(line["at"] for line in thread if line.get("author")) == written
