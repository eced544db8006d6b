"""Feishu's, DingTalk's and WeCom's group robots and a plain webhook, on one loopback server."""

import base64
import hashlib
import hmac
import json
import re
import time
from collections import defaultdict, deque
from dataclasses import dataclass

from aiohttp import web

TOKEN = "robot-token-0451"
RATES = {"feishu_robot": {1: 5, 60: 100}, "dingtalk": {60: 20}, "wecom": {60: 20}}
TOO_FAST = {"feishu_robot": 11232, "dingtalk": 410100, "wecom": 45009}


@dataclass
class Received:
    text: str
    pinged: list
    at: float
    body: dict
    headers: dict


class Refusal(Exception):
    """A vendor's code and words, which it sends under HTTP 200."""


class FakeRobots:
    def __init__(self, key="", now=time.time):
        self.key, self.now = key, now
        self.received = defaultdict(list)
        self.refused = []
        self.forbidden = {}  # DingTalk's code for a text that holds each of these
        self._faults = defaultdict(deque)

    async def __aenter__(self):
        app = web.Application()
        app.router.add_post("/{kind}", self._handle)
        self._runner = web.AppRunner(app)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self._port = self._runner.addresses[0][1]
        return self

    async def __aexit__(self, *error):
        await self._runner.cleanup()

    def url(self, kind):
        return f"http://127.0.0.1:{self._port}/{kind}?key={TOKEN}"

    def texts(self, kind):
        return [each.text for each in self.received[kind]]

    def fail(self, kind, *faults):
        """For the next calls: an HTTP status, `too_fast`, `busy`, `portal`, `accept_drop`, or None for no fault."""
        self._faults[kind].extend(faults)

    async def _handle(self, request):
        kind, raw = request.match_info["kind"], await request.read()
        fault = self._faults[kind].popleft() if self._faults[kind] else None
        if isinstance(fault, int):
            return web.Response(status=fault, headers={"Retry-After": "7", "Location": self.url("webhook")})
        if fault == "portal":
            return web.Response(text="<html>Please sign in to the network</html>")
        code, words = 0, "ok"
        try:
            if fault in ("too_fast", "busy"):
                raise Refusal(TOO_FAST[kind] if fault == "too_fast" else -1, fault)
            self._take(kind, request, raw)
        except Refusal as refusal:
            code, words = refusal.args
            self.refused.append((kind, code))
        if fault == "accept_drop":
            request.transport.close()
        if kind == "webhook":
            return web.Response(status=code or 204)
        keys = ("code", "msg") if kind == "feishu_robot" else ("errcode", "errmsg")
        return web.json_response(dict(zip(keys, (code, words), strict=True)))

    def _take(self, kind, request, raw):
        if request.query.get("key") != TOKEN or request.content_type != "application/json":
            raise Refusal(404 if kind == "webhook" else 93000, "invalid webhook url")
        for seconds, most in RATES.get(kind, {}).items():
            if sum(each.at > self.now() - seconds for each in self.received[kind]) >= most:
                raise Refusal(TOO_FAST[kind], "too fast")
        body = json.loads(raw)
        text, pinged = getattr(self, f"_{kind}")(request, raw, body)
        self.received[kind].append(Received(text, pinged, self.now(), body, dict(request.headers)))

    def _feishu_robot(self, request, raw, body):
        stamp = body.get("timestamp", "0")
        signed = hmac.new(f"{stamp}\n{self.key}".encode(), digestmod=hashlib.sha256).digest()
        if self.key and (base64.b64decode(body.get("sign", "")) != signed or abs(int(stamp) - self.now()) > 3600):
            raise Refusal(19021, "sign match fail")
        if len(raw) > 20_000 or body["msg_type"] != "text":
            raise Refusal(9499, "Bad Request")
        text = body["content"]["text"]
        return text, re.findall(r'<at user_id="([^"]*)"', text) + re.findall(r"@_all", text)

    def _dingtalk(self, request, raw, body):
        stamp, sign = request.query.get("timestamp", "0"), request.query.get("sign", "")
        signed = hmac.new(self.key.encode(), f"{stamp}\n{self.key}".encode(), hashlib.sha256).digest()
        if self.key and (base64.b64decode(sign) != signed or abs(int(stamp) / 1000 - self.now()) > 3600):
            raise Refusal(310000, "sign not match")
        if len(raw) > 20_000:
            raise Refusal(460101, "message too long")
        for words, code in self.forbidden.items():
            if words in body["text"]["content"]:
                raise Refusal(code, "unsuitable content")
        at = body.get("at", {})
        return body["text"]["content"], at.get("atMobiles", []) + at.get("atUserIds", [])

    def _wecom(self, request, raw, body):
        text = body["text"]
        if not 0 < len(text["content"].encode()) <= 2048:
            raise Refusal(40058, "content exceeds its length")
        inline = re.findall(r"<@([^>]*)>", text["content"]) + re.findall(r"@all", text["content"])
        return text["content"], text.get("mentioned_mobile_list", []) + text.get("mentioned_list", []) + inline

    def _webhook(self, request, raw, body):
        signed = "sha256=" + hmac.new(self.key.encode(), raw, hashlib.sha256).hexdigest()
        if self.key and request.headers.get("X-Reqbot-Signature") != signed:
            raise Refusal(401, "")
        return body["text"], []
