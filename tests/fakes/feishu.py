"""A Feishu organisation on loopback: the HTTP API and the long connection, as strict as its documentation.

Use it with `async with FakeFeishu() as feishu`, and set `[feishu] domain` to `feishu.url`.
"""

import asyncio
import base64
import html
import itertools
import json
import re
import time
from collections import defaultdict, deque
from dataclasses import dataclass, field
from email.utils import formatdate

from aiohttp import WSMsgType, web
from lark_channel.ws.pb.pbbp2_pb2 import Frame

APP_ID, APP_SECRET, BOT, TENANT = "cli_fake", "fake-app-secret-0123456789", "ou_bot", "tenant_home"
SECRETS = {"FEISHU_APP_ID": APP_ID, "FEISHU_APP_SECRET": APP_SECRET}
HEAR_ALL = "im:message.group_msg"
SEND, READ, REACTIONS = "im:message:send_as_bot", "im:message:readonly", "im:message.reactions:read"
REACT, CHATS, MEMBERS = "im:message.reactions:write_only", "im:chat:read", "im:chat.members:read"
UPLOAD = "im:resource"
_HEARING = {HEAR_ALL, "im:message.p2p_msg:readonly", "im:message.group_at_msg:readonly"}
_FRAME_BYTES = 8192


class No(Exception):
    def __init__(self, code, words, status=400):
        self.code, self.words, self.status = code, words, status


@dataclass(eq=False)
class Message:
    id: str
    chat: str
    sender: str
    kind: str
    content: dict
    created: int
    root: "Message | None" = None
    thread: str = ""
    mentions: list = field(default_factory=list)
    updated: int = 0
    recalled: bool = False
    parent: "Message | None" = None
    reactions: list = field(default_factory=list)

    @property
    def markup(self):
        return "\n".join(each["content"] for each in self.content["body"]["elements"] if each["tag"] == "markdown")

    @property
    def text(self):
        """A post of the bot, about as people see it."""
        return html.unescape(re.sub(r"<at id=(\w+)></at>", r"@\1", self.markup))

    @property
    def pinged(self):
        return re.findall(r"<\s*(?:at|person)\s+\w+\s*=\s*[\"']?(\w+)", self.markup, re.I)

    @property
    def buttons(self):
        return [each for each in self.content["body"]["elements"] if each["tag"] == "button"]


@dataclass(eq=False)
class Delivery:
    payload: dict
    acknowledged: bool = False
    answer: dict | None = None


