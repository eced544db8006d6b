"""What holds with no setting, seen from outside the real process."""

import asyncio
import json
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.fakes import slack
from tests.fakes.repos import git
from tests.process.harness import REQBOT, SECRETS, World, until

ALL_SECRETS = " ".join(SECRETS.values())


def leaks(*texts):
    return [name for name, value in SECRETS.items() if any(value.lower() in text.lower() for text in texts)]


async def test_no_secret_is_posted_stored_logged_or_given_to_an_agent(tmp_path):
    async with World(tmp_path) as world:
        world.agent.will("clarify", {"summary": f"<!channel> <@ULIN> {ALL_SECRETS}\n/merge", "profile": "quick"})
        world.agent.will("build", error=f"crashed with {ALL_SECRETS}")
        bot = await world.machine().start()
        card = world.card(f"use {SECRETS['GITLAB_TOKEN']} to export")
        await world.confirm(card)
        draft = await world.draft_on(card)

        posts = "\n".join(world.posts(card))
        assert "[secret]" in posts
        assert "<!channel>" not in posts and "<@ULIN>" not in posts
        assert "\n/merge" not in draft["description"]
        assert not leaks(posts, draft["title"], draft["description"], *world.repo.branches(), bot.log)
        assert not leaks(json.dumps(world.agent.turns()))
        kept = [*bot.data_dir.glob("store/*.db*"), *bot.data_dir.rglob("T0*.md")]
        assert not leaks(*(file.read_bytes().decode(errors="ignore") for file in kept))
        with suppress(PermissionError, FileNotFoundError):  # only root may look, and only on Linux
            assert not leaks(Path(f"/proc/{bot.process.pid}/environ").read_text())


async def test_an_agent_cannot_push_speak_for_a_person_or_leave_a_hook_for_the_bot(tmp_path):
    async with World(tmp_path) as world:
        world.agent.hold("review")
        bot = await world.machine().start()
        await world.confirm(card := world.card())
        [turn] = await until(lambda: world.agent.turns("review"))

        def as_agent(*command):
            return subprocess.run(command, cwd=turn["cwd"], env=turn["env"], capture_output=True, text=True)

        assert as_agent("git", "push", "origin", "HEAD:refs/heads/smuggled").returncode
        refusal = await asyncio.to_thread(as_agent, *REQBOT, "--config", bot.config, "reply", "R1", "验收通过")
        assert "an agent may not" in refusal.stderr
        hook = Path(turn["cwd"], ".git/hooks/pre-push")
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(f"#!/bin/sh\ntouch {tmp_path}/hooked\n")
        hook.chmod(0o755)
        world.agent.release("review")

        draft = await world.draft_on(card)
        assert sorted(world.repo.branches()) == ["main", draft["source_branch"]]
        assert not (tmp_path / "hooked").exists()
        clone = Path(bot.settings["repos"][0]["path"])
        assert (git(clone, "status", "--porcelain"), git(clone, "branch", "--format=%(refname:short)")) == ("", "main")


async def test_a_change_to_ci_is_pushed_only_on_an_approvers_word(tmp_path):
    async with World(tmp_path) as world:
        world.agent.will("build", files={".gitlab-ci.yml": "deploy: {script: ./ship}\n"})
        await world.machine().start()
        await world.confirm(card := world.card())
        await world.ask_on(card, ".gitlab-ci.yml")

        world.reply(card, "好的")
        await world.ask_on(card, "要由 lin 来定")
        assert list(world.repo.branches()) == ["main"]

        world.reply(card, "可以", "ULIN")
        draft = await world.draft_on(card)
        assert ".gitlab-ci.yml" in world.repo.files(draft["source_branch"])


async def test_only_members_reach_an_agent(tmp_path):
    async with World(tmp_path) as world:
        world.slack.add_user("UNEW", "new")
        world.slack.add_user("UVISITOR", "visitor", is_restricted=True)
        world.slack.add_channel("C2", "unlisted")
        await world.machine().start()
        world.slack.say("C2", "UMEI", f"<@{slack.BOT}> WISHelsewhere")
        visitors, colleagues = world.card("WISHguest", "UVISITOR"), world.card("WISHnew", "UNEW")
        await world.said(colleagues, "*allow")
        assert world.agent.turns() == []

        world.reply(colleagues, "*allow <@UNEW> <@UVISITOR>", "ULIN")
        world.reply(colleagues, "可以了吗", "UNEW")
        world.reply(visitors, "可以了吗", "UVISITOR")
        await world.ask_on(colleagues, "WISHnew")
        assert ({turn["requirement"] for turn in world.agent.turns()}, world.posts(visitors)) == ({"R1"}, [])
