"""The process that stays with one turn's program, so that the turn outlives the bot.

A turn may have to wait for it to start, so it imports only its own modules and fast ones of the standard library.
These are the files that it keeps in the turn's folder; `bot.support.turns` reads them.
"""

PID = "pid"
"""The launcher's process id and start time. Whoever creates this file runs the turn."""
ALIVE = "alive"
"""A named pipe that is open for writing as long as the launcher lives. Unlike a process id, it is never reused."""
PROMPT = "prompt"
OUTPUT = "output"
"""The tail of both streams."""
EVENTS = "events"
"""The JSON lines that say how a preset's turn went."""
CANCELLED = "cancelled"
STATUS = "status"
"""The exit status, negative for a signal. It is written last, when the turn's processes are gone."""

TURN_VARIABLE = "REQBOT_TURN"
"""Set to the turn's folder. Children inherit it, so it identifies the turn's processes even after they detach."""


def marker_of(folder: object) -> str:
    return f"{TURN_VARIABLE}={folder}"
