"""A Paseo daemon on a loopback port of its own, with agents that are coroutines.

`FakePaseo(new=False)` has the features of 0.5: it repeats what it is told twice. `new=True` keeps receipts, reads the
password only from the hello and streams its usage reports. `play` is every agent's part: `Script` plays one that
keeps the bot's contract. A request that the real daemon would refuse, or that would do harm, is listed in `faults`,
and leaving the `async with` fails on any.
"""

import asyncio
import json
import re
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from aiohttp import WSMsgType, web

FIELDS = {  # required, then optional
    "create_agent_request": ("config", "labels env idempotencyKey workspaceId"),
    "project.add.request": ("cwd", ""),
    "project.rename.request": ("projectId customName", ""),
    "workspace.create.request": ("source", "title"),
    "fetch_agents_request": ("", "filter page"),
    "update_agent_request": ("agentId labels", ""),
    "send_agent_message_request": ("agentId text", "messageId activeTurnBehavior"),
    "wait_for_finish_request": ("agentId timeoutMs", ""),
    "fetch_agent_timeline_request": ("agentId direction limit projection", "cursor"),
    "agent.timeline.set_subscription.request": ("agentIds", ""),
    "agent_permission_response": ("agentId response", ""),
    "cancel_agent_request": ("agentId", ""),
    "archive_agent_request": ("agentId", ""),
    "refresh_agent_request": ("agentId", ""),
    "get_providers_snapshot_request": ("", ""),
    "refresh_providers_snapshot_request": ("providers", ""),
    "provider_diagnostic_request": ("provider", ""),
    "provider.usage.list.request": ("", ""),
    "usage.list_reports.request": ("", "forceRefresh"),
}


class AgentFailed(Exception):
    """Raised by `play`: the turn ends in the status `error`."""


class _RpcError(Exception):
    pass


def provider(*modes, status="ready", source="builtin", error=None):
    models = [{"id": "small"}, {"id": "large", "isDefault": True}, {"id": "retired", "isSelectable": False}]
    modes = [{"id": mode} for mode in modes]
    return {"status": status, "source": source, "error": error, "models": models, "modes": modes}


def _stamp(at=None):
    return (datetime.now(UTC) if at is None else datetime.fromtimestamp(at, UTC)).isoformat()


@dataclass(eq=False)
class FakeAgent:
    """Its methods are for `play`, and for a test that acts as a person in Paseo's app."""

    daemon: "FakePaseo"
    config: dict
    labels: dict
    env: dict
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    epoch: str = field(default_factory=lambda: str(uuid.uuid4()))
    created_at: str = field(default_factory=_stamp)
    last_message_at: str | None = None
    archived_at: str | None = None
    status: str = "idle"
    error: str | None = None
    usage: dict | None = None
    loaded: bool = True
    resumable: bool = True
    program_died: bool = False
    heard: list = field(default_factory=list)
    items: list = field(default_factory=list)
    pending: dict = field(default_factory=dict)
    receipts: dict = field(default_factory=dict)
    task: asyncio.Task | None = None

    @property
    def cwd(self):
        return Path(self.config["cwd"])

    def say(self, text):
        self.add(type="assistant_message", text=text)

    def add(self, **item):
        self.items.append(item)
        self._push("timeline")

    async def ask(self, **request):
        """Waits for a permission or a question to be answered, and returns the response."""
        request = {"id": str(uuid.uuid4()), "kind": "tool", "name": "Bash"} | request
        answered = asyncio.get_running_loop().create_future()
        self.pending[request["id"]] = (request, answered)
        self._push("permission_requested")
        return await answered

    def resolve(self, permission, response):
        self.pending.pop(permission)[1].set_result(response)
        self._push("permission_resolved")

    def tell(self, text, message_id=None):
        self.cancel()
        self.archived_at, self.error, self.status, self.last_message_at = None, None, "running", _stamp()
        self.items.append({"type": "user_message", "text": text, "clientMessageId": message_id})
        self._push("turn_started")
        if not self.program_died:
            self.heard.append(text)
            self.task = asyncio.create_task(self._turn(text))

    def cancel(self):
        if self.loaded and self.status == "running":
            self._drop_turn()
            self.status = "idle"
            self._push("turn_canceled")

    def archive(self):
        self.cancel()
        self.unload("closed")
        self.archived_at = _stamp()

    def unload(self, status):
        self._drop_turn()
        self.loaded, self.status = False, status
        self.daemon.stir()

    def load(self):
        if not self.loaded:
            if not self.resumable:
                raise _RpcError("The provider has no such session")
            self.loaded, self.program_died, self.status, self.epoch = True, False, "idle", str(uuid.uuid4())
            self.items = [item | {"clientMessageId": None} for item in self.items]

    def snapshot(self):
        return {
            "id": self.id,
            "status": self.status,
            "labels": self.labels,
            "title": self.config.get("title"),
            "createdAt": self.created_at,
            "lastUserMessageAt": self.last_message_at,
            "archivedAt": self.archived_at,
            "pendingPermissions": [request for request, _ in self.pending.values()],
            **({"lastUsage": self.usage} if self.usage else {}),
        }

    async def _turn(self, text):
        try:
            await self.daemon.play(self, text)
        except Exception as error:
            if not isinstance(error, AgentFailed):
                self.daemon.faults.append(f"play raised {error!r}")
            self.say(f"[System Error] {error}")
            self.status, self.error, self.program_died = "error", str(error), "exited unexpectedly" in str(error)
            self._push("turn_failed")
        else:
            self.status = "idle"
            self._push("turn_completed")

    def _drop_turn(self):
        self.pending.clear()
        if self.task:
            self.task.cancel()

    def _push(self, kind):
        for client in self.daemon.clients:
            if self.id in client.subscribed:
                client.send("agent_stream", {"agentId": self.id, "event": {"type": kind}})
        self.daemon.stir()


