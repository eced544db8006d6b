"""Opens draft merge requests with each repository's command templates."""

from bot.ports.plugin import Manifest

MANIFEST = Manifest(
    name="mr_command",
    factory="adapters.mr_command.adapter:MergeRequestCommands",
    always=True,
    optional_secrets=("GITLAB_TOKEN", "GITHUB_TOKEN"),
)
