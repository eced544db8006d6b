"""The REST routes of the fake GitLab."""

from datetime import datetime
from urllib.parse import unquote

from aiohttp import web

from tests.fakes.forge import Answer, the

_LIMITS = {"title": 255, "body": 1_000_000, "description": 1024**2}
_EQUAL = ("source_branch", "target_branch", "username", "status")


def _shown(value):
    if isinstance(value, list):
        return [_shown(each) for each in value]
    return {key: _shown(each) for key, each in value.items() if key[0] != "_"} if isinstance(value, dict) else value


class Routes:
    def __init__(self, lab, user, request, fields):
        self.lab, self.user, self.request, self.fields = lab, user, request, fields

    def respond(self, path):
        if any(len(self.fields.get(key) or "") > limit for key, limit in _LIMITS.items()):
            raise Answer(400, "is too long")
        found = self._route([unquote(part) for part in path.split("/")[1:]])
        if found is None:
            self.lab.unknown.append(f"{self.request.method} {path}")
            raise Answer(404, "404 Not Found")
        if isinstance(found, bytes):
            return web.Response(body=found)
        if isinstance(found, list):
            return self._page([row for row in found if not row.get("_deleted")])
        return web.json_response(_shown(found), status=201 if self.request.method == "POST" else 200)

    def _page(self, rows):
        query = dict(self.request.query)
        page, size = int(query.pop("page", 1)), min(int(query.pop("per_page", 20)), 100)
        order, sort = query.pop("order_by", "created_at"), query.pop("sort", "desc")
        for key, value in query.items():
            rows = [row for row in rows if self._passes(row, key, value)]
        if not self.request.path.endswith("discussions"):
            rows = sorted(rows, key=lambda row: (row.get(order) or "", row["id"]), reverse=sort == "desc")
        # As behind a proxy that GitLab does not know of, the link cannot be followed.
        link = f'<http://127.0.0.1:1{self.request.rel_url.update_query(page=page + 1)}>; rel="next"'
        return web.json_response(
            _shown(rows[(page - 1) * size :][:size]), headers={"Link": link} if rows[page * size :] else {}
        )

    def _passes(self, row, key, value):
        match key:
            case "state":
                return value in ("all", row["state"])
            case "updated_after":
                return datetime.fromisoformat(row["updated_at"]) >= datetime.fromisoformat(value)
            case "author_username":
                return row["author"]["username"] == value
            case _ if key in _EQUAL:
                return row[key].lower() == value.lower()
        self.lab.unknown.append(f"parameter {key}")
        return True

    def _route(self, parts):
        lab = self.lab
        match self.request.method, parts:
            case "GET", ["user"]:
                return lab.users[self.user]
            case "GET", ["users"]:
                return list(lab.users.values())
            case "GET", ["users", id]:
                user = the(lab.users.values(), "id", id)
                return user | {"bot": user["_bot"]}
            case "GET", ["version"]:
                return {"version": lab.version}
            case "GET", ["personal_access_tokens", "self"]:
                return {"scopes": lab.token["scopes"], "expires_at": lab.token["expires_at"]}
            case method, ["projects", name, *rest]:
                if name in lab.old_paths and method != "GET":
                    raise Answer(405, "Non GET methods are not allowed for moved projects")
                by_name = lab.old_paths | lab.projects | {str(each["id"]): each for each in lab.projects.values()}
                if name not in by_name or self.user not in by_name[name]["_members"]:
                    raise Answer(404, "404 Project Not Found")
                return self._in_project(by_name[name], rest)
        return None

    def _in_project(self, project, parts):
        lab, fields = self.lab, self.fields
        match self.request.method, parts:
            case "GET", []:
                return project
            case "GET", ["members", "all", id]:
                members = [lab.users[name] | {"access_level": level} for name, level in project["_members"].items()]
                return the([each for each in members if each["username"] not in project["_hidden"]], "id", id)
            case "GET", ["deployments"]:
                return project["_deployments"]
            case "POST", ["uploads"]:
                file = fields["file"]
                markdown = lab.upload(file.filename, file.file.read(), project["path_with_namespace"])
                return {"markdown": markdown, "url": markdown.partition("(")[2][:-1], "alt": "", "full_path": ""}
            case "GET", ["push_rule"]:
                return project["_push_rule"] or b"null"
            case "GET", ["uploads", secret, name]:
                if (project["id"], secret, name) not in lab.uploads:
                    raise Answer(404, "404 Not found")
                return lab.uploads[project["id"], secret, name]
            case "GET", ["pipelines", id, "jobs" | "bridges" as kind]:
                jobs = [job for job in project["_jobs"] if str(job["_of"]) == id]
                return [job for job in jobs if ("downstream_pipeline" in job) == (kind == "bridges")]
            case "GET", ["jobs", id, "trace"]:
                return the(project["_jobs"], "id", id)["_log"].encode()
            case "GET", ["repository", "commits", sha]:
                return {"id": sha, "parent_ids": project["_parents"][sha]}
            case "GET", ["repository", "branches", name]:
                return {"name": name}
            case "GET", ["issues" | "merge_requests" as kind]:
                for request in project[f"_{kind}"] if "source_branch" in self.request.query else ():
                    lab.head_of(request)
                return project[f"_{kind}"]
            case "POST", ["issues"]:
                description, path = lab.from_bot(fields["description"]), project["path_with_namespace"]
                return lab.open_issue(
                    self.user, fields["title"], description, project=path, confidential=fields["confidential"]
                )
            case "POST", ["merge_requests"]:
                return self._open_request(project)
            case _, ["issues" | "merge_requests" as kind, iid, *rest]:
                return self._on_item(the(project[f"_{kind}"], "iid", iid), rest)
        return None

    def _on_item(self, item, parts):
        lab, fields, notes = self.lab, self.fields, item["_notes"]
        threads = {}
        for note in (note for note in notes if not note.get("_deleted")):
            threads.setdefault(note["_thread"], {"id": note["_thread"], "notes": []})["notes"].append(note)
        match self.request.method, parts:
            case "GET", []:
                return item | {"sha": lab.head_of(item)} if "sha" in item else item
            case "PUT", [] if item["_kind"] == "merge_request" and set(fields) <= {
                "title",
                "description",
                "reviewer_ids",
            }:
                if "title" in fields:
                    lab.edit(self.user, item, title=fields["title"])
                if "description" in fields:
                    lab.edit(self.user, item, description=lab.from_bot(fields["description"]))
                if "reviewer_ids" in fields:
                    # As on the Free plan, only the first is taken.
                    item["reviewers"] = [the(lab.users.values(), "id", id) for id in fields["reviewer_ids"][:1]]
                return item
            case "GET", ["resource_label_events"]:
                return item["_label_events"]
            case "GET", ["notes"]:
                return notes
            case "POST", ["notes"]:
                return lab.say(self.user, item, lab.from_bot(fields["body"]))
            case "PUT", ["notes", id]:
                if (note := the(notes, "id", id))["author"]["username"] != self.user:
                    raise Answer(403, "403 Forbidden")
                lab.reword(note, lab.from_bot(fields["body"]))
                return note
            case method, ["award_emoji"] | ["notes", _, "award_emoji"]:
                target = the(notes, "id", parts[1]) if parts[1:] else item
                if method == "GET":
                    return target["_awards"]
                if any((a["user"]["username"], a["name"]) == (self.user, fields["name"]) for a in target["_awards"]):
                    raise Answer(404, "404 Award Emoji Name has already been taken")
                return lab.react(self.user, target, fields["name"])
            case "GET", ["discussions"]:
                return list(threads.values())
            case "GET", ["discussions", id]:
                return the(threads.values(), "id", id)
            case "POST", ["discussions", id, "notes"]:
                first = the(threads.values(), "id", id)["notes"][0]
                return lab.say(self.user, item, lab.from_bot(fields["body"]), reply_to=first)
        return None

    def _open_request(self, project):
        fields = self.fields
        branch, target = fields["source_branch"], fields["target_branch"]
        if branch in project["_unseen_branches"]:
            raise Answer(400, {"source_branch": ["does not exist"]})
        for other in project["_merge_requests"]:
            if (other["state"], other["source_branch"], other["target_branch"]) == ("opened", branch, target):
                raise Answer(
                    409, [f"Another open merge request already exists for this source branch: !{other['iid']}"]
                )
        title, description = self.lab.from_bot(fields["title"]), self.lab.from_bot(fields.get("description", ""))
        path = project["path_with_namespace"]
        return self.lab.open_request(self.user, branch, title, description, project=path, target_branch=target)