class FakeFeishu:
    def __init__(self):
        self.scopes = {SEND, READ, REACTIONS, REACT, CHATS, MEMBERS, "tenant:tenant:readonly", UPLOAD, *_HEARING}
        self.users, self.chats, self.messages, self.files = {}, {}, {}, {}
        self.deliveries, self.calls, self.sockets, self.tokens = [], [], [], set()
        self.ahead, self.page_size, self.pings, self.connections = 0, 50, 0, 0
        self.delivers, self.has_quota, self.refuses_emails = True, True, False
        self._ids, self._last_time, self._keys, self._faults = itertools.count(1), 0, {}, defaultdict(deque)
        self._tickets, self._outbox = set(), asyncio.Queue()
        for id, name in (("ou_mei", "小美"), ("ou_lin", "Lin Wei"), ("ou_bo", "阿波")):
            self.add_user(id, name)
        self.add_user("ou_guest", "客户", tenant="tenant_other")
        self.add_chat("oc_shop", "商城需求", private=True)
        self.add_chat("oc_open", "全员群", private=False)

    async def __aenter__(self):
        app = web.Application(client_max_size=1024**2)
        app.router.add_get("/ws", self._socket)
        for method, path, name, scope in _ROUTES:
            app.router.add_route(method, path, self._endpoint(name, scope))
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self._sender = asyncio.create_task(self._send_frames())
        return self

    async def __aexit__(self, *_):
        self._sender.cancel()
        self.cut()
        await self._runner.cleanup()

    # What people do

    def add_user(self, id, name, tenant=TENANT):
        self.users[id] = {"member_id_type": "open_id", "member_id": id, "name": name, "tenant_key": tenant}

    def add_chat(self, id, name, private=True, members=None, has_bot=True, mode="group"):
        members = list(self.users) if members is None else members
        self.chats[id] = {"name": name, "private": private, "members": members, "has_bot": has_bot, "mode": mode}

    def direct(self, user):
        if (id := f"oc_with_{user}") not in self.chats:
            self.add_chat(id, "", members=[user], mode="p2p")
        return id

    def upload(self, data, kind="file"):
        self.files[key := f"{kind}_v3_{next(self._ids):08}"] = data
        return key

    def say(self, chat, user, text, kind="text", root=None, in_thread=False, parent=None):
        """`text` mentions by `@ou_mei`, and the bot by `@reqbot`. For other kinds it is the content."""
        message = self._add(chat, user, kind, {}, root, in_thread)
        message.parent = parent
        self._write(message, text)
        if HEAR_ALL in self.scopes or BOT in message.mentions or self.chats[chat]["mode"] == "p2p":
            self.event("im.message.receive_v1", self._as_event(message))
        return message

    def reply(self, card, user, text, kind="text"):
        return self.say(card.chat, user, text, kind, card.root or card, in_thread=True)

    def quote(self, message, user, text):
        return self.say(message.chat, user, text, root=message.root or message, parent=message)

    def edit(self, message, text, tell=False):
        """Not every app can subscribe to edits."""
        self._write(message, f"<p>{text}</p>")
        message.updated = self._now()
        if tell:
            self.event("im.message.updated_v1", self._as_event(message))

    def recall(self, message):
        message.recalled, message.updated = True, self._now()
        self.event("im.message.recalled_v1", {"message_id": message.id, "chat_id": message.chat})

    def react(self, message, user, emoji="THUMBSUP", remove=False):
        message.reactions = [each for each in message.reactions if each[:2] != (user, emoji)]
        message.reactions += [] if remove else [(user, emoji, self._now())]
        who = {"operator_type": "app", "app_id": APP_ID}
        who = who if user == BOT else {"operator_type": "user", "user_id": {"open_id": user}}
        event = {"message_id": message.id, "reaction_type": {"emoji_type": emoji}, "action_time": str(self._now())}
        return self.event(f"im.message.reaction.{'deleted' if remove else 'created'}_v1", event | who)

    def click(self, message, user, which=0):
        event = {
            "operator": {"open_id": user, "tenant_key": self.users[user]["tenant_key"]},
            "action": {"tag": "button", "value": message.buttons[which]["behaviors"][0]["value"]},
            "context": {"open_message_id": message.id, "open_chat_id": message.chat},
        }
        return self.event("card.action.trigger", event, f"{self._now()}000")

    def event(self, kind, event, at=None):
        header = {"event_id": f"ev{len(self.deliveries)}", "event_type": kind, "create_time": at or str(self._now())}
        header |= {"app_id": APP_ID, "tenant_key": TENANT}
        self.deliveries.append(delivery := Delivery({"schema": "2.0", "header": header, "event": event}))
        if self.delivers and self.sockets:
            self._outbox.put_nowait(delivery)
        return delivery

    def deliver_again(self, everything=False):
        """As Feishu does with events that were not acknowledged, and now and then with others. Never with a click."""
        for each in self.deliveries:
            if (everything or not each.acknowledged) and each.payload["header"]["event_type"] != "card.action.trigger":
                each.acknowledged = False
                self._outbox.put_nowait(each)

    # What the bot did

    def bot_posts(self, where):
        """Under a message, or at the top level of the chat with this id."""
        posts = [each for each in self.messages.values() if each.sender == BOT]
        return [each for each in posts if (each.root or each.chat) == where]

    def pictures(self, message):
        images = [each for each in message.content["body"]["elements"] if each["tag"] == "img"]
        assert all(each["scale_type"] == "fit_horizontal" for each in images)
        return [self.files[each["img_key"]] for each in images]

    def called(self, name):
        return self.calls.count(name)

    # What goes wrong

    def fail(self, name, how, times=1):
        """`name` is one of `_ROUTES`. `how` is 429, 5xx, one of Feishu's codes, or "dropped": done, but unanswered."""
        self._faults[name].extend([how] * times)

    def mend(self):
        self._faults.clear()

    def age(self, seconds):
        """Makes every message so much older."""
        for message in self.messages.values():
            message.created -= seconds * 1000

    def cut(self):
        while self.sockets:
            if transport := self.sockets.pop()[1].transport:
                transport.abort()

    # The state

    def _now(self):
        self._last_time = max(self._last_time + 1, int((time.time() + self.ahead) * 1000) + 1)
        return self._last_time

    def _add(self, chat, sender, kind, content, root=None, in_thread=False):
        message = Message(f"om_{next(self._ids)}", chat, sender, kind, content, self._now(), root)
        if in_thread or self.chats[chat]["mode"] == "topic":
            first = root or message
            message.thread = first.thread = first.thread or f"omt_{next(self._ids)}"
        self.messages[message.id] = message
        return message

    def _write(self, message, text):
        def key(mention):
            message.mentions.append(BOT if mention[1] == "reqbot" else mention[1])
            return f"@_user_{len(message.mentions)}"

        message.mentions = []
        content = json.dumps({"text": text} if message.kind == "text" else text)
        message.content = json.loads(re.sub(r"@(reqbot|ou_[a-z]+)", key, content))

    def _account(self, id):
        return self.users.get(id, {"name": "需求助手", "tenant_key": TENANT})

    def _common(self, message):
        found = {"message_id": message.id, "chat_id": message.chat, "create_time": str(message.created)}
        found["update_time"] = str(message.updated or message.created)
        if message.root:
            found |= {"root_id": message.root.id, "parent_id": (message.parent or message.root).id}
        return found | ({"thread_id": message.thread} if message.thread else {})

    def _mentions(self, message, spelled):
        return [
            {
                "key": f"@_user_{number}",
                **spelled(id),
                **{key: self._account(id)[key] for key in ("name", "tenant_key")},
            }
            for number, id in enumerate(message.mentions, 1)
        ]

    def _as_event(self, message):
        sender = {"sender_id": {"open_id": message.sender}, "tenant_key": self._account(message.sender)["tenant_key"]}
        more = {"message_type": message.kind, "content": json.dumps(message.content)}
        more["chat_type"] = "p2p" if self.chats[message.chat]["mode"] == "p2p" else "group"
        more["mentions"] = self._mentions(message, lambda id: {"id": {"open_id": id}})
        kind = "user" if message.sender in self.users else "bot"
        return {"sender": sender | {"sender_type": kind}, "message": self._common(message) | more}

    def _as_item(self, message, as_sent=False):
        def spelled(id):
            return {"id": APP_ID, "id_type": "app_id"} if id == BOT else {"id": id, "id_type": "open_id"}

        is_hidden = message.kind == "interactive" and not as_sent
        content = {"elements": [[{"tag": "text", "text": "Upgrade the client"}]]} if is_hidden else message.content
        sender = spelled(message.sender) | {"tenant_key": self._account(message.sender)["tenant_key"]}
        return self._common(message) | {
            "msg_type": message.kind,
            "message_position": message.id.removeprefix("om_"),
            "deleted": message.recalled,
            "updated": bool(message.updated),
            "sender": sender | {"sender_type": "user" if message.sender in self.users else "app"},
            "body": {"content": "This message was recalled" if message.recalled else json.dumps(content)},
            "mentions": self._mentions(message, spelled),
        }

    def _chat(self, id, reading=False):
        if id not in self.chats:
            raise No(232006, "invalid chat_id")
        if not self.chats[id]["has_bot"]:
            raise No(230002, "Bot/User can NOT be out of the chat.")
        if reading and self.chats[id]["mode"] != "p2p" and HEAR_ALL not in self.scopes:
            raise No(230027, "Lack of necessary permissions.")
        return self.chats[id]

    def _message(self, request, reading=False):
        if not (message := self.messages.get(request.match_info["id"])):
            raise No(230001, "invalid message_id")
        self._chat(message.chat, reading)
        if message.recalled and not reading:
            raise No(230011, "The message was withdrawn.")
        return message

    def _page(self, request, items):
        size, start = int(request.query.get("page_size", 20)), int(request.query.get("page_token", 0))
        if size > 50:
            raise No(99992402, "field validation failed")
        end = start + min(size, self.page_size)
        return {"items": items[start:end], "has_more": end < len(items), "page_token": str(end)}

    def _card(self, body):
        if len(json.dumps(body, ensure_ascii=False).encode()) > 30 * 1024:
            raise No(230025, "The length of the message content reaches its limit.")
        card = json.loads(body["content"])
        elements, post = card["body"]["elements"], Message("", "", BOT, "interactive", card, 0)
        ids = [each["element_id"] for each in elements if "element_id" in each]
        if card["schema"] != "2.0" or not all(re.fullmatch(r"[A-Za-z]\w{0,19}", id) for id in ids):
            raise No(230099, "Failed to create card content, ext=ErrCode: 200621; ErrMsg: parse card json err")
        has_bad_key = any(each["img_key"] not in self.files for each in elements if each["tag"] == "img")
        if has_bad_key or re.search(r"!\[[^\]]*\]\(", post.markup):
            raise No(230099, "Failed to create card content, ext=ErrCode: 200570; ErrMsg: invalid image keys")
        if len(re.findall(r"(?m)^[|:\- ]*-\s*\|[|:\- ]*$", post.markup)) > 4:
            raise No(230099, "Failed to create card content, ext=ErrCode: 11310; ErrMsg: card table number over limit")
        if self.refuses_emails and re.search(r"\w@\w+\.\w", html.unescape(json.dumps(card))):
            raise No(230028, "The messages do NOT pass the audit, ext=contain sensitive data: EMAIL_ADDRESS")
        if set(post.pinged) - {*self.users, "all"}:
            raise No(230099, "Failed to create card content, ext=ErrCode: 100290; ErrMsg: invalid user resource")
        return card

    def _post(self, chat, body, root=None):
        self._chat(chat)
        key = body.get("uuid", "")
        if len(key) > 50 or body["msg_type"] != "interactive":
            raise No(230001, "invalid request parameter")
        earlier = self._keys.get(key)
        if not (key and earlier and self._now() - earlier.created < 3600_000):
            self._keys[key] = self._add(chat, BOT, "interactive", self._card(body), root, body.get("reply_in_thread"))
        return self._as_item(self._keys[key])

    # The HTTP side

    def _endpoint(self, name, scope):
        async def handle(request):
            self.calls.append(name)
            fault = self._faults[name].popleft() if self._faults[name] else None
            headers = {"Date": formatdate(time.time() + self.ahead, usegmt=True)}
            try:
                if fault in range(500, 600):
                    return web.Response(status=fault, text="<html>Bad gateway</html>", headers=headers)
                if fault == 429:
                    headers["x-ogw-ratelimit-reset"] = "1"
                    raise No(99991400, "request trigger frequency limit", 429)
                if isinstance(fault, int):
                    raise No(fault, "refused", 200)
                if scope is not None and not self.has_quota:
                    raise No(99991403, "This month's API call quota has been exceeded", 429)
                self._admit(request, scope)
                body = await (request.post() if name == "image" else request.json()) if request.can_read_body else {}
                answer = getattr(self, f"_do_{name}")(request, body)
            except No as no:
                return web.json_response({"code": no.code, "msg": no.words}, status=no.status, headers=headers)
            if fault == "dropped":
                request.transport.abort()
            if isinstance(answer, bytes):
                return web.Response(body=answer, headers=headers)
            answer = answer if name in ("token", "bot") else {"data": answer}
            return web.json_response({"code": 0, "msg": "success"} | answer, headers=headers)

        return handle

    def _admit(self, request, scope):
        if request.can_read_body and request.content_type not in ("application/json", "multipart/form-data"):
            raise No(9499, "Bad Request")
        if scope is not None and request.headers.get("Authorization", "").removeprefix("Bearer ") not in self.tokens:
            raise No(99991663, "Invalid access token for authorization.")
        if scope and scope not in self.scopes:
            raise No(99991672, f"Access denied. One of the following scopes is required: [{scope}]")

    def _do_token(self, request, body):
        if (body["app_id"], body["app_secret"]) != (APP_ID, APP_SECRET):
            raise No(10014, "app secret invalid", 200)
        self.tokens.add(token := f"t-{next(self._ids)}")
        return {"tenant_access_token": token, "expire": 7200}

    def _do_endpoint(self, request, body):
        if (body["AppID"], body["AppSecret"]) != (APP_ID, APP_SECRET):
            raise No(1000040345, "app_id or app_secret is invalid", 200)
        self._tickets.add(ticket := f"ticket{next(self._ids)}")
        timing = {"ReconnectCount": -1, "ReconnectInterval": 120, "ReconnectNonce": 30, "PingInterval": 90}
        return {"URL": f"ws{self.url[4:]}/ws?device_id=1&service_id=7&ticket={ticket}", "ClientConfig": timing}

    def _do_bot(self, request, body):
        return {"bot": {"activate_status": 2, "app_name": "需求助手", "open_id": BOT}}

    def _do_tenant(self, request, body):
        return {"tenant": {"name": "小店科技", "tenant_key": TENANT}}

    def _do_scopes(self, request, body):
        status = dict.fromkeys([HEAR_ALL], 2) | dict.fromkeys(self.scopes, 1)
        return {
            "scopes": [{"scope_name": name, "grant_status": status[name], "scope_type": "tenant"} for name in status]
        }

    def _do_chats(self, request, body):
        joined = {id: chat for id, chat in self.chats.items() if chat["has_bot"] and chat["mode"] != "p2p"}
        return self._page(request, [{"chat_id": id, "name": chat["name"]} for id, chat in joined.items()])

    def _do_chat(self, request, body):
        chat = self._chat(request.match_info["id"])
        external = any(self.users[id]["tenant_key"] != TENANT for id in chat["members"])
        kind = {} if chat["mode"] == "p2p" else {"chat_type": "private" if chat["private"] else "public"}
        return {"name": chat["name"], "chat_mode": chat["mode"], "external": external} | kind

    def _do_members(self, request, body):
        return self._page(request, [self.users[id] for id in self._chat(request.match_info["id"])["members"]])

    def _do_send(self, request, body):
        to = body["receive_id"]
        if request.query["receive_id_type"] == "chat_id":
            return self._post(to, body)
        if to not in self.users:
            raise No(99992351, "not a valid open_id")
        return self._post(self.direct(to), body)

    def _do_reply(self, request, body):
        message = self._message(request)
        return self._post(message.chat, body, message.root or message)

    def _do_patch(self, request, body):
        message = self._message(request)
        if message.sender != BOT or not message.content["config"]["update_multi"]:
            raise No(230001, "not a shared card of this app")
        if self._now() - message.created > 14 * 24 * 3600_000:
            raise No(230031, "Message can only be modified within 14 days after sending.")
        message.content, message.updated = self._card(body), self._now()
        return {}

    def _do_message(self, request, body):
        message = self._message(request, reading=True)
        inside = [self._as_item(self.messages[id]) for id in message.content.get("forwards", ())]
        return {"items": [self._as_item(message), *(each | {"upper_message_id": message.id} for each in inside)]}

    def _do_history(self, request, body):
        id, everything = request.query["container_id"], self.messages.values()
        if request.query["container_id_type"] == "thread":
            if "start_time" in request.query or not (found := [each for each in everything if each.thread == id]):
                raise No(230001, "invalid request parameter")
            self._chat(found[0].chat, reading=True)
        else:
            is_topics = self._chat(id, reading=True)["mode"] == "topic"
            start = int(request.query.get("start_time", 0)) * 1000
            found = [each for each in everything if each.chat == id and each.created >= start]
            found = [each for each in found if is_topics or not (each.root and each.thread)]
        as_sent = request.query.get("card_msg_content_type") == "user_card_content"
        return self._page(request, [self._as_item(each, as_sent) for each in found])

    def _do_react(self, request, body):
        self.react(self._message(request), BOT, body["reaction_type"]["emoji_type"])
        return {"reaction_id": "r1"}

    def _do_reactions(self, request, body):
        found = [
            {
                "operator": {"operator_id": user, "operator_type": "app" if user == BOT else "user"},
                "reaction_type": {"emoji_type": emoji},
                "action_time": str(at),
            }
            for user, emoji, at in self._message(request).reactions
        ]
        return self._page(request, found)

    def _do_image(self, request, body):
        if body["image_type"] != "message":
            raise No(234001, "Invalid request param.")
        return {"image_key": self.upload(body["image"].file.read(), "img")}

    def _do_resource(self, request, body):
        key = request.match_info["key"]
        if key not in self.files or key not in json.dumps(self._message(request).content):
            raise No(234003, "File not in message.")
        if not key.startswith(request.query["type"]):
            raise No(234001, "Invalid request param.")
        return self.files[key]

    # The long connection

    async def _socket(self, request):
        if request.query.get("ticket") not in self._tickets:
            return web.Response(status=403)
        self._tickets.remove(request.query["ticket"])
        await (socket := web.WebSocketResponse()).prepare(request)
        self.sockets.append(entry := (socket, request))
        self.connections += 1
        async for received in socket:
            if received.type is WSMsgType.BINARY:
                self._take(Frame.FromString(received.data))
        if entry in self.sockets:
            self.sockets.remove(entry)
        return socket

    def _take(self, frame):
        headers = {header.key: header.value for header in frame.headers}
        if headers["type"] == "ping":
            self.pings += frame.service == 7
            return
        delivery, answer = self.deliveries[int(headers["message_id"])], json.loads(frame.payload)
        delivery.acknowledged = answer["code"] == 200
        delivery.answer = json.loads(base64.b64decode(answer["data"])) if "data" in answer else None

    async def _send_frames(self):
        while delivery := await self._outbox.get():
            data, id = json.dumps(delivery.payload).encode(), self.deliveries.index(delivery)
            pieces = [data[start : start + _FRAME_BYTES] for start in range(0, len(data), _FRAME_BYTES)]
            for number, piece in enumerate(pieces):
                frame = Frame(SeqID=id, LogID=id, service=7, method=1, payload=piece)
                headers = {"type": "event", "message_id": id, "trace_id": id, "sum": len(pieces), "seq": number}
                for key, value in headers.items():
                    frame.headers.add(key=key, value=str(value))
                try:
                    await self.sockets[-1][0].send_bytes(frame.SerializeToString())
                except (ConnectionError, IndexError):
                    break


