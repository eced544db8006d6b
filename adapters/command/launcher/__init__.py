"""The process that stays with one turn's program, so that the turn outlives the bot.

It runs without site-packages as the top-level package `launcher`, and a turn may wait for its imports: they are
relative or from the cheap end of the standard library. These are the files that it keeps in the turn's folder.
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

MARK = "REQBOT_TURN"
"""The variable, set to the turn's folder, by which its processes are known wherever they went."""
