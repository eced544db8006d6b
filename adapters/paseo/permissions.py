"""An agent's permission requests and questions, and people's answers to them."""

import json
from typing import Any

from adapters.paseo.protocol import Permission
from bot.model.agents import AgentRequest


def as_request(permission: Permission) -> AgentRequest:
    title = permission.title or permission.name
    if permission.kind == "question":
        detail = "\n".join(line for question in _questions(permission) for line in _lines(question) if line != title)
        return AgentRequest(permission.id, "question", title, detail or permission.description or "")
    parts = dict.fromkeys([permission.description, _action(permission)])
    return AgentRequest(permission.id, "permission", title, "\n".join(filter(None, parts)))


def response(permission: Permission, allow: bool, text: str) -> dict[str, Any]:
    if not allow:
        return {"behavior": "deny"} | ({"message": text} if text else {})
    if permission.kind != "question":
        return {"behavior": "allow"}
    # A person answers all the questions in one reply, so each gets the whole of it.
    answers = {question.get("header") or question.get("question"): text for question in _questions(permission)}
    return {"behavior": "allow", "updatedInput": {"answers": answers}}


def _questions(permission: Permission) -> list[dict[str, Any]]:
    return list((permission.input or {}).get("questions") or [])


def _lines(question: dict[str, Any]) -> list[str]:
    options = [filter(None, (each.get("label"), each.get("description"))) for each in question.get("options") or []]
    return [question.get("question", ""), *(f"- {': '.join(option)}" for option in options)]


def _action(permission: Permission) -> str:
    """What exactly would be allowed. The title is only the agent's word for it."""
    match facts := permission.detail or permission.input:
        case {"command": str(text)} | {"plan": str(text)} | {"type": "plan", "text": str(text)}:
            return text
    return json.dumps(facts, ensure_ascii=False) if facts else ""
