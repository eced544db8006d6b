"""Every reqbot command imports this file, so it holds only the manifest."""

from bot.ports.plugin import Manifest

MANIFEST = Manifest(
    name="acme",
    factory="reqbot_acme.adapter:Acme",
    section="acme",
    settings="reqbot_acme.settings:AcmeSettings",
    secrets=("ACME_TOKEN",),
    place_key="acme_rooms",
    alert_key="acme_room",
)
