"""Cards of the terminal and the console."""

from bot.ports.plugin import Manifest

MANIFEST = Manifest(name="terminal", factory="adapters.terminal.cards:create", always=True)
