"""Slack's part of `doctor`."""

from adapters.slack.api import HISTORY, REPLIES, Api, Identity, SlackError
from adapters.slack.configure import scopes
from adapters.slack.events import person_of
from adapters.slack.settings import SERVICE
from bot.model.settings import Settings
from bot.ports.errors import RateLimited
from bot.ports.plugin import Finding

_FAILURES = (SlackError, RateLimited, ConnectionError)


async def examine(api: Api, settings: Settings) -> list[Finding]:
    try:
        me = await api.sign_in()
    except _FAILURES:
        # The probe has told why.
        return [Finding("slack", True, "scopes, channels and people were not checked", warning=True)]
    findings = [_scopes(me)]
    findings += [await _channel(api, channel) for channel in settings.places(SERVICE)]
    if not settings.card_places(SERVICE):
        cure = 'add slack_channels = ["C…"] to a repository'
        findings.append(Finding("slack channels", True, "no repository takes cards from Slack", cure, warning=True))
    accounts = {name: accounts[SERVICE] for name, accounts in settings.people.items() if SERVICE in accounts}
    return findings + [await _person(api, me, name, account) for name, account in accounts.items()]


def _scopes(me: Identity) -> Finding:
    if me.scopes is None:
        return Finding("slack scopes", True, "Slack did not say which scopes the app has", warning=True)
    if missing := [scope for scope in scopes() if scope not in me.scopes]:
        cure = "add them under OAuth & Permissions in the app's settings, and install the app again"
        if missing == ["files:write"]:
            return Finding("slack scopes", True, "without files:write, posts have no pictures", cure, warning=True)
        return Finding("slack scopes", False, f"the app lacks {', '.join(missing)}", cure)
    return Finding("slack scopes", True, f"the app has all that it uses in {me.workspace}")


async def _channel(api: Api, channel: str) -> Finding:
    subject = f"slack channel {channel}"
    if not (channel.isalnum() and channel.isupper()):
        return Finding(subject, False, "this is a name, not an id", "use the id (C…) shown in the channel's details")
    try:
        found = (await api.get("conversations.info", channel=channel))["channel"]
        name = f"#{found['name']}"
        if found.get("is_archived"):
            return Finding(subject, False, f"{name} is archived", "unarchive it, or take it out of the settings")
        if not found.get("is_member"):
            return Finding(subject, False, f"the bot is not in {name}", f"type /invite @reqbot in {name}")
        if not (latest := (await api.get(HISTORY, channel=channel, limit=1))["messages"]):
            return Finding(subject, True, f"the bot is in {name}, which has no thread to try reading yet")
        await api.get(REPLIES, channel=channel, ts=latest[0]["ts"], limit=1)
    except _FAILURES as error:
        return _failed(subject, error)
    return Finding(subject, True, f"the bot is in {name}, and can read its threads")


async def _person(api: Api, me: Identity, name: str, account: str) -> Finding:
    subject, cure = f"slack account of {name}", f"put their member id (U…, from their profile) in people.{name}.slack"
    try:
        person = person_of((await api.get("users.info", user=account))["user"], me.team)
    except _FAILURES as error:
        is_unknown = isinstance(error, SlackError) and error.code == "user_not_found"
        return Finding(subject, False, f"Slack knows no {account}", cure) if is_unknown else _failed(subject, error)
    if person.standing != "colleague":
        return Finding(subject, False, f"@{person.name} is not a full, active member of {me.workspace}", cure)
    return Finding(subject, True, f"@{person.name}")


def _failed(subject: str, error: Exception) -> Finding:
    if isinstance(error, SlackError) and error.cure:
        return Finding(subject, False, f"Slack answered {error.code}", error.cure)
    return Finding(subject, False, str(error), "run doctor again in a minute")
