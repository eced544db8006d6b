"""Cards in any tracker that has a command line."""

from bot.ports.plugin import Manifest

MANIFEST = Manifest(
    name="tracker",
    factory="adapters.tracker.adapter:Trackers",
    section="trackers",
    settings="adapters.tracker.settings:TrackerList",
)
