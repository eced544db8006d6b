"""The Slack app that a team makes for the bot."""

import json
from importlib.resources import files
from urllib.parse import urlencode

from ruamel.yaml import YAML

from adapters.slack.api import Json


def manifest() -> Json:
    return dict(YAML(typ="safe").load(files("adapters.slack").joinpath("manifest.yaml").read_text("utf-8")))


def scopes() -> list[str]:
    return list(manifest()["oauth_config"]["scopes"]["bot"])


def create_app_link() -> str:
    """Opens Slack's form for a new app, filled in."""
    query = urlencode({"new_app": 1, "manifest_json": json.dumps(manifest(), separators=(",", ":"))})
    return f"https://api.slack.com/apps?{query}"
