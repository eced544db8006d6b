"""A strict GitLab on loopback, with GitLab's awkward habits.

A note moves its issue's `updated_at` at most once a minute, an emoji moves its note's, lists are paged and newest
first, and a renamed project takes no writes by its old path.
"""

import json
import secrets
from urllib.parse import quote

from tests.fakes.forge import Answer, FakeForge
from tests.fakes.gitlab_api import Routes

TOKEN, PROJECT, BOT_NAME = "gitlab-token-of-the-tests", "team/apps/shop", "project_7_bot_a1"


class FakeGitLab(FakeForge):
    service, bot, project, secret, thumb = "gitlab", BOT_NAME, PROJECT, TOKEN, "thumbsup"
    pages = {"issues": "-/issues", "merge_requests": "-/merge_requests"}
    version = "18.4.1"

    @property
    def api_url(self):
        return self.url

    def reword(self, note, text):
        super().reword(note, text)
        self.commented(note, None)

    def resolve(self, note):
        super().resolve(note)
        note["updated_at"] = self.stamp()

    def react(self, user, target, name=""):
        if "_item" in target:
            target["updated_at"] = self.stamp()
        self.hook("emoji", target.get("_item", target))
        return super().react(user, target, name)

    def upload(self, name, data, project=PROJECT):
        """Returns the Markdown that shows it."""
        secret = secrets.token_hex(16)
        self.uploads[self.projects[project]["id"], secret, name] = data
        return f"![{name}](/uploads/{secret}/{quote(name)})"

    def trigger(self, request, parent, child, name):
        job = self.new_row(name=name, status=child["status"], allow_failure=False, _of=parent["id"])
        request["_project"]["_jobs"].append(job | {"downstream_pipeline": child})

    def delivery(self, payload, secret):
        """A webhook's headers and body."""
        return {"X-Gitlab-Token": secret}, json.dumps(payload).encode()

    def next_number(self, project, kind):
        return len(project[f"_{kind}"]) + 1

    def commented(self, note, reply_to):
        if reply_to:
            if not reply_to.get("type"):
                reply_to |= {"type": "DiscussionNote", "updated_at": self.stamp()}
            note["type"] = "DiscussionNote"
        if self.stamp(-60) >= note["_item"]["updated_at"]:
            note["_item"]["updated_at"] = self.stamp()

    def hook(self, kind, item):
        shown = {key: item[key] for key in ("iid", "title", "source_branch") if key in item}
        key = "object_attributes" if kind == item["_kind"] else item["_kind"]
        self.hooks.append({"object_kind": kind, "project": {"id": item["project_id"]}, key: shown})

    def respond(self, request, path, fields):
        given = request.headers.get("PRIVATE-TOKEN") or request.headers.get("Authorization", "").removeprefix("Bearer ")
        if given != self.token["value"]:
            raise Answer(401, "401 Unauthorized")
        return Routes(self, BOT_NAME, request, fields).respond(path.removeprefix("/api/v4"))
