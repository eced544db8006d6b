"""GitHub: issues as cards, and following draft pull requests."""

from bot.ports.plugin import Manifest

MANIFEST = Manifest(
    name="github",
    factory="adapters.github.adapter:GitHub",
    section="github",
    settings="adapters.github.settings:GitHubSettings",
    secrets=("GITHUB_TOKEN",),
    optional_secrets=("GITHUB_WEBHOOK_SECRET",),
    place_key="github_repo",
    wizard="adapters.github.adapter:GUIDE",
)
