"""An ACP agent that does what its prompt says, for what the real ones cannot be made to do.

The prompt is a JSON list of steps. `{"update": …}` sends a session update; `{"ask": TOOL_CALL}` asks for permission;
`{"shell": …}` runs a command; `{"error": …}`, `{"result": …}` and `{"exit": N}` end the turn. The first argument is
the agent's capabilities, and a second may give the steps for any other prompt. Each message that it receives is added
to `heard` in its working folder.
"""

import json
import subprocess
import sys
from pathlib import Path

OPTIONS = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")]
MODES = {"currentModeId": "ask", "availableModes": [{"id": "ask", "name": "Ask"}]}


def command(**capabilities):
    return [sys.executable, "-IS", __file__, json.dumps(capabilities)]


def heard(folder):
    return [json.loads(line) for line in (folder / "heard").read_text().splitlines()]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


def receive():
    if not (line := sys.stdin.readline()):
        sys.exit()
    with Path("heard").open("a") as file:
        file.write(line)
    return json.loads(line)


def play(prompt):
    for step in json.loads(prompt if prompt.startswith("[") else "".join(sys.argv[2:]) or "[]"):
        match step:
            case {"update": update}:
                send(method="session/update", params={"sessionId": "chat-1", "update": update})
            case {"ask": call}:
                params = {"sessionId": "chat-1", "toolCall": {"toolCallId": "call-1"} | call, "options": OPTIONS}
                send(id="ask", method="session/request_permission", params=params)
                while receive().get("id") != "ask":
                    pass
            case {"shell": shell}:
                subprocess.run(shell, shell=True, stdout=sys.stderr)
            case {"exit": status}:
                sys.exit(status)
            case _:
                return step
    return {"result": {"stopReason": "end_turn"}}


def answer(request):
    match request["method"]:
        case "initialize":
            return {"result": {"protocolVersion": 1, "agentCapabilities": json.loads(sys.argv[1])}}
        case "session/new":
            return {"result": {"sessionId": "chat-1", "modes": MODES}}
        case "session/load":
            return play(json.dumps([{"update": call_usage(999)}, {"result": {"modes": MODES}}]))
        case "session/set_mode":
            return {"result": {}}
        case "session/prompt":
            return play(request["params"]["prompt"][0]["text"])
    return {"error": {"code": -32601, "message": "Method not found"}}


def call_usage(tokens):
    return {"sessionUpdate": "token_usage", "usage": {"totalTokens": tokens + 1, "outputTokens": 1}}


if __name__ == "__main__":
    while True:
        if "id" in (request := receive()):
            send(id=request["id"], **answer(request))
