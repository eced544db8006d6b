"""A Slack workspace on a loopback port, with its Web API, Socket Mode and files.

    async with FakeSlack() as slack:      # give the bot slack.api_url and SECRETS
        card = slack.say("C1", "UMEI", "<@UBOT> 加个导出")
        slack.reply(card, "UMEI", "好的")
        slack.bot_posts(card)

Texts are given as an app receives them. Nothing is delivered twice unless a test asks, and what happens while no socket
is open is not delivered at all. The app has the scopes of the shipped manifest and no others.
"""

import asyncio
import copy
import time
from collections import defaultdict, deque
from dataclasses import dataclass
from email.utils import formatdate
from itertools import count

from aiohttp import web

from adapters.slack.configure import scopes

SECRETS = {"SLACK_BOT_TOKEN": "xoxb-fake-bot-token", "SLACK_APP_TOKEN": "xapp-1-fake-app-token"}
BOT = "UBOT"
_NEEDS = {
    "chat.postMessage": "chat:write",
    "chat.update": "chat:write",
    "chat.delete": "chat:write",
    "conversations.history": "channels:history",
    "conversations.replies": "channels:history",
    "conversations.info": "channels:read",
    "conversations.list": "channels:read",
    "conversations.open": "im:write",
    "files.info": "files:read",
    "files.getUploadURLExternal": "files:write",
    "files.completeUploadExternal": "files:write",
    "reactions.add": "reactions:write",
    "reactions.get": "reactions:read",
    "users.info": "users:read",
    "users.list": "users:read",
}
_TAKES_JSON = {"chat.postMessage", "chat.update", "chat.delete", "conversations.open", "reactions.add"}
_TAKES_JSON |= {"files.completeUploadExternal"}


class No(Exception):
    """Slack's `ok: false`."""


@dataclass
class Envelope:
    kind: str
    payload: dict
    acked: bool = False


def shown(message):
    """What a reader sees: with blocks, `text` is only for notifications."""
    sections = [block["text"]["text"] for block in message.get("blocks", ()) if block["type"] == "section"]
    return "\n".join(sections) or message["text"]


def buttons(message):
    return [button for block in message.get("blocks", ()) for button in block.get("elements", ())]


