"""The routes of the fake GitHub. They give the fields that mean something; the rest come from the description."""

import re
from urllib.parse import unquote

from tests.fakes.forge import DEVELOPER, PLANNER, REPORTER, Answer, the

_NEEDS = {"check-runs": "checks", "status": "statuses", "actions": "actions", "deployments": "deployments"}


def _user(user):
    return {"id": user["id"], "login": user["username"], "type": "Bot" if user["_bot"] else "User"}


def _times(row):
    return {"id": row["id"], "created_at": row["created_at"], "updated_at": row["updated_at"]}


def _said(item, lines=False):
    notes = [note for note in item["_notes"] if not note["system"] and not note.get("_deleted")]
    return [note for note in notes if bool(note.get("position")) == lines]


class Routes:
    def __init__(self, hub, request, fields):
        self.hub, self.request, self.query, self.fields = hub, request, request.query, fields

    def respond(self, path):
        hub = self.hub
        match [unquote(part) for part in path.split("/")[1:]]:
            case ["user"]:
                return _user(hub.users[hub.bot]) | {"user_view_type": "private"}
            case ["users", login]:
                return _user(the(hub.users.values(), "username", login.lower())) | {"user_view_type": "public"}
            case ["repos", owner, name, *rest]:
                if (full := f"{owner}/{name}") in hub.old_paths and full not in hub.projects:
                    self._redirect(hub.old_paths[full], rest)
                self.project = hub.projects.get(full)
                if not self.project or hub.bot not in self.project["_members"]:
                    raise Answer(404, "Not Found")
                self._require_permission(rest)
                if (found := self._in_repo(rest)) is not None:
                    return self._page(found) if isinstance(found, list) else found
        hub.unknown.append(f"{self.request.method} {path}")
        raise Answer(404, "Not Found")

    def graphql(self):
        if not self.hub.has_graphql:
            return {"data": {"repository": None}, "errors": [{"type": "FORBIDDEN"}]}
        given = self.fields["variables"]
        self.project = self.hub.projects[f"{given['owner']}/{given['name']}"]
        item = self._item(given["number"])
        if "reviewThreads" in self.fields["query"]:
            threads = [
                {"isResolved": bool(note.get("resolved")), "comments": {"nodes": [{"fullDatabaseId": str(note["id"])}]}}
                for note in _said(item, lines=True)
                if "_first" not in note
            ]
            return {"data": {"repository": {"pullRequest": {"reviewThreads": {"nodes": threads}}}}}
        edit = next((note for note in item["_notes"][::-1] if note["body"] == "changed the description"), None)
        issue = {"lastEditedAt": edit and edit["created_at"], "editor": edit and {"login": edit["author"]["username"]}}
        return {"data": {"repository": {"issue": issue}}}

    def _redirect(self, project, rest):
        to = "/".join([f"{self.hub.api_url}/repositories/{project['id']}", *rest]) + f"?{self.request.query_string}"
        raise Answer(301 if self.request.method == "GET" else 307, "Moved Permanently", {"Location": to})

    def _require_permission(self, parts):
        needed = {f"{_NEEDS[part]}=read" for part in parts if part in _NEEDS}
        if self.request.method != "GET":
            needed = {"pull_requests=write" if parts[0] == "pulls" else "issues=write"}
        for permission in needed & self.hub.lacks:
            headers = {"X-Accepted-GitHub-Permissions": permission}
            raise Answer(403, "Resource not accessible by personal access token", headers)

    def _page(self, rows):
        if since := self.query.get("since"):
            rows = [row for row in rows if row["updated_at"] > since]
        if self.query.get("sort") == "updated":
            rows = sorted(rows, key=lambda row: row["updated_at"], reverse=self.query["direction"] == "desc")
        size = min(int(self.query.get("per_page", 30)), 100)
        return rows[(int(self.query.get("page", 1)) - 1) * size :][:size]

    def _items(self):
        return [item for item in self.project["_issues"] + self.project["_merge_requests"] if not item.get("_deleted")]

    def _item(self, number):
        for item in self.project["_issues"] + self.project["_merge_requests"]:
            if str(item["iid"]) == str(number):
                if moved := item.get("_transferred"):
                    self._redirect(moved["_project"], ["issues", str(moved["iid"]), *self.request.path.split("/")[8:]])
                if item.get("_deleted"):
                    raise Answer(410, "This issue was deleted")
                return item
        raise Answer(404, "Not Found")

    def _in_repo(self, parts):
        hub, project, fields = self.hub, self.project, self.fields
        match self.request.method, parts:
            case "GET", []:
                shown = {"id": project["id"], "full_name": project["path_with_namespace"], "default_branch": "main"}
                return shown | {"private": project["visibility"] == "private", "clone_url": project["http_url_to_repo"]}
            case "GET", ["collaborators", login, "permission"]:
                level = 0 if login in project["_hidden"] else project["_members"].get(login, 0)
                role = "write" if level >= DEVELOPER else "triage" if level >= REPORTER else "read"
                role = "none" if level < PLANNER and project["visibility"] == "private" else role
                return {"permission": role.replace("triage", "read"), "role_name": role}
            case "GET", ["rules", "branches", _]:
                return hub.rules
            case "GET", ["issues"]:
                items = [
                    item for item in self._items() if self.query.get("state") == "all" or item["state"] == "opened"
                ]
                creator = self.query.get("creator")
                return [self._issue(item) for item in items[::-1] if creator in (None, item["author"]["username"])]
            case "POST", ["issues"]:
                if not fields["title"]:
                    raise Answer(422, "Validation Failed")
                title, body = hub.from_bot(fields["title"]), hub.from_bot(fields["body"])
                return self._issue(hub.open_issue(hub.bot, title, body, project=project["path_with_namespace"]))
            case "GET", ["issues", "comments"]:
                return [self._comment(note) for item in self._items() for note in _said(item)]
            case _, ["issues", "comments", id, *rest]:
                return self._on_comment(the([note for item in self._items() for note in _said(item)], "id", id), rest)
            case _, ["issues", number, *rest]:
                return self._on_issue(self._item(number), rest)
            case "GET", ["pulls"]:
                branch = self.query["head"].partition(":")[2]
                pulls = [item for item in self._items() if item.get("source_branch") == branch]
                return [
                    self._pull(item) for item in pulls if self.query.get("state") == "all" or item["state"] == "opened"
                ]
            case "POST", ["pulls"]:
                return self._open_pull()
            case _, ["pulls", number, *rest]:
                return self._on_pull(self._item(number), rest)
            case "GET", _:
                return self._of_ci(parts)
        return None

    def _on_issue(self, item, parts):
        match self.request.method, parts:
            case "GET", []:
                return self._issue(item) | self._html(item["description"])
            case "GET", ["comments"]:
                return [self._comment(note) for note in _said(item)]
            case "POST", ["comments"]:
                return self._comment(self.hub.say(self.hub.bot, item, self.hub.from_bot(self.fields["body"])))
            case "GET", ["events"]:
                renames = [
                    (n, n["author"], "renamed", {"rename": n["_rename"]}) for n in item["_notes"] if "_rename" in n
                ]
                labels = [(row, row["user"], "labeled", {"label": row["label"]}) for row in item["_label_events"]]
                return [
                    {"id": row["id"], "created_at": row["created_at"], "actor": _user(user), "event": event} | more
                    for row, user, event, more in renames + labels
                ]
            case "POST", ["reactions"]:
                return self._react(item)
        return None

    def _on_comment(self, note, parts):
        match self.request.method, parts:
            case "GET", []:
                return self._comment(note) | self._html(note["body"])
            case "PATCH", []:
                self.hub.reword(note, self.hub.from_bot(self.fields["body"]))
                return self._comment(note)
            case "GET", ["reactions"]:
                return [self._reaction(award) for award in note["_awards"] if not award.get("_deleted")]
            case "POST", ["reactions"]:
                return self._react(note)
        return None

    def _on_pull(self, item, parts):
        hub, fields = self.hub, self.fields
        match self.request.method, parts:
            case "GET", []:
                checking = item["detailed_merge_status"] == "checking"
                return self._pull(item) | {"mergeable": None if checking else not item["has_conflicts"]}
            case "PATCH", [] if set(fields) <= {"title", "body"}:
                changes = {key.replace("body", "description"): hub.from_bot(text) for key, text in fields.items()}
                hub.edit(hub.bot, item, **changes)
                return self._pull(item)
            case "POST", ["requested_reviewers"]:
                if any(self.project["_members"].get(login, 0) < DEVELOPER for login in fields["reviewers"]):
                    raise Answer(422, "Reviews may only be requested from collaborators.")
                item["reviewers"] += [hub.users[login] for login in fields["reviewers"]]
                return self._pull(item)
            case "GET", ["reviews"]:
                return [
                    {"id": row["id"], "user": _user(row["author"]), "body": row["body"], "state": row["state"]}
                    | ({} if row["state"] == "PENDING" else {"submitted_at": row["created_at"]})
                    for row in item.get("_reviews", [])
                ]
            case "GET", ["comments"]:
                return [self._line_comment(note) for note in _said(item, lines=True)]
            case "POST", ["comments", id, "replies"]:
                if "_first" in (first := the(_said(item, lines=True), "id", id)):
                    raise Answer(422, "Replies to replies are not supported")
                return self._line_comment(hub.say(hub.bot, item, hub.from_bot(fields["body"]), reply_to=first))
        return None

    def _of_ci(self, parts):
        project = self.project
        pipelines = [pull["head_pipeline"] for pull in project["_merge_requests"] if pull["head_pipeline"]]
        match parts:
            case ["commits", sha, "check-runs"]:
                jobs = [job for pipeline in pipelines if pipeline["sha"] == sha for job in self._jobs(pipeline)]
                return {
                    "total_count": len(jobs),
                    "check_runs": [job | {"app": {"slug": "github-actions"}} for job in jobs],
                }
            case ["commits", sha, "status"]:
                rows = [row for pull in project["_merge_requests"] for row in pull.get("_statuses", {}).values()]
                keys = ("id", "context", "state", "description", "updated_at")
                statuses = [{key: row[key] for key in keys} for row in rows if row["_sha"] == sha]
                return {"state": "pending", "statuses": statuses}
            case ["actions", "runs"]:
                runs = [pipeline for pipeline in pipelines if pipeline["sha"] == self.query.get("head_sha")]
                ends = {"success": "success", "failed": "failure"}
                rows = [_times(run) | {"name": "CI", "conclusion": ends.get(run["status"])} for run in runs]
                return {"total_count": len(rows), "workflow_runs": rows}
            case ["actions", "runs", id, "jobs"]:
                return {"total_count": 1, "jobs": self._jobs(the(pipelines, "id", id))}
            case ["actions", "jobs", id, "logs"]:
                lines = f"{the(project['_jobs'], 'id', id)['_log']}\n##[error]Process completed with exit code 1."
                log = re.sub(r"(?m)^", "2027-01-02T03:04:05.6789012Z ", f"{lines}\nPost job cleanup.")
                self.hub.uploads[id] = log.encode()
                raise Answer(302, "Found", {"Location": f"{self.hub.url}/signed/log/{id}"})
            case ["deployments"]:
                rows = project["_deployments"][::-1]
                return [{"id": row["id"], "sha": row["sha"]} for row in rows if row["sha"] == self.query.get("sha")]
            case ["deployments", id, "statuses"]:
                url = the(project["_deployments"], "id", id)["environment"]["external_url"]
                return [{"state": "success", "environment_url": url}]
        return None

    def _jobs(self, pipeline):
        def shown(job):
            row = {"id": job["id"], "name": job["name"], "status": "in_progress", "conclusion": None}
            if pipeline["status"] == "running":
                return row
            conclusion = "neutral" if job["allow_failure"] else job["status"].replace("failed", "failure")
            return row | {"status": "completed", "conclusion": conclusion, "completed_at": job["created_at"]}

        return [shown(job) for job in self.project["_jobs"] if job["_of"] == pipeline["id"]]

    def _open_pull(self):
        hub, fields, head = self.hub, self.fields, self.fields["head"]
        if head == fields["base"]:
            raise Answer(422, "Validation Failed", errors=[{"message": f"No commits between {head} and {head}"}])
        if head in self.project["_unseen_branches"]:
            raise Answer(422, "Validation Failed", errors=[{"resource": "PullRequest", "field": "head"}])
        if fields.get("draft") and not hub.has_drafts:
            raise Answer(422, "Draft pull requests are not supported in this repository.")
        if any(item.get("source_branch") == head and item["state"] == "opened" for item in self._items()):
            raise Answer(422, "Validation Failed", errors=[{"message": f"A pull request already exists for {head}."}])
        words = hub.from_bot(fields["title"]), hub.from_bot(fields["body"])
        more = {"project": self.project["path_with_namespace"], "target_branch": fields["base"]}
        return self._pull(hub.open_request(hub.bot, head, *words, draft=fields.get("draft", False), **more))

    def _react(self, target):
        name, hub = self.fields["content"], self.hub
        given = (award for award in target["_awards"] if (award["user"]["username"], award["name"]) == (hub.bot, name))
        return self._reaction(next(given, None) or hub.react(hub.bot, target, name))

    def _reaction(self, award):
        return {
            "id": award["id"],
            "user": _user(award["user"]),
            "content": award["name"],
            "created_at": award["created_at"],
        }

    def _html(self, text):
        ids = re.findall(r"!\[[^]]*]\(\S+/assets/([\w-]+)\)", text or "")
        images = "".join(f'<img src="{self.hub.url}/signed/{id}.png?jwt=a&amp;b" alt="">' for id in ids)
        return {"body_html": images} if "html" in self.request.headers["Accept"] else {}

    def _head(self, item):
        shown = {
            "number": item["iid"],
            "title": item["title"],
            "body": item["description"],
            "user": _user(item["author"]),
        }
        return (
            _times(item)
            | shown
            | {"state": "closed" if item["state"] in ("closed", "merged") else "open", "html_url": item["web_url"]}
        )

    def _issue(self, item):
        shown = self._head(item) | {"labels": [{"name": name} for name in item["labels"]]}
        return shown | {"author_association": "MEMBER"} | ({} if item["_kind"] == "issue" else {"pull_request": {}})

    def _pull(self, item):
        return self._head(item) | {
            "merged_at": item["updated_at"] if item["state"] == "merged" else None,
            "draft": item.get("draft", True),
            "head": {
                "ref": item["source_branch"],
                "sha": self.hub.head_of(item),
                "repo": {"id": item["source_project_id"]},
            },
            "base": {"ref": item["target_branch"]},
            "requested_reviewers": list(map(_user, item["reviewers"])),
        }

    def _comment(self, note):
        thumbs = sum(award["name"] == "+1" and not award.get("_deleted") for award in note["_awards"])
        shown = {"user": _user(note["author"]), "body": note["body"], "reactions": {"+1": thumbs}}
        return _times(note) | shown | {"issue_url": f"{self.hub.api_url}/repos/team/shop/issues/{note['_item']['iid']}"}

    def _line_comment(self, note):
        place = {"path": note["position"]["new_path"], "line": note["position"]["new_line"]}
        shown = {"user": _user(note["author"]), "body": note["body"], "pull_request_review_id": note.get("_review")}
        return _times(note) | shown | place | ({"in_reply_to_id": note["_first"]} if "_first" in note else {})
