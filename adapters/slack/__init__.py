"""Slack, in Socket Mode."""

from bot.ports.plugin import Manifest

MANIFEST = Manifest(
    name="slack",
    factory="adapters.slack.adapter:SlackAdapter",
    section="slack",
    settings="adapters.slack.settings:SlackSettings",
    secrets=("SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"),
    place_key="slack_channels",
    alert_key="slack_channel",
    wizard="adapters.slack.configure:GUIDE",
)
