"""What the fake GitLab and the fake GitHub share: the server, the faults, and what people do there.

`async with FakeGitLab() as forge`, act as people, and look at what the bot did. An unknown route or parameter fails
the test. It runs in the test's event loop, so run blocking programs against it in a thread.
"""

import asyncio
import itertools
import re
import secrets
import subprocess
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import formatdate

from aiohttp import web

GUEST, PLANNER, REPORTER, DEVELOPER = 10, 15, 20, 30
PEOPLE = {"mei": REPORTER, "lin": DEVELOPER, "pat": PLANNER, "guest": GUEST, "ci": DEVELOPER}


class Answer(Exception):
    def __init__(self, status, message, headers=None, **more):
        self.response = web.json_response({"message": message} | more, status=status, headers=headers)


def the(rows, key, value):
    for row in rows:
        if str(row[key]) == str(value) and not row.get("_deleted"):
            return row
    raise Answer(404, "404 Not found")


@dataclass
class Fault:
    method: str
    pattern: str
    kind: int | str
    retry_after: int


class FakeForge:
    service = bot = project = secret = thumb = ""
    pages = {}

    def __init__(self, *, prefix="", clock=time.time, ssl=None):
        self.url, self.prefix, self.clock, self._ssl = "", prefix, clock, ssl
        self.users, self.projects, self.old_paths, self.uploads = {}, {}, {}, {}
        self.token = {"value": self.secret, "scopes": ["api"], "expires_at": None}
        self.origin = None
        """A bare repository. If it is set, a request's commit is its branch's there."""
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
        for name in (self.bot, *PEOPLE, "stranger"):
            self.add_user(name, bot=name == "ci")
        self.add_project(self.project)
        return self

    async def __aexit__(self, failure, *_):
        await self._runner.cleanup()
        assert not self.unknown, f"{self.service} has no {set(self.unknown)}"

    # Setting up, and faults

    def add_user(self, name, bot=False):
        self.users[name] = {"id": next(self._ids), "username": name, "name": name.title(), "_bot": bot}

    def add_project(self, path):
        project = {"id": next(self._ids), "path_with_namespace": path, "default_branch": "main", "visibility": "public"}
        project |= {"web_url": f"{self.url}/{path}", "http_url_to_repo": f"{self.url}/{path}.git"}
        project |= {"merge_requests_enabled": True, "_members": PEOPLE | {self.bot: DEVELOPER}, "_hidden": set()}
        project |= {"_issues": [], "_merge_requests": [], "_jobs": [], "_deployments": [], "_parents": {}}
        self.projects[path] = project | {"_unseen_branches": set(), "_push_rule": None}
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

    def open_issue(self, user, title, description="", *, project="", labels=(), age=0, **fields):
        issue = self.new_item("issues", user, self.projects[project or self.project], title, description)
        issue |= {"issue_type": "issue", "_label_events": [], "created_at": self.stamp(-age)} | fields
        for name in labels:
            self.label(user, issue, name)
            issue["_label_events"][-1]["created_at"] = issue["created_at"]
        issue["updated_at"] = self.stamp(-age)
        return issue

    def say(self, user, item, text, *, reply_to=None, **fields):
        note = self.new_row(body=text, author=self.users[user], system=False, internal=False, _item=item)
        note |= {"_thread": reply_to["_thread"] if reply_to else secrets.token_hex(20)} | fields
        item["_notes"].append(note)
        self.commented(note, reply_to)
        self.hook("note", item)
        return note

    def reword(self, note, text):
        note |= {"body": text, "updated_at": self.stamp()}
        self.hook("note", note["_item"])

    def resolve(self, note):
        note |= {"resolved": True, "resolved_at": self.stamp()}

    def react(self, user, target, name=""):
        target["_awards"].append(award := self.new_row(name=name or self.thumb, user=self.users[user]))
        return award

    def edit(self, user, item, **changes):
        """The title, description, state, sha or confidential, of an issue or a merge request."""
        if "title" in changes:
            words = f"changed title from **{item['title']}** to **{changes['title']}**"
            self.say(user, item, words, system=True, _rename={"from": item["title"], "to": changes["title"]})
        if "description" in changes:
            self.say(user, item, "changed the description", system=True)
        item |= changes | {"updated_at": self.stamp()}
        self.hook(item["_kind"], item)

    def label(self, user, issue, name):
        issue["_label_events"].append(self.new_row(action="add", user=self.users[user], label={"name": name}))
        self.edit(user, issue, labels=[*issue["labels"], name])

    def delete(self, item):
        item["_deleted"] = True

    def open_request(self, user, branch, title="Draft: Export", description="", *, project="", **fields):
        request = self.new_item("merge_requests", user, self.projects[project or self.project], title, description)
        request |= {"source_branch": branch, "target_branch": "main", "source_project_id": request["project_id"]}
        request |= {"sha": "a" * 40, "reviewers": [], "head_pipeline": None, "has_conflicts": False}
        request |= {"detailed_merge_status": "draft_status"} | fields
        return request

    def run_pipeline(self, request, status, logs=None, **fields):
        """`logs` has each failed job's output by its name. A pipeline does not move `updated_at`."""
        pipeline = self.new_row(status=status, sha=self.head_of(request), ref=request["source_branch"])
        pipeline |= {"project_id": request["project_id"], "web_url": f"{self.url}/-/pipelines/{pipeline['id']}"}
        for name, log in {"lint": None, **(logs or {})}.items():
            job = self.new_row(name=name, status="success" if log is None else "failed", _log=log, _of=pipeline["id"])
            request["_project"]["_jobs"].append(job | {"allow_failure": name.startswith("optional")})
        pipeline |= fields
        request["head_pipeline"] = pipeline
        self.hook("pipeline", request)
        return pipeline

    def deploy(self, request, url):
        row = self.new_row(sha=self.head_of(request), ref=request["source_branch"], status="success")
        request["_project"]["_deployments"].append(row | {"environment": {"external_url": url}})

    # What the bot did

    def bot_notes(self, item):
        return [note for note in item["_notes"] if note["author"]["username"] == self.bot and not note["system"]]

    def issues(self, project=""):
        return self.projects[project or self.project]["_issues"]

    def requests(self, project=""):
        return self.projects[project or self.project]["_merge_requests"]

    # For the routes

    def stamp(self, offset=0):
        return datetime.fromtimestamp(self.clock() + offset, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"

    def new_row(self, **fields):
        now = self.stamp()
        return {"id": next(self._ids), "created_at": now, "updated_at": now, "_awards": []} | fields

    def new_item(self, kind, user, project, title, description):
        iid = self.next_number(project, kind)
        item = self.new_row(iid=iid, project_id=project["id"], title=title, description=description or None)
        item |= {"author": self.users[user], "state": "opened", "labels": [], "confidential": False}
        item |= {"web_url": f"{project['web_url']}/{self.pages[kind]}/{iid}", "_kind": kind[:-1]}
        item |= {"_project": project, "_notes": []}
        project[f"_{kind}"].append(item)
        self.hook(item["_kind"], item)
        return item

    def head_of(self, request):
        if self.origin:
            command = ["git", "-C", self.origin, "rev-parse", "-q", "--verify", request["source_branch"]]
            request["sha"] = subprocess.run(command, capture_output=True, text=True).stdout.strip() or request["sha"]
        return request["sha"]

    def from_bot(self, text):
        text = text.replace("\r", "").rstrip()
        self.actions += re.findall(r"(?m)^/\w+", text)
        self.pings += re.findall(r"(?<!\w)@(\w[\w.-]*)", re.sub(r"(?s)(`+).+?\1", "", text), re.ASCII)
        return text

    async def _serve(self, request):
        path = request.raw_path.partition("?")[0]
        self.calls.append(f"{request.method} {path}")
        fault = next((f for f in self._faults if f.method == request.method and re.search(f.pattern, path)), None)
        if fault:
            self._faults.remove(fault)
        is_json = request.can_read_body and request.content_type == "application/json"
        fields = await (request.json() if is_json else request.post())
        try:
            if fault and isinstance(fault.kind, int):
                wait = {"Retry-After": str(fault.retry_after)} if fault.kind != 403 else {}
                raise Answer(fault.kind, "Try later", wait)
            response = self.respond(request, path.removeprefix(self.prefix), fields)
        except Answer as answer:
            response = answer.response
        if fault and fault.kind == "dropped":
            request.transport.abort()
            await asyncio.sleep(0)
        if fault and fault.kind == "502 after":
            response = web.Response(status=502, text="<html>Bad Gateway</html>")
        response.headers["Date"] = formatdate(self.clock(), usegmt=True)
        return response
