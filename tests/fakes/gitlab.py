"""A strict GitLab on loopback: `async with FakeGitLab() as lab`, act as people, and look at what the bot did.

It keeps GitLab's awkward habits. A note moves its issue's `updated_at` at most once a minute, an emoji moves its
note's, lists are paged and newest first, a renamed project takes no writes by its old path, and an unknown route or
parameter fails the test. It runs in the test's event loop, so run blocking programs against it in a thread.
"""

import asyncio
import itertools
import re
import secrets
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import formatdate
from urllib.parse import quote

from aiohttp import web

from tests.fakes.gitlab_api import Answer, Routes

GUEST, PLANNER, REPORTER, DEVELOPER = 10, 15, 20, 30
TOKEN, PROJECT, BOT_NAME = "gitlab-token-of-the-tests", "team/apps/shop", "project_7_bot_a1"
TEAM = {BOT_NAME: DEVELOPER, "mei": REPORTER, "lin": DEVELOPER, "pat": PLANNER, "guest": GUEST, "ci": DEVELOPER}


@dataclass
class Fault:
    method: str
    pattern: str
    kind: int | str
    retry_after: int


class FakeGitLab:
    def __init__(self, *, prefix="", clock=time.time, ssl=None):
        self.url, self.prefix, self.clock, self._ssl = "", prefix, clock, ssl
        self.users, self.projects, self.old_paths, self.uploads = {}, {}, {}, {}
        self.token = {"value": TOKEN, "scopes": ["api"], "expires_at": None}
        self.version = "18.4.1"
        self.calls, self.unknown = [], []
        self.actions, self.pings = [], []
        """The lines of the bot's text that could run as quick actions, and the names that it mentioned."""
        self.hooks = []
        """What a webhook would have carried, for a test to deliver or lose."""
        self._faults, self._ids = [], itertools.count(5000)

    async def __aenter__(self):
        app = web.Application(client_max_size=8 * 1024**2)
        app.router.add_route("*", "/{path:.*}", self._serve)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self._ssl).start()
        self.url = f"http{'s' if self._ssl else ''}://127.0.0.1:{self._runner.addresses[0][1]}{self.prefix}"
        for name in (*TEAM, "stranger"):
            self.add_user(name, bot=name in (BOT_NAME, "ci"))
        self.add_project(PROJECT)
        return self

    async def __aexit__(self, failure, *_):
        await self._runner.cleanup()
        assert failure or not self.unknown, f"GitLab has no {self.unknown}"

    # Setting up, and faults

    def add_user(self, name, bot=False):
        self.users[name] = {"id": next(self._ids), "username": name, "name": name.title(), "_bot": bot}

    def add_project(self, path, members=TEAM):
        project = {"id": next(self._ids), "path_with_namespace": path, "default_branch": "main"}
        project |= {"web_url": f"{self.url}/{path}", "http_url_to_repo": f"{self.url}/{path}.git"}
        project |= {"merge_requests_enabled": True, "_members": dict(members), "_issues": [], "_merge_requests": []}
        self.projects[path] = project | {"_jobs": [], "_parents": {}, "_unseen_branches": set()}
        self.projects[path] |= {"visibility": "public", "_push_rule": None, "_deployments": [], "_hidden": set()}
        return self.projects[path]

    def rename(self, path, new, redirect=True):
        project = self.projects[new] = self.projects.pop(path)
        project |= {"path_with_namespace": new, "web_url": f"{self.url}/{new}"}
        if redirect:
            self.old_paths[path] = project

    def fail(self, method, pattern, kind, times=1, retry_after=1):
        """`kind` is a status that refuses the call; `dropped` and `502 after` lose an accepted one's answer."""
        self._faults += [Fault(method, pattern, kind, retry_after)] * times

    # What people do

    def open_issue(self, user, title, description="", *, project=PROJECT, labels=(), age=0, **fields):
        issue = self.new_item("issues", user, self.projects[project], title, description)
        issue |= {"issue_type": "issue", "_label_events": [], "created_at": self.stamp(-age)} | fields
        for name in labels:
            self.label(user, issue, name)
            issue["_label_events"][-1]["created_at"] = issue["created_at"]
        issue["updated_at"] = self.stamp(-age)
        return issue

    def say(self, user, item, text, *, reply_to=None, **fields):
        note = self.new_row(body=text, author=self.users[user], system=False, internal=False, _item=item)
        note |= {"_thread": reply_to["_thread"] if reply_to else secrets.token_hex(20)} | fields
        if reply_to:
            if not reply_to.get("type"):
                reply_to |= {"type": "DiscussionNote", "updated_at": self.stamp()}
            note["type"] = "DiscussionNote"
        item["_notes"].append(note)
        self._touch(item)
        return note

    def reword(self, note, text):
        note |= {"body": text, "updated_at": self.stamp()}
        self._touch(note["_item"])

    def resolve(self, note):
        note |= {"resolved": True, "resolved_at": self.stamp(), "updated_at": self.stamp()}

    def react(self, user, target, name="thumbsup"):
        award = self.new_row(name=name, user=self.users[user])
        target["_awards"].append(award)
        if "_item" in target:
            target["updated_at"] = self.stamp()
        self._hook("emoji", target.get("_item", target))
        return award

    def edit(self, user, item, **changes):
        """The title, description, state or confidential, of an issue or a merge request."""
        if "title" in changes:
            self.say(user, item, f"changed title from **{item['title']}** to **{changes['title']}**", system=True)
        if "description" in changes:
            self.say(user, item, "changed the description", system=True)
        item |= changes | {"updated_at": self.stamp()}
        self._hook(item["_kind"], item)

    def label(self, user, issue, name):
        issue["_label_events"].append(self.new_row(action="add", user=self.users[user], label={"name": name}))
        self.edit(user, issue, labels=[*issue["labels"], name])

    def delete(self, item):
        item["_deleted"] = True

    def upload(self, name, data, project=PROJECT):
        """Returns the Markdown that shows it."""
        secret = secrets.token_hex(16)
        self.uploads[self.projects[project]["id"], secret, name] = data
        return f"![{name}](/uploads/{secret}/{quote(name)})"

    def open_request(self, user, branch, title="Draft: Export", description="", *, project=PROJECT, **fields):
        request = self.new_item("merge_requests", user, self.projects[project], title, description)
        request |= {"source_branch": branch, "target_branch": "main", "source_project_id": request["project_id"]}
        request |= {"sha": "a" * 40, "reviewers": [], "head_pipeline": None, "has_conflicts": False}
        request |= {"detailed_merge_status": "draft_status"} | fields
        return request

    def run_pipeline(self, request, status, logs=None, **fields):
        """`logs` has each failed job's output by its name. A pipeline does not move `updated_at`."""
        pipeline = self.new_row(status=status, sha=request["sha"], ref=request["source_branch"])
        pipeline |= {
            "project_id": request["project_id"],
            "web_url": f"{self.url}/-/pipelines/{pipeline['id']}",
        } | fields
        for name, log in {"lint": None, **(logs or {})}.items():
            job = self.new_row(name=name, status="success" if log is None else "failed", _log=log, _of=pipeline["id"])
            request["_project"]["_jobs"].append(job | {"allow_failure": name.startswith("optional")})
        request["head_pipeline"] = pipeline
        self._hook("pipeline", request)
        return pipeline

    def trigger(self, request, parent, child, name):
        job = self.new_row(name=name, status=child["status"], allow_failure=False, _of=parent["id"])
        request["_project"]["_jobs"].append(job | {"downstream_pipeline": child})

    # What the bot did

    def bot_notes(self, item):
        return [note for note in item["_notes"] if note["author"]["username"] == BOT_NAME and not note["system"]]

    def issues(self, project=PROJECT):
        return self.projects[project]["_issues"]

    def requests(self, project=PROJECT):
        return self.projects[project]["_merge_requests"]

    # For the routes

    def stamp(self, offset=0):
        return datetime.fromtimestamp(self.clock() + offset, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"

    def new_row(self, **fields):
        now = self.stamp()
        return {"id": next(self._ids), "created_at": now, "updated_at": now, "_awards": []} | fields

    def new_item(self, kind, user, project, title, description):
        iid = len(project[f"_{kind}"]) + 1
        item = self.new_row(iid=iid, project_id=project["id"], title=title, description=description or None)
        item |= {"author": self.users[user], "state": "opened", "labels": [], "confidential": False}
        item |= {
            "web_url": f"{project['web_url']}/-/{kind}/{iid}",
            "_kind": kind[:-1],
            "_project": project,
            "_notes": [],
        }
        project[f"_{kind}"].append(item)
        self._hook(item["_kind"], item)
        return item

    def from_bot(self, text):
        text = text.replace("\r", "").rstrip()
        self.actions += re.findall(r"(?m)^/\w+", text)
        self.pings += re.findall(r"(?<!\w)@(\w[\w.-]*)", re.sub(r"(?s)(`+).+?\1", "", text), re.ASCII)
        return text

    def _touch(self, item):
        if self.stamp(-60) >= item["updated_at"]:
            item["updated_at"] = self.stamp()
        self._hook("note", item)

    def _hook(self, kind, item):
        shown = {key: item[key] for key in ("iid", "title", "source_branch") if key in item}
        key = "object_attributes" if kind == item["_kind"] else item["_kind"]
        self.hooks.append({"object_kind": kind, "project": {"id": item["project_id"]}, key: shown})

    async def _serve(self, request):
        path = request.raw_path.partition("?")[0]
        self.calls.append(f"{request.method} {path}")
        fault = next((f for f in self._faults if f.method == request.method and re.search(f.pattern, path)), None)
        if fault:
            self._faults.remove(fault)
        given = request.headers.get("PRIVATE-TOKEN") or request.headers.get("Authorization", "").removeprefix("Bearer ")
        fields = await request.json() if request.can_read_body else {}
        try:
            if fault and isinstance(fault.kind, int):
                raise Answer(fault.kind, "Try later", {"Retry-After": str(fault.retry_after)})
            if given != self.token["value"]:
                raise Answer(401, "401 Unauthorized")
            response = Routes(self, BOT_NAME, request, fields).respond(path.removeprefix(f"{self.prefix}/api/v4"))
        except Answer as answer:
            response = answer.response
        if fault and fault.kind == "dropped":
            request.transport.abort()
            await asyncio.sleep(0)
        if fault and fault.kind == "502 after":
            response = web.Response(status=502, text="<html>Bad Gateway</html>")
        response.headers["Date"] = formatdate(self.clock(), usegmt=True)
        return response