class Script:
    """An agent that does each step well, and writes the result file that its prompt names.

    Keywords map a step to its turns' actions, in order. An action is either keys to lay over the result, or a
    coroutine function of the agent and the prompt that runs first and may return such keys, or False for no result.
    """

    def __init__(self, **actions):
        self.actions, self.turns = actions, []

    async def __call__(self, agent, prompt):
        step = agent.labels["reqbot.step"]
        earlier = sum(done == step for done, _ in self.turns)
        self.turns.append((step, prompt))
        action = next(iter(self.actions.get(step, [])[earlier:]), {})
        if callable(action) and (action := await action(agent, prompt)) is False:
            return
        if step == "clarify":
            result = {"reply": "Noted."} if earlier else {"summary": "Export\n\nAdd an export.", "profile": "quick"}
        else:
            result = {"status": "done", "summary": f"The {step} is done."}
            result |= {"verdict": "approve"} if step.endswith("review") else {}
        if step in ("build", "fix"):
            await self._commit(agent.cwd, f"{step}-{earlier}.txt")
        path = re.findall(r"/[^\n`\"']*/results/[\w-]+/[\w.-]+\.json", prompt)[-1]
        Path(path).write_text(json.dumps(result | (action or {})))
        agent.say("Done.")

    async def _commit(self, folder, name):
        (folder / name).write_text(name)
        author = ["-c", "user.name=Agent", "-c", "user.email=agent@example.com"]
        env = {"PATH": "/usr/bin:/bin:/usr/local/bin", "HOME": str(folder.parent)}
        for arguments in (["add", name], [*author, "commit", "-qm", f"Add {name}"]):
            git = await asyncio.create_subprocess_exec("git", *arguments, cwd=folder, env=env)
            assert await git.wait() == 0


class _Client:
    def __init__(self, socket, transport):
        self.socket, self.transport, self.subscribed, self.outbox = socket, transport, set(), asyncio.Queue()
        self.deaf = False

    def send(self, kind, payload):
        self.outbox.put_nowait({"type": "session", "message": {"type": kind, "payload": payload}})

    async def write(self):
        with suppress(ConnectionError):
            while True:
                await self.socket.send_json(await self.outbox.get())


