"""GitLab: issues as cards, and following draft merge requests."""

from bot.ports.plugin import Manifest

MANIFEST = Manifest(
    name="gitlab",
    factory="adapters.gitlab.adapter:GitLab",
    section="gitlab",
    settings="adapters.gitlab.settings:GitLabSettings",
    secrets=("GITLAB_TOKEN",),
    optional_secrets=("GITLAB_WEBHOOK_SECRET",),
    place_key="gitlab_project",
    wizard="adapters.gitlab.adapter:GUIDE",
)