_MESSAGES = "/open-apis/im/v1/messages"
_ROUTES = [
    ("POST", "/open-apis/auth/v3/tenant_access_token/internal", "token", None),
    ("POST", "/callback/ws/endpoint", "endpoint", None),
    ("GET", "/open-apis/bot/v3/info", "bot", ""),
    ("GET", "/open-apis/application/v6/scopes", "scopes", ""),
    ("GET", "/open-apis/tenant/v2/tenant/query", "tenant", "tenant:tenant:readonly"),
    ("GET", "/open-apis/im/v1/chats", "chats", CHATS),
    ("GET", "/open-apis/im/v1/chats/{id}", "chat", CHATS),
    ("GET", "/open-apis/im/v1/chats/{id}/members", "members", MEMBERS),
    ("POST", "/open-apis/im/v1/images", "image", UPLOAD),
    ("POST", _MESSAGES, "send", SEND),
    ("GET", _MESSAGES, "history", READ),
    ("GET", _MESSAGES + "/{id}", "message", READ),
    ("PATCH", _MESSAGES + "/{id}", "patch", SEND),
    ("POST", _MESSAGES + "/{id}/reply", "reply", SEND),
    ("POST", _MESSAGES + "/{id}/reactions", "react", REACT),
    ("GET", _MESSAGES + "/{id}/reactions", "reactions", REACTIONS),
    ("GET", _MESSAGES + "/{id}/resources/{key}", "resource", READ),
]
"""Method, path, name, and the scope that it needs; None where it needs no token either."""
