"""The `command` runtime: one program a turn, either a preset for a coding CLI or the user's own."""

from bot.ports.plugin import Manifest

MANIFEST = Manifest(
    name="command",
    factory="adapters.command.adapter:adapter",
    section="presets",
    settings="adapters.command.presets:Presets",
    always=True,
    optional_secrets=("REDIS_PASSWORD",),
    runtime=True,
)