class FakePaseo:
    def __init__(self, play=None, *, new=False, password=""):
        self.play, self.new, self.password = play or Script(), new, password
        self.providers = {
            "claude": provider("default", "bypassPermissions"),
            "codex": provider("auto", "full-access"),
            "opencode": provider("build", "plan"),
            "copilot": provider(status="unavailable"),
        }
        self.diagnostics = {"claude": 'Auth: {"loggedIn": true, "email": "lin@example.com"}'}
        self.accounts = []
        """Pairs of a provider and its usage report. See `set_quota`."""
        self.loading = 0
        """How many more times the providers are listed as loading."""
        self.projects, self.workspaces = {}, []
        """Names by root folder, and each workspace's project."""
        self.http_status = None
        self.agents, self.clients, self.requests, self.faults = [], [], [], []
        self.connections = self.pings = self.port = 0
        self._listed, self._keys, self._traps, self._tasks = {}, {}, {}, set()
        self._stirred, self._runner = asyncio.Event(), None

    @property
    def url(self):
        return f"ws://127.0.0.1:{self.port}/ws"

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, failure, *_):
        await self.kill()
        assert failure or not self.faults, self.faults

    async def start(self):
        app = web.Application()
        app.router.add_get("/ws", self._serve)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        self.port = self._runner.addresses[0][1]

    async def kill(self):
        """As SIGKILL does: turns are lost, and their agents stay listed as running."""
        runner, self._runner = self._runner, None
        self.drop_connections()
        for task in self._tasks:
            task.cancel()
        for agent in self.agents:
            agent.unload(agent.status)
        if runner:
            await runner.cleanup()

    async def shut_down(self):
        """As SIGTERM does: open waits are first answered `idle`."""
        for agent in self.agents:
            agent.unload("closed")
        await asyncio.gather(*self._tasks)
        while any(not client.outbox.empty() for client in self.clients):
            await asyncio.sleep(0)
        await self.kill()

    def drop_connections(self):
        for client in self.clients:
            client.transport.abort()

    def trap(self, kind, how):
        """The next such request is `lost` with its connection, `unanswered` (it acts, and the connection drops),
        or `held` (it acts only once `go` is set). Returns the events `reached` and `go`."""
        self._traps[kind] = (how, reached := asyncio.Event(), go := asyncio.Event())
        return reached, go

    def set_quota(self, name, **windows):
        """Each window is its used percentage and its reset time."""
        listed = [{"id": key, "usedPct": used, "resetsAt": at and _stamp(at)} for key, (used, at) in windows.items()]
        others = [pair for pair in self.accounts if pair[0] != name]
        self.accounts = [*others, (name, {"status": "available", "windows": listed})]

    def count(self, kind):
        return sum(request["type"] == kind for request in self.requests)

    def stir(self):
        self._stirred.set()
        self._stirred = asyncio.Event()

    async def _serve(self, request):
        if self.http_status:
            return web.Response(status=self.http_status)
        offered = request.headers.get("Sec-WebSocket-Protocol", "")
        socket = web.WebSocketResponse(protocols=[offered], max_msg_size=0)
        await socket.prepare(request)
        self.connections += 1
        if await self._admits(socket, offered.removeprefix("paseo.bearer.")):
            await self._converse(_Client(socket, request.transport))
        return socket

    async def _admits(self, socket, given):
        if self.new or not self.password or given == self.password:
            hello = await socket.receive_json()
            if (hello["type"], hello["protocolVersion"]) != ("hello", 1) or not hello.get("appVersion"):
                self.faults.append(f"bad hello {hello}")
            given = hello.get("auth", {}).get("password") if self.new else given
        if not self.password or given == self.password:
            return True
        if self.new:
            await socket.send_json({"type": "hello.rejected", "reason": "incorrect_password"})
        await socket.close(code=4401, message=b"Incorrect password" if given else b"Password required")
        return False

    async def _converse(self, client):
        features = ("agentRequestReceipts", "usageSources") if self.new else ("providerUsageList",)
        client.send("status", {"status": "server_info", "features": dict.fromkeys((*features, "projectAdd"), True)})
        client.send("news_from_a_later_version", {"anything": [1]})
        self.clients.append(client)
        writing = asyncio.create_task(client.write())
        try:
            async for frame in client.socket:
                if frame.type is not WSMsgType.TEXT or client.deaf:
                    continue
                if frame.json() == {"type": "ping"}:
                    self.pings += 1
                    client.outbox.put_nowait({"type": "pong"})
                else:
                    self._tasks.add(task := asyncio.create_task(self._handle(client, frame.json()["message"])))
                    task.add_done_callback(self._tasks.discard)
        finally:
            self.clients.remove(client)
            writing.cancel()

    async def _handle(self, client, request):
        self.requests.append(request)
        kind, fields = request["type"], {k: v for k, v in request.items() if k not in ("type", "requestId")}
        how, reached, go = self._traps.pop(kind, (None, None, None))
        if how:
            reached.set()
        if how == "held":
            await go.wait()
        elif how:
            client.transport.abort()
        if how == "lost":
            return

        def reply(name, **payload):
            client.send(name, {"requestId": request["requestId"]} | payload)

        try:
            required, optional = (set(names.split()) for names in FIELDS[kind])
            assert required <= fields.keys() <= required | optional, "wrong fields"
            await getattr(self, "_" + kind.replace(".", "_").removesuffix("_request"))(client, request, reply)
        except _RpcError as error:
            reply("rpc_error", requestType=kind, error=str(error), code="handler_error")
        except (AssertionError, KeyError) as error:
            self.faults.append(f"{kind} {fields}: {error!r}")
            reply("rpc_error", requestType=kind, error="Unknown request", code="unknown_schema")

    def _agent(self, request):
        for agent in self.agents:
            if agent.id == request["agentId"]:
                return agent
        raise _RpcError(f"Agent not found: {request['agentId']}")

    async def _project_add(self, client, request, reply):
        root = request["cwd"]
        assert Path(root).is_dir()
        project = {"projectId": root, "projectCustomName": self.projects.setdefault(root, None)}
        reply("project.add.response", project=project, error=None)

    async def _project_rename(self, client, request, reply):
        self.projects[request["projectId"]] = request["customName"]
        reply("project.rename.response", accepted=True, error=None)

    async def _workspace_create(self, client, request, reply):
        assert request["source"]["projectId"] in self.projects
        self.workspaces.append(request["source"]["projectId"])
        reply("workspace.create.response", workspace={"id": f"wks_{len(self.workspaces)}"}, error=None)

    async def _create_agent(self, client, request, reply):
        config, key = request["config"], request.get("idempotencyKey")
        assert 0 < len(config["title"].strip().encode("utf-16-le")) <= 400, "bad title"
        assert all(isinstance(value, str) for value in request["labels"].values()), "bad labels"
        entry, error = self.providers.get(config["provider"], {}), None
        if entry.get("status") != "ready":
            error = entry.get("error") or f"Provider '{config['provider']}' is not available"
        elif "modeId" in config and {"id": config["modeId"]} not in entry["modes"]:
            error = f"Invalid mode '{config['modeId']}'"
        elif not Path(config["cwd"]).is_dir():
            error = f"Working directory does not exist: {config['cwd']}"
        if error:
            return reply("status", status="agent_create_failed", error=error)
        if "workspaceId" not in request:
            self.projects.setdefault(config["cwd"], None)
        if not (self.new and key in self._keys):
            self._keys[key] = FakeAgent(self, config, request["labels"], request.get("env", {}))
            self.agents.append(self._keys[key])
        assert self._keys[key].config == config, "a key was used again for other content"
        return reply("status", status="agent_created", agentId=self._keys[key].id, agent=self._keys[key].snapshot())

    async def _fetch_agents(self, client, request, reply):
        wanted = request["filter"]
        assert request["page"]["limit"] <= 200
        found = [agent for agent in self.agents if wanted["labels"].items() <= agent.labels.items()]
        entries = [{"agent": each.snapshot()} for each in found if wanted["includeArchived"] or not each.archived_at]
        reply("fetch_agents_response", entries=entries, pageInfo={"hasMore": False})

    async def _update_agent(self, client, request, reply):
        self._agent(request).labels |= request["labels"]
        reply("update_agent_response", accepted=True, error=None)

    async def _send_agent_message(self, client, request, reply):
        agent, key, text = self._agent(request), request.get("messageId"), request["text"]
        if self.new and key in agent.receipts:
            error = None if agent.receipts[key] == text else "agent_request_outcome_unknown"
            return reply("send_agent_message_response", accepted=not error, error=error)
        agent.receipts[key] = text
        agent.load()
        if agent.status == "running" and not agent.pending:
            self.faults.append(f"a busy agent was interrupted by {text!r}")
        agent.tell(text, key)
        return reply("send_agent_message_response", accepted=True, error=None)

    async def _wait_for_finish(self, client, request, reply):
        assert request["timeoutMs"] > 0, "a wait without an end"
        try:
            agent = self._agent(request)
        except _RpcError as error:
            return reply("wait_for_finish_response", status="error", final=None, error=str(error))
        try:
            async with asyncio.timeout(request["timeoutMs"] / 1000):
                while agent.loaded and agent.status == "running" and not agent.pending:
                    await self._stirred.wait()
            status = "permission" if agent.pending else "error" if agent.status == "error" else "idle"
        except TimeoutError:
            status = "timeout"
        last = next((item["text"] for item in reversed(agent.items) if item["type"] == "assistant_message"), None)
        error = agent.error if status == "error" else None
        return reply("wait_for_finish_response", status=status, final=agent.snapshot(), error=error, lastMessage=last)

    async def _fetch_agent_timeline(self, client, request, reply):
        try:
            (agent := self._agent(request)).load()
        except _RpcError as error:
            return reply("fetch_agent_timeline_response", epoch="", entries=[], endCursor=None, error=str(error))
        entries = [{"item": item, "seqEnd": seq} for seq, item in enumerate(agent.items, 1)]
        if request["direction"] == "after" and request["cursor"]["epoch"] == agent.epoch:
            entries = entries[request["cursor"]["seq"] :]
        entries = entries[-request["limit"] :]
        end = {"epoch": agent.epoch, "seq": entries[-1]["seqEnd"]} if entries else None
        return reply("fetch_agent_timeline_response", epoch=agent.epoch, entries=entries, endCursor=end, error=None)

    async def _agent_timeline_set_subscription(self, client, request, reply):
        client.subscribed = set(request["agentIds"])
        reply("agent.timeline.set_subscription.response", agentIds=request["agentIds"])

    async def _agent_permission_response(self, client, request, reply):
        agent = self._agent(request)
        assert request["response"]["behavior"] in ("allow", "deny")
        if request["requestId"] not in agent.pending:
            raise _RpcError("No pending permission request")
        agent.resolve(request["requestId"], request["response"])
        reply("agent_permission_resolved", agentId=agent.id)

    async def _cancel_agent(self, client, request, reply):
        self._agent(request).cancel()
        reply("cancel_agent_response", error=None)

    async def _archive_agent(self, client, request, reply):
        (agent := self._at_rest(request)).archive()
        reply("agent_archived", archivedAt=agent.archived_at)

    async def _refresh_agent(self, client, request, reply):
        agent = self._at_rest(request)
        agent.archived_at = None
        agent.unload("closed")
        agent.load()
        reply("status", status="agent_refreshed")

    def _at_rest(self, request):
        agent = self._agent(request)
        if agent.loaded and agent.status == "running":
            self.faults.append(f"a busy agent was interrupted by {request['type']}")
        return agent

    async def _get_providers_snapshot(self, client, request, reply):
        self._listed = self.providers | self._listed  # it does not look again until it is told to
        entries = [{"provider": name} | entry for name, entry in self._listed.items()]
        if self.loading:
            self.loading -= 1
            entries = [{"provider": name, "status": "loading"} for name in self._listed]
        reply("get_providers_snapshot_response", entries=entries)

    async def _refresh_providers_snapshot(self, client, request, reply):
        self._listed |= {name: self.providers[name] for name in request["providers"]}
        reply("refresh_providers_snapshot_response", acknowledged=True)

    async def _provider_diagnostic(self, client, request, reply):
        reply("provider_diagnostic_response", diagnostic=self.diagnostics.get(request["provider"], "Status: Ready"))

    async def _provider_usage_list(self, client, request, reply):
        assert not self.new, "removed from newer daemons"
        reply("provider.usage.list.response", providers=[{"providerId": name} | each for name, each in self.accounts])

    async def _usage_list_reports(self, client, request, reply):
        assert self.new, "unknown to older daemons"
        for name, report in self.accounts:
            reply("usage.list_reports.update", report={"sourceId": name, "account": {"label": "lin"}, "report": report})
        reply("usage.list_reports.response", error=None)
