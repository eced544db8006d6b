"""The console, /healthz, /metrics and webhooks."""

from bot.ports.plugin import Manifest

MANIFEST = Manifest(
    name="web",
    factory="adapters.web.adapter:Web",
    section="web",
    settings="adapters.web.settings:WebSettings",
    optional_secrets=("REQBOT_WEB_TOKEN",),
)
