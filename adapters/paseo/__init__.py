"""Agents run by a Paseo daemon on this machine."""

from bot.ports.plugin import Manifest

MANIFEST = Manifest(
    name="paseo",
    factory="adapters.paseo.adapter:PaseoAdapter",
    section="paseo",
    settings="adapters.paseo.settings:PaseoSettings",
    always=True,
    optional_secrets=("PASEO_PASSWORD",),
    runtime=True,
)
