"""What the app must be allowed to do, and must be sent."""

HEAR_ALL = "im:message.group_msg"
"""Without it the bot hears in a group only what mentions it, and cannot read a group's history."""

UPLOAD = "im:resource"
"""Without it, posts have no pictures."""

_WIDER = {
    "im:message:send_as_bot": ("im:message",),
    "im:message:readonly": ("im:message",),
    "im:message.p2p_msg:readonly": ("im:message.p2p_msg",),
    "im:message.group_at_msg:readonly": ("im:message.group_at_msg", HEAR_ALL),
    "im:message.reactions:read": ("im:message", "im:message:readonly"),
    "im:message.reactions:write_only": ("im:message",),
    "im:chat:read": ("im:chat", "im:chat:readonly"),
    "im:chat.members:read": ("im:chat", "im:chat:readonly"),
    "tenant:tenant:readonly": (),
    UPLOAD: (f"{UPLOAD}:upload",),
    HEAR_ALL: (f"{HEAR_ALL}:readonly",),
}
SCOPES = tuple(_WIDER)

RECEIVED, EDITED, RECALLED = "im.message.receive_v1", "im.message.updated_v1", "im.message.recalled_v1"
REACTED, UNREACTED = "im.message.reaction.created_v1", "im.message.reaction.deleted_v1"
CLICKED = "card.action.trigger"


def missing(granted: frozenset[str]) -> list[str]:
    return [scope for scope, wider in _WIDER.items() if granted.isdisjoint((scope, *wider))]