class FakeSlack:
    def __init__(self, page_size=200, clock_ahead=0):
        self.page_size, self.clock_ahead, self.scopes = page_size, clock_ahead, set(scopes())
        self.users, self.channels, self.files, self._uploads = {}, {}, {}, {}
        self.history = defaultdict(list)
        self.calls, self.envelopes, self.sockets = [], [], []
        self.silent = False
        """The sockets stay open and deliver nothing."""
        self._faults, self._gates = defaultdict(deque), {}
        self._last_ts, self._turn, self._outbox = 0, count(), asyncio.Queue()
        self.add_user(BOT, "reqbot", is_bot=True)
        self.add_user("UMEI", "mei")
        self.add_user("ULIN", "lin")
        self.add_channel("C1", "shop")
        self.add_channel("C9", "alerts")

    async def __aenter__(self):
        app = web.Application()
        app.router.add_post("/api/{method}", self._api)
        app.router.add_get("/socket", self._socket)
        app.router.add_get("/files/{id}", self._file)
        app.router.add_post("/upload/{id}", self._upload)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.origin = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.api_url = f"{self.origin}/api/"
        self._sender = asyncio.create_task(self._send_in_order())
        return self

    async def __aexit__(self, *_):
        self._sender.cancel()
        self.cut()
        await self._runner.cleanup()

    # The workspace

    def add_user(self, id, name, **more):
        """`more`: is_restricted, is_bot, deleted, team_id."""
        self.users[id] = {
            "id": id,
            "team_id": "T1",
            "profile": {"display_name": name, "real_name": name.title()},
        } | more

    def add_channel(self, id, name, **more):
        """`more`: is_private, is_member, is_archived."""
        self.channels[id] = {"id": id, "name": name, "is_private": False, "is_member": True} | more

    def direct(self, user):
        self.add_channel(f"D{user}", user, is_im=True, is_private=True)
        return f"D{user}"

    def upload(self, name, data, **more):
        """A file to pass as `files=[…]`."""
        id = f"F{len(self.files)}"
        self.files[id] = {"id": id, "name": name, "size": len(data), "url_private": f"{self.origin}/files/{id}"}, data
        self.files[id][0].update(more)
        return dict(self.files[id][0])

    # What people do

    def say(self, channel, user, text, **more):
        message = {"channel": channel, "ts": self._ts(), "user": user, "text": text} | more
        if "files" in more:
            message["subtype"] = "file_share"
        if root := self._message(channel, message.pop("thread_ts", None)):
            message["thread_ts"] = root["thread_ts"] = root["ts"]
            root["latest_reply"] = message["ts"]
        self.history[channel].append(message)
        self.event({"type": "message"} | message)
        return message

    def reply(self, card, user, text, **more):
        return self.say(card["channel"], user, text, thread_ts=card["ts"], **more)

    def edit(self, message, text):
        self._rewrite(message, text=text, edited={"ts": self._ts()})

    def unfurl(self, message):
        self._rewrite(message, attachments=[{"title": "A preview"}])

    def delete(self, message):
        if "latest_reply" in message:
            self._rewrite(message, subtype="tombstone", user="USLACKBOT", text="This message was deleted.")
            return
        self.history[message["channel"]].remove(message)
        self._hidden(message["channel"], "message_deleted", deleted_ts=message["ts"], previous_message=message)

    def react(self, message, user, name, remove=False):
        reactions = message.setdefault("reactions", [])
        if not (found := next((each for each in reactions if each["name"] == name), None)):
            reactions.append(found := {"name": name, "users": []})
        (found["users"].remove if remove else found["users"].append)(user)
        found["count"] = len(found["users"])
        item = {"type": "message", "channel": message["channel"], "ts": message["ts"]}
        kind = "reaction_removed" if remove else "reaction_added"
        return self.event({"type": kind, "user": user, "reaction": name, "item": item, "event_ts": self._ts()})

    def click(self, message, user, which=0):
        where = {"channel_id": message["channel"], "message_ts": message["ts"]}
        press = buttons(message)[which] | {"action_ts": self._ts()}
        payload = {"type": "block_actions", "user": {"id": user}, "container": where, "message": message}
        return self.deliver("interactive", payload | {"actions": [press]})

    def event(self, event):
        return self.deliver("events_api", {"type": "event_callback", "event": event})

    def deliver(self, kind, payload):
        self.envelopes.append(envelope := Envelope(kind, copy.deepcopy(payload)))
        if self.sockets and not self.silent:
            socket, _ = self.sockets[next(self._turn) % len(self.sockets)]
            frame = {"type": kind, "envelope_id": str(len(self.envelopes)), "payload": envelope.payload}
            self._outbox.put_nowait((socket, frame))
        return envelope

    # What the bot did

    def bot_posts(self, where):
        """As they stand now, in a card's thread or anywhere in a channel."""
        if isinstance(where, str):
            return [message for message in self.history[where] if message["user"] == BOT]
        return [post for post in self.bot_posts(where["channel"]) if post.get("thread_ts") == where["ts"] != post["ts"]]

    def pictures(self, message):
        return [self.files[each["slack_file"]["id"]][1] for each in message.get("blocks", ()) if "slack_file" in each]

    def called(self, method):
        return [arguments for name, arguments in self.calls if name == method]

    # Trouble

    def fail(self, method, how, times=1):
        """`how`: 429 (for a second), 500, an error code, "taken" (it works, but the answer is lost), or None."""
        self._faults[method] += [how] * times

    def mend(self):
        self._faults.clear()

    def hold(self, method):
        """Calls wait until the returned event is set."""
        return self._gates.setdefault(method, asyncio.Event())

    def cut(self):
        for _, transport in self.sockets:
            transport.abort()
        self.sockets.clear()

    def ask_to_reconnect(self):
        for socket, _ in self.sockets:
            self._outbox.put_nowait((socket, {"type": "disconnect", "reason": "refresh_requested"}))

    # The server

    def _ts(self):
        self._last_ts = max(self._last_ts + 1, int((time.time() + self.clock_ahead) * 1e6))
        return "{}.{:06}".format(*divmod(self._last_ts, 10**6))

    def _message(self, channel, ts):
        return next((message for message in self.history[channel] if message["ts"] == ts), None) if ts else None

    def _rewrite(self, message, **changes):
        previous = dict(message)
        message.update(changes)
        self._hidden(message["channel"], "message_changed", message=message, previous_message=previous)

    def _hidden(self, channel, subtype, **more):
        self.event({"type": "message", "subtype": subtype, "channel": channel, "ts": self._ts()} | more)

    async def _send_in_order(self):
        while True:
            socket, frame = await self._outbox.get()
            await asyncio.gather(socket.send_json(frame), return_exceptions=True)

    async def _socket(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self.sockets.append(entry := (socket, request.transport))
        self._outbox.put_nowait((socket, {"type": "hello", "num_connections": len(self.sockets)}))
        async for frame in socket:
            if frame.type is web.WSMsgType.TEXT:
                self.envelopes[int(frame.json()["envelope_id"]) - 1].acked = True
        if entry in self.sockets:
            self.sockets.remove(entry)
        return socket

    async def _file(self, request):
        self.calls.append(("download", dict(request.headers)))
        is_bot = request.headers.get("Authorization") == f"Bearer {SECRETS['SLACK_BOT_TOKEN']}"
        if not (is_bot and "files:read" in self.scopes):
            return web.Response(text="<h1>Sign in</h1>", content_type="text/html")
        found = self.files.get(request.match_info["id"])
        if not found:
            return web.Response(status=404)
        return web.Response(body=found[1], content_type="text/html" if found[0].get("filetype") == "quip" else None)

    async def _upload(self, request):
        file, data = self._uploads[request.match_info["id"]], await request.read()
        if len(data) != file["size"]:
            return web.Response(status=400)
        self.files[file["id"]] = file, data
        return web.Response(text="OK")

    async def _api(self, request):
        method, arguments = request.match_info["method"], dict(await request.post())
        if request.content_type == "application/json" and method in _TAKES_JSON:
            arguments = await request.json()
        self.calls.append((method, arguments))
        if method in self._gates:
            await self._gates[method].wait()
        fault = self._faults[method].popleft() if self._faults[method] else None
        if fault == 429:
            return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers={"Retry-After": "1"})
        if fault == 500:
            return web.Response(status=500, text="Something went wrong")
        try:
            self._admit(method, request.headers.get("Authorization"), fault)
            answer = {"ok": True} | getattr(self, f"_{method.replace('.', '_')}")(**arguments)
        except No as refusal:
            answer = {"ok": False, "error": str(refusal)}
        if fault == "taken":
            request.transport.abort()
        date = formatdate(time.time() + self.clock_ahead, usegmt=True)
        return web.json_response(answer, headers={"x-oauth-scopes": ",".join(self.scopes), "Date": date})

    def _admit(self, method, authorization, fault):
        token = SECRETS["SLACK_APP_TOKEN" if method == "apps.connections.open" else "SLACK_BOT_TOKEN"]
        if authorization != f"Bearer {token}":
            raise No("invalid_auth")
        if method in _NEEDS and _NEEDS[method] not in self.scopes:
            raise No("missing_scope")
        if fault not in (None, "taken"):
            raise No(fault)

    def _joined(self, channel):
        if not self._conversations_info(channel)["channel"]["is_member"]:
            raise No("not_in_channel")
        return self.history[channel]

    def _existing(self, channel, ts, code="message_not_found"):
        self._joined(channel)
        if not (message := self._message(channel, ts)):
            raise No(code)
        return message

    def _paged(self, key, items, limit, cursor=0):
        end = int(cursor) + min(int(limit), self.page_size)
        more = {"next_cursor": str(end) if end < len(items) else ""}
        return {key: items[int(cursor) : end], "response_metadata": more}

    def _listed(self, messages, oldest=0, include_all_metadata=None, first=(), **paging):
        page = self._paged("messages", [each for each in messages if float(each["ts"]) > float(oldest)], **paging)
        page["messages"] = copy.deepcopy([*first, *page["messages"]])
        for message in page["messages"]:
            if not include_all_metadata:
                message.pop("metadata", None)
            for reaction in message.get("reactions", ()):
                del reaction["users"][2:]
        return page

    def _checked(self, text, blocks):
        if not text:
            raise No("no_text")
        labels = [button["text"]["text"] for button in buttons({"blocks": blocks})]
        sections = [block["text"]["text"] for block in blocks if block["type"] == "section"]
        if any(len(each) > 3000 for each in sections) or any(len(each) > 75 for each in labels):
            raise No("invalid_blocks")
        for image in (block for block in blocks if block["type"] == "image"):
            if not (image["alt_text"] and self._uploads.get(image["slack_file"]["id"], {}).get("mimetype")):
                raise No("invalid_blocks")
        if len(text.encode()) > 4000:
            raise No("msg_too_long")

    def _auth_test(self):
        return {"team": "Shop", "team_id": "T1", "user_id": BOT, "bot_id": "BBOT"}

    def _apps_connections_open(self):
        return {"url": f"{self.origin.replace('http', 'ws')}/socket"}

    def _chat_postMessage(self, channel, text, unfurl_links=True, unfurl_media=True, **more):
        self._joined(channel)
        self._checked(text, more.get("blocks", []))
        message = self.say(channel, BOT, text, bot_id="BBOT", **more)
        return {"channel": channel, "ts": message["ts"], "message": message}

    def _chat_update(self, channel, ts, text, blocks=(), parse="client"):
        if (message := self._existing(channel, ts))["user"] != BOT:
            raise No("cant_update_message")
        self._checked(text, blocks)
        self._rewrite(message, text=text, blocks=blocks, edited={"ts": self._ts()})
        return {}

    def _chat_delete(self, channel, ts):
        self.delete(self._existing(channel, ts))
        return {}

    def _chat_getPermalink(self, channel, message_ts):
        self._existing(channel, message_ts)
        return {"permalink": f"https://shop.slack.test/archives/{channel}/p{message_ts.replace('.', '')}"}

    def _conversations_history(self, channel, **more):
        messages = [
            message
            for message in reversed(self._joined(channel))
            if message.get("thread_ts") in (None, message["ts"]) or message.get("subtype") == "thread_broadcast"
        ]
        return self._listed(messages, **more)

    def _conversations_replies(self, channel, ts, **more):
        root = self._existing(channel, ts, "thread_not_found")
        replies = [each for each in self.history[channel] if each.get("thread_ts") == ts and each is not root]
        return self._listed(replies, first=[root], **more)

    def _conversations_info(self, channel):
        found = self.channels.get(channel)
        if not found or (found["is_private"] and not found["is_member"]):
            raise No("channel_not_found")
        return {"channel": found}

    def _conversations_list(self, types, **paging):
        visible = [each for each in self.channels.values() if each["is_member"] or not each["is_private"]]
        return self._paged("channels", [each for each in visible if not each.get("is_im")], **paging)

    def _conversations_open(self, users):
        if self._users_info(users)["user"].get("deleted"):
            raise No("user_disabled")
        return {"channel": {"id": self.direct(users)}}

    def _files_info(self, file):
        if file not in self.files:
            raise No("file_not_found")
        about = dict(self.files[file][0])
        if about.get("title"):
            self.files[file][0]["mimetype"] = "image/png"  # the scan is over by the next look
        return {"file": about}

    def _files_getUploadURLExternal(self, filename, length):
        id = f"FUP{len(self._uploads)}"
        self._uploads[id] = {"id": id, "name": filename, "size": int(length), "mimetype": ""}
        return {"file_id": id, "upload_url": f"{self.origin}/upload/{id}"}

    def _files_completeUploadExternal(self, files):
        for file in files:
            self._files_info(file["id"])
            self.files[file["id"]][0]["title"] = file["title"]
        return {}

    def _reactions_add(self, channel, timestamp, name):
        message = self._existing(channel, timestamp)
        if any(each["name"] == name and BOT in each["users"] for each in message.get("reactions", ())):
            raise No("already_reacted")
        self.react(message, BOT, name)
        return {}

    def _reactions_get(self, channel, timestamp, full):
        return {"message": self._existing(channel, timestamp)}

    def _users_info(self, user):
        if user not in self.users:
            raise No("user_not_found")
        return {"user": self.users[user]}

    def _users_list(self, **paging):
        return self._paged("members", list(self.users.values()), **paging)
