"""The process that talks ACP to one agent for one turn. It runs under the launcher, and outside the agent's sandbox.

It offers the agent no files and no terminal, since whatever it did for the agent would escape the sandbox.
"""

import asyncio
import json
import logging
import os
import re
import signal
import sys
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import acp
import msgspec
from acp import schema
from acp.client.connection import ClientSideConnection
from acp.connection import StreamDirection, StreamEvent

from adapters.acp.messages import ALLOW_ALL, POLL_SECONDS, UNATTENDED_MODES, Answer, Permissions, Task
from bot.model.agents import AgentRequest
from bot.support.turns import read_tail
from bot.text.errors import error_kind

_START_SECONDS = 120
_EXIT_SECONDS = 2
_LOG_SECONDS = 1
_LOG_BYTES = 64 * 1024
_LAST_WORDS_CHARACTERS = 4000
_FILE_TOOLS = ("read", "edit")


def emit(kind: str, /, **fields: object) -> None:
    print(json.dumps({"type": kind, **fields}, ensure_ascii=False), flush=True)


class TurnFailed(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Session:
    agent: ClientSideConnection
    id: str
    is_resumed: bool
    offer: schema.NewSessionResponse | schema.LoadSessionResponse | schema.ResumeSessionResponse

    async def configure(self, mode: str, model: str) -> None:
        modes = self.choices("mode")
        if mode in ("", ALLOW_ALL):
            mode = next((each for each in UNATTENDED_MODES if each in modes), "")
        # An agent need not list its modes again when it resumes.
        if mode and mode not in modes and (modes or not self.is_resumed):
            raise TurnFailed(f"the agent has no mode {mode}; it offers {', '.join([*modes, ALLOW_ALL])}")
        if mode and not await self._set("mode", mode):
            await self.agent.set_session_mode(self.id, mode)
        if model and not await self._set("model", model) and not self.is_resumed:
            raise TurnFailed("the agent lets no model be chosen over ACP; name the model in its `command` instead")

    def choices(self, category: str) -> dict[str, str]:
        """The values of `mode` or `model`, by the name that people write in the settings. The current one is first."""
        if not (option := self._option(category)):
            modes = self.offer.modes.available_modes if self.offer.modes and category == "mode" else []
            return {mode.id: mode.id for mode in modes}
        groups = [
            each.options if isinstance(each, schema.SessionConfigSelectGroup) else [each] for each in option.options
        ]
        choices = sorted(
            (each for group in groups for each in group), key=lambda each: each.value != option.current_value
        )
        # Qwen Code's values read like `$runtime|openai|coder(openai)`.
        return {
            each.value if re.fullmatch(r"[\w./:@\[\]-]+", each.value) else each.name: each.value for each in choices
        }

    async def _set(self, category: str, name: str) -> bool:
        """Returns whether the agent has such an option."""
        if option := self._option(category):
            await self.agent.set_config_option(option.id, self.id, self.choices(category).get(name, name))
        return option is not None

    def _option(self, category: str) -> schema.SessionConfigOptionSelect | None:
        options = [
            each for each in self.offer.config_options or [] if isinstance(each, schema.SessionConfigOptionSelect)
        ]
        return next((each for each in options if category in (each.category, each.id)), None)


async def open_session(agent: ClientSideConnection, task: Task) -> Session:
    """Resumes the task's chat, or begins a new one where that fails."""
    hello = await agent.initialize(acp.PROTOCOL_VERSION, schema.ClientCapabilities())
    can = hello.agent_capabilities or schema.AgentCapabilities()
    sessions = can.session_capabilities or schema.SessionCapabilities()
    place: dict[str, Any] = {"cwd": str(Path.cwd()), "mcp_servers": []}
    if sessions.additional_directories:
        place["additional_directories"] = task.folders
    if task.chat and (sessions.resume or can.load_session):
        resume = agent.resume_session if sessions.resume else agent.load_session
        with suppress(acp.RequestError):
            offer = await resume(session_id=task.chat, **place)
            return Session(agent, task.chat, True, offer or schema.LoadSessionResponse())
    created = await agent.new_session(**place)
    return Session(agent, created.session_id, False, created)


class Client:
    def __init__(self, task: Task, process: asyncio.subprocess.Process) -> None:
        self._task, self._chat = task, ""
        self._agent = acp.connect_to_agent(
            cast(acp.Client, self), process.stdin, process.stdout, observers=[self._read]
        )
        self._asking = asyncio.Lock()
        self._prompting = False
        """Before the prompt is sent, updates only replay the chat's earlier turns."""
        self._last_words = ""
        self._updates = 0
        self._follow_up = ""
        self._tool_calls: dict[str, dict[str, Any]] = {}

    async def run(self) -> None:
        task = self._task
        try:
            async with asyncio.timeout(_START_SECONDS):
                session = await open_session(self._agent, task)
                emit(
                    "acp.session",
                    id=session.id,
                    models=list(session.choices("model")),
                    modes=list(session.choices("mode")),
                )
                await session.configure(task.mode, task.model)
        except TimeoutError:
            raise TurnFailed(f"the agent did not open an ACP session within {_START_SECONDS} s") from None
        self._chat = session.id
        if task.prompt:
            await self._prompt(task.follow_up if session.is_resumed else task.prompt)

    async def session_update(self, **_: Any) -> None:
        """Unused: `_read` takes the raw updates, in order and with the fields that the library's models drop."""

    async def request_permission(
        self, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        # A request need only name its tool call, which earlier updates have described.
        call = self._tool_calls.get(tool_call.tool_call_id, {}) | tool_call.model_dump(by_alias=True, exclude_none=True)
        answer = Answer(True) if self._task.mode == ALLOW_ALL or self._is_own_file(call) else await self._ask(call)
        # Nobody has agreed to "always", so that is chosen only where there is no "once".
        allowing = sorted(
            (each for each in options if each.kind.startswith("allow")), key=lambda each: each.kind != "allow_once"
        )
        if answer.allow and allowing:
            chosen = schema.AllowedOutcome(outcome="selected", option_id=allowing[0].option_id)
            return schema.RequestPermissionResponse(outcome=chosen)
        if answer.follow_up:
            self._follow_up = answer.follow_up
            await self._agent.cancel(self._chat)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    async def _prompt(self, text: str) -> None:
        self._prompting = True
        watching = asyncio.create_task(self._lasting_error())
        while text:
            block = schema.TextContentBlock(type="text", text=text)
            answer = asyncio.create_task(self._agent.prompt(self._chat, [block]))
            await asyncio.wait([answer, watching], return_when=asyncio.FIRST_COMPLETED)
            if watching.done():
                raise TurnFailed(watching.result())
            # After an interruption the answer is of no interest, and some agents make it an error.
            text, self._follow_up = self._follow_up, ""
        if answer.result().stop_reason == "refusal":
            raise TurnFailed("the model refused to go on")
        emit("acp.done", last_words=self._last_words)

    async def _ask(self, call: dict[str, Any]) -> Answer:
        permissions = Permissions(Path(self._task.turn_folder))
        # Half an emoji, which JavaScript can produce, could not be stored.
        title, detail = (
            text.encode(errors="replace").decode() for text in (str(call.get("title", "?")), _detail(call))
        )
        request = AgentRequest(uuid.uuid4().hex, "permission", title, detail)
        async with self._asking:
            if self._follow_up:
                return Answer(False)  # It queued behind a request whose refusal has interrupted the agent.
            permissions.ask(request)
            while not (answer := permissions.answer_to(request)):
                await asyncio.sleep(POLL_SECONDS)
        return answer

    def _is_own_file(self, call: dict[str, Any]) -> bool:
        paths = {os.path.normpath(each["path"]) for each in call.get("locations") or []}
        return call.get("kind") in _FILE_TOOLS and bool(paths) and paths <= set(self._task.own_files)

    async def _lasting_error(self) -> str:
        """Waits until the agent has logged two errors that retrying cannot cure, and has done nothing in between."""
        updates, earlier = -1, set[str]()
        while True:
            errors = self._logged_errors()
            if updates != self._updates:
                updates, earlier = self._updates, set(errors)
            new = [text for line, text in errors.items() if line not in earlier]
            if len(new) > 1 and error_kind(new[-1]) in ("quota", "login"):
                return new[-1]
            await asyncio.sleep(_LOG_SECONDS)

    def _logged_errors(self) -> dict[str, str]:
        """Each error's text, by its whole line."""
        if not self._task.error_log:
            return {}
        name, pattern = self._task.error_log
        log = read_tail(Path(name.replace("{chat}", self._chat)), _LOG_BYTES).decode(errors="replace")
        return {line[0]: line[1] for line in re.finditer(pattern, log)}

    def _read(self, event: StreamEvent) -> None:
        if event.direction != StreamDirection.INCOMING or not self._prompting:
            return
        match event.message:
            case {"method": "session/update", "params": {"update": dict(update)}}:
                self._updates += 1
                self._read_update(update)
            case {"result": {"stopReason": _, "usage": dict(usage)}}:
                emit("acp.prompt_usage", usage=usage)
            case {"result": {"_meta": {"quota": {"token_count": {"input_tokens": read, "output_tokens": written}}}}}:
                emit("acp.prompt_usage", usage={"inputTokens": read, "outputTokens": written})  # Gemini CLI's way

    def _read_update(self, update: dict[str, Any]) -> None:
        match update:
            case {"sessionUpdate": "token_usage", "usage": dict(usage)} | {"_meta": {"usage": dict(usage)}}:
                emit("acp.call_usage", usage=usage)
        match update:
            case {"sessionUpdate": "usage_update"}:
                emit("acp.totals", usage=update.get("cumulativeUsage"), cost=update.get("cost"))
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                self._last_words = (self._last_words + text)[-_LAST_WORDS_CHARACTERS:]
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": str(id)}:
                call = self._tool_calls.pop(id, {}) | update
                if call.get("status") in ("completed", "failed"):
                    emit("acp.tool", words=self._last_words, title=call.get("title"), status=call["status"])
                    self._last_words = ""
                else:
                    self._tool_calls[id] = call


def _detail(call: dict[str, Any]) -> str:
    """What exactly would be allowed. The title is only the agent's word for it."""
    match given := call.get("rawInput") or call.get("content") or call.get("locations"):
        case {"command": str(text)}:
            return text
    return json.dumps(given, ensure_ascii=False) if given else ""


def _error_text(error: acp.RequestError) -> str:
    """Agents put the model's own error in the message, or in `data` under a message that says nothing."""
    data = error.data if isinstance(error.data, dict) else {"details": error.data}
    parts = [
        re.sub(r"^Internal error:? ?", "", str(error)),
        *(data.get(key) for key in ("details", "message", "error")),
    ]
    return ": ".join(dict.fromkeys(str(part) for part in parts if part)) or str(error)


async def main() -> int:
    task = msgspec.json.decode(sys.stdin.buffer.read(), type=Task)
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*task.command, stdin=pipe, stdout=pipe)
    client, hung_up = Client(task, process), False
    try:
        await client.run()
    except acp.RequestError as error:
        emit("reqbot.error", message=_error_text(error), code=error.code)
    except (TurnFailed, ValueError) as error:
        emit("reqbot.error", message=str(error))
    except ConnectionError:
        hung_up = True
    # The agent gets a moment to save its chat. The launcher ends whatever is left.
    assert process.stdin
    process.stdin.close()
    with suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), _EXIT_SECONDS)
    status = process.returncode or 1
    return (128 - status if status < 0 else status) if hung_up else 0


if __name__ == "__main__":
    # The library logs each extension that it does not know, and a crash is explained by the end of the output.
    logging.disable()
    # A stop reaches the agent too. Leaving before it does would make the sandbox kill it, and git would leave locks.
    signal.signal(signal.SIGTERM, lambda *_: None)
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    # Without the event loop's own clean-up, which would wait for an agent that does not exit.
    os._exit(asyncio.new_event_loop().run_until_complete(main()))
