"""Send-only destinations for notices: group robots, a JSON webhook and a command."""

from bot.ports.plugin import Manifest

MANIFEST = Manifest("notifiers", factory="adapters.notifiers.adapter:Notifiers", always=True)
