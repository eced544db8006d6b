"""A model for the real coding CLIs to talk to, over Anthropic's API and over both of OpenAI's.

    async with FakeModel() as model:
        model.shell = "touch done"       # each prompt is answered with this command, and its output with "Finished."
        model.refusal = "credit"         # from now on; with `refuse_after_tool`, only once the command has run
        model.calls[-1].text             # all that the model was sent

Every answer reports the same usage, TOKENS in all.
"""

import base64
import json
import time
from dataclasses import dataclass
from itertools import count

from aiohttp import web
from aiohttp.test_utils import TestServer

UNCACHED, CACHED, WRITTEN = 700, 300, 40
TOKENS = UNCACHED + CACHED + WRITTEN
LAST_WORDS = "Finished."
QUOTA_SECONDS = 4 * 3600
_REFUSALS = {
    "login": (401, "authentication_error", "invalid_api_key", "Invalid API key"),
    "credit": (429, "insufficient_quota", "insufficient_quota", "You exceeded your current quota"),
    "quota": (429, "usage_limit_reached", "usage_limit_reached", "The usage limit has been reached"),
}


@dataclass
class Call:
    key: str
    text: str
    answered: bool = False


class Messages:
    path = "/v1/messages"

    def tools(self, body):
        return [tool["name"] for tool in body.get("tools", [])]

    def history(self, body):
        """Oldest first: `output` for a tool's output, `model` for the model's own turn."""
        for message in body["messages"]:
            if message["role"] == "assistant":
                yield "model"
            elif isinstance(message["content"], list):
                yield from ("output" for block in message["content"] if block["type"] == "tool_result")

    def refusal(self, name):
        if name == "credit":
            return 400, {"type": "invalid_request_error", "message": "Your credit balance is too low"}, {}
        if name == "quota":
            window = {"status": "rejected", "reset": str(int(time.time()) + QUOTA_SECONDS)}
            headers = {f"anthropic-ratelimit-unified-{key}": value for key, value in window.items()}
            headers |= {
                "anthropic-ratelimit-unified-representative-claim": "five_hour",
                "retry-after": str(QUOTA_SECONDS),
            }
            return 429, {"type": "rate_limit_error", "message": "This request would exceed your rate limit."}, headers
        status, kind, _, message = _REFUSALS[name]
        return status, {"type": kind, "message": message}, {}

    def answer(self, id, model, tool, arguments):
        usage = {"input_tokens": UNCACHED, "cache_read_input_tokens": CACHED, "output_tokens": 0}
        opening = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": model, "content": []}
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": LAST_WORDS}
        if tool:
            block = {"type": "tool_use", "id": f"toolu_{id}", "name": tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        ending = {"delta": {"stop_reason": "tool_use" if tool else "end_turn"}, "usage": {"output_tokens": WRITTEN}}
        return typed_events(
            message_start={"message": opening | {"usage": usage}},
            content_block_start={"index": 0, "content_block": block},
            content_block_delta={"index": 0, "delta": delta},
            content_block_stop={"index": 0},
            message_delta=ending,
            message_stop={},
        )


class Completions:
    path = "/v1/chat/completions"

    def tools(self, body):
        return [tool["function"]["name"] for tool in body.get("tools", [])]

    def history(self, body):
        return ({"assistant": "model", "tool": "output"}.get(message["role"]) for message in body["messages"])

    def refusal(self, name):
        status, kind, code, message = _REFUSALS[name]
        reset = {"resets_at": int(time.time()) + QUOTA_SECONDS} if name == "quota" else {}
        return status, {"type": kind, "code": code, "message": message} | reset, {}

    def answer(self, id, model, tool, arguments):
        function = {"name": tool, "arguments": json.dumps(arguments)}
        calls = [{"index": 0, "id": f"call_{id}", "type": "function", "function": function}]
        delta = {"role": "assistant"} | ({"tool_calls": calls} if tool else {"content": LAST_WORDS})
        usage = {"prompt_tokens": UNCACHED + CACHED, "completion_tokens": WRITTEN, "total_tokens": TOKENS}
        chunks = [
            {"choices": [{"index": 0, "delta": delta}]},
            {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if tool else "stop"}], "usage": usage},
        ]
        common = {"id": f"chat_{id}", "object": "chat.completion.chunk", "created": 1, "model": model}
        return "".join(f"data: {json.dumps(common | chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"


class Responses(Completions):
    """As far as codex uses it. Its one tool runs JavaScript, which calls the shell."""

    path = "/v1/responses"

    def tools(self, body):
        return ["exec"]

    def history(self, body):
        for item in body["input"]:
            if item.get("role") == "assistant":
                yield "model"
            elif item.get("type") == "custom_tool_call_output":
                yield "output"

    def answer(self, id, model, tool, arguments):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": LAST_WORDS}]}
        if tool:
            code = f"text((await tools.exec_command({{cmd: {json.dumps(arguments['command'])}}})).output)"
            item = {"type": "custom_tool_call", "call_id": f"call_{id}", "name": tool, "input": code}
        usage = {"input_tokens": UNCACHED + CACHED, "output_tokens": WRITTEN, "total_tokens": TOKENS}
        events = {
            "response.created": {"response": {"id": f"resp_{id}"}},
            "response.output_item.done": {"item": item | {"id": f"item_{id}"}},
            "response.completed": {"response": {"id": f"resp_{id}", "usage": usage}},
        }
        return typed_events(**events)


def typed_events(**events):
    return "".join(f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n" for kind, fields in events.items())


def chatgpt_login(refresh_token, seconds):
    """Codex reads the claims of these tokens without checking a signature."""
    claims = {"exp": int(time.time()) + seconds, "https://api.openai.com/auth": {"chatgpt_account_id": "test"}}
    token = "e30." + base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().strip("=") + ".unsigned"
    return {"id_token": token, "access_token": token, "refresh_token": refresh_token, "account_id": "test"}


class FakeModel:
    def __init__(self):
        self.shell, self.refusal, self.refuse_after_tool = "true", None, False
        self.next_tool = None
        """A tool's name and arguments, called once in place of the shell."""
        self.calls, self.refresh_tokens = [], []
        self._ids = count(1)
        app = web.Application(client_max_size=64 * 1024**2)
        for api in (Messages(), Completions(), Responses()):
            app.router.add_post(api.path, self._handler(api))
        app.router.add_post("/oauth/token", self._renew)
        self._server = TestServer(app)

    async def __aenter__(self):
        await self._server.start_server()
        self.url = f"http://127.0.0.1:{self._server.port}"
        return self

    async def __aexit__(self, *_):
        await self._server.close()

    @property
    def tokens(self):
        return TOKENS * sum(call.answered for call in self.calls)

    def _handler(self, api):
        async def handle(request):
            body = await request.json()
            key = request.headers.get("x-api-key") or request.headers.get("Authorization", "").rpartition(" ")[2]
            shells = [name for name in api.tools(body) if name in ("Bash", "bash", "exec", "run_shell_command")]
            call = Call(key, json.dumps(body, ensure_ascii=False))
            # Without a shell it is one of the CLI's own side questions.
            self.calls += [call] if shells else []
            ran = [each for each in api.history(body) if each][-1:] == ["output"]
            if self.refusal and (ran or not self.refuse_after_tool):
                status, error, headers = api.refusal(self.refusal)
                return web.json_response({"type": "error", "error": error}, status=status, headers=headers)
            tool = (None, None)
            if shells and not ran:
                tool, self.next_tool = self.next_tool or (shells[0], {"command": self.shell, "description": "Do"}), None
            call.answered = True
            return web.Response(
                text=api.answer(next(self._ids), body["model"], *tool), content_type="text/event-stream"
            )

        return handle

    async def _renew(self, request):
        self.refresh_tokens.append((await request.json())["refresh_token"])
        return web.json_response(chatgpt_login(f"renewal-{len(self.refresh_tokens)}", 86400))
