"""The `acp` runtime: any agent that speaks the Agent Client Protocol, started once a turn in the sandbox."""

from bot.ports.plugin import Manifest

MANIFEST = Manifest(
    name="acp",
    factory="adapters.acp.adapter:adapter",
    always=True,
    optional_secrets=("REDIS_PASSWORD",),
    runtime=True,
)
