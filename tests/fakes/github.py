"""A strict GitHub Enterprise Server on loopback, held to GitHub's OpenAPI description.

Times are whole seconds, everyone can read a public repository, issues and pull requests share their numbers, neither a
reaction nor the edit of a comment moves anything else, and an answer that has not changed is a free 304.
"""

import hashlib
import hmac
import json
import re
import uuid

from aiohttp import web

from tests.fakes import github_openapi
from tests.fakes.forge import Answer, FakeForge
from tests.fakes.github_api import Routes

TOKEN, PROJECT, BOT_NAME = "github-token-of-the-tests", "team/shop", "shop-bot"
_checked = {}


class FakeGitHub(FakeForge):
    service, bot, project, secret, thumb = "github", BOT_NAME, PROJECT, TOKEN, "+1"
    pages = {"issues": "issues", "merge_requests": "pull"}

    def __init__(self, **options):
        github_openapi.require_description()
        super().__init__(**options)
        self.charged, self.references = 0, []
        """The requests that counted against the allowance, and the cross-references in the bot's text."""
        self.lacks, self.rules, self.has_drafts, self.has_graphql = set(), [], True, True
        self.refusal = None
        """An Answer for the next call."""

    @property
    def api_url(self):
        return f"{self.url}/api/v3"

    def stamp(self, offset=0):
        return super().stamp(offset)[:19] + "Z"

    def upload(self, name, data, project=PROJECT):
        """Returns the Markdown that shows it. Only the signed link in `body_html` leads to it."""
        self.uploads[id := str(uuid.uuid4())] = data
        return f"![{name}]({self.url}/user-attachments/assets/{id})"

    def review(self, user, request, body="", state="COMMENTED"):
        request.setdefault("_reviews", []).append(review := self.new_row(author=self.users[user], body=body))
        review["state"], request["updated_at"] = state, self.stamp()
        return review

    def set_status(self, request, context, state, description=""):
        row = self.new_row(context=context, state=state, description=description, _sha=self.head_of(request))
        request.setdefault("_statuses", {})[context] = row

    def delivery(self, payload, secret):
        """A webhook's headers and body."""
        body = json.dumps(payload).encode()
        return {"X-Hub-Signature-256": f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"}, body

    def next_number(self, project, kind):
        return len(project["_issues"]) + len(project["_merge_requests"]) + 1

    def commented(self, note, reply_to):
        if reply_to:
            note |= {"position": reply_to["position"], "_first": reply_to.get("_first", reply_to["id"])}
        note["_item"]["updated_at"] = self.stamp()

    def hook(self, kind, item):
        subject = {"issue": {"number": item["iid"]} | ({} if item["_kind"] == "issue" else {"pull_request": {}})}
        subject = {"check_suite": {"head_branch": item["source_branch"]}} if kind == "pipeline" else subject
        self.hooks.append({"repository": {"id": item["project_id"]}} | subject)

    def from_bot(self, text):
        if len(text) > 65_536:
            raise Answer(422, "Body is too long (maximum is 65536 characters)")
        prose = re.sub(r"(?s)(`+).+?\1", "", text)
        self.references += re.findall(r"(?<!&)#\d+|\\&#\d+|GH-\d+|http\S+/(?:issues|pull)/\d+", prose)
        return super().from_bot(text)

    def respond(self, request, path, fields):
        if not path.startswith("/api/"):
            return self._file(request, path)
        if request.headers.get("Authorization", "").partition(" ")[2] != self.token["value"]:
            raise Answer(401, "Bad credentials")
        if refusal := self.refusal:
            self.refusal = None
            raise refusal
        if path == "/api/graphql":
            return web.json_response(Routes(self, request, fields).graphql())
        path = path.removeprefix("/api/v3")
        if moved := re.match(r"/repositories/(\d+)", path):
            [name] = [name for name, project in self.projects.items() if project["id"] == int(moved[1])]
            path = f"/repos/{name}{path[moved.end() :]}"
        called = github_openapi.operation(request.method, path)
        self.unknown += github_openapi.request_faults(called, request.query, fields) if called else [path]
        if request.headers.get("X-GitHub-Api-Version") != "2022-11-28":
            self.unknown.append("default version of its API")
        self.charged += 1
        return self._answer(request, called, Routes(self, request, fields).respond(path))

    def _answer(self, request, called, value):
        status = 201 if request.method == "POST" else 200
        etag = f'"{hashlib.sha256(json.dumps([called["operationId"], value]).encode()).hexdigest()}"'
        day = self.token["expires_at"]
        headers = {"ETag": etag} | ({"GitHub-Authentication-Token-Expiration": f"{day} 08:00:00 UTC"} if day else {})
        if request.method == "GET" and request.headers.get("If-None-Match") == etag:
            self.charged -= 1
            return web.Response(status=304, headers=headers)
        if etag not in _checked:
            _checked[etag] = github_openapi.answer(called, status, value)
        whole, faults = _checked[etag]
        self.unknown += [f"{called['operationId']}: {fault}" for fault in faults]
        return web.json_response(whole, status=status, headers=headers)

    def _file(self, request, path):
        id = path.rpartition("/")[2].removesuffix(".png")
        if path.startswith("/signed/") and id in self.uploads:
            if "Authorization" in request.headers and not path.startswith("/signed/log/"):
                self.unknown.append("use for the token on a signed link")
            return web.Response(body=self.uploads[id])
        raise Answer(404, "Not Found")
