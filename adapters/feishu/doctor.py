"""Feishu's part of `doctor`."""

from adapters.feishu.api import FAILURES, Api, FeishuError
from adapters.feishu.incoming import Account
from adapters.feishu.scopes import HEAR_ALL, UPLOAD
from adapters.feishu.settings import SERVICE
from bot.model.settings import Settings
from bot.ports.plugin import Finding


async def examine(api: Api, settings: Settings) -> list[Finding]:
    try:
        await api.sign_in()
    except FAILURES:
        # The probe has told why.
        return [Finding(SERVICE, True, "scopes, chats and people were not checked", warning=True)]
    findings = await _scopes(api)
    seen: dict[str, Account] = {}
    findings += [
        await _chat(api, chat, chat in settings.card_places(SERVICE), seen) for chat in settings.places(SERVICE)
    ]
    if not settings.card_places(SERVICE):
        cure = 'add feishu_chats = ["oc_…"] to a repository'
        findings.append(Finding("feishu chats", True, "no repository takes cards from Feishu", cure, warning=True))
    named = ((name, accounts[SERVICE]) for name, accounts in settings.people.items() if SERVICE in accounts)
    return findings + [await _person(api, name, id, seen.get(id)) for name, id in named]


async def _scopes(api: Api) -> list[Finding]:
    try:
        missing = await api.missing_scopes()
    except FAILURES as error:
        return [_failed("feishu scopes", error)]
    findings = []
    if needed := [scope for scope in missing if scope not in (HEAR_ALL, UPLOAD)]:
        findings.append(Finding("feishu scopes", False, f"the app lacks {', '.join(needed)}", _grant(api, needed)))
    if HEAR_ALL in missing:
        text = (
            f"without {HEAR_ALL} the bot hears only replies that mention it, and cannot catch up after a gap; "
            "each ask tells people to mention it"
        )
        findings.append(Finding("feishu replies", True, text, _grant(api, [HEAR_ALL]), warning=True))
    if UPLOAD in missing:
        text = f"without {UPLOAD}, posts have no pictures"
        findings.append(Finding("feishu pictures", True, text, _grant(api, [UPLOAD]), warning=True))
    return findings or [Finding("feishu scopes", True, "the app has all that it uses")]


def _grant(api: Api, scopes: list[str]) -> str:
    form = f"{api.domain}/app/{api.app_id}/auth?q={','.join(scopes)}&token_type=tenant"
    return f"ask for it at {form} and publish a new version"


async def _chat(api: Api, id: str, takes_cards: bool, seen: dict[str, Account]) -> Finding:
    subject = f"feishu chat {id}"
    if not (id.startswith("oc_") and id.isascii() and id.isidentifier()):
        return Finding(subject, False, "this is no chat's id", "use the id (oc_…) shown in the chat's settings")
    try:
        # Only a member may list the members.
        seen |= {account.id: account async for account in api.members(id)}
        chat = await api.chat(id)
        if await api.hears_all():
            await api.get("im/v1/messages", container_id_type="chat", container_id=id, page_size=1)
    except FAILURES as error:
        return _failed(subject, error)
    text = f"the bot is in {chat.get('name') or 'it'}"
    if takes_cards and chat.get("chat_type") == "private":
        text += ", which is private, so all colleagues there may open cards"
    elif takes_cards:
        text += ", which is public, so only those in [people] or let in with *allow may open cards"
    return Finding(subject, True, text)


async def _person(api: Api, name: str, id: str, account: Account | None) -> Finding:
    subject = f"feishu account of {name}"
    cure = f"put their open_id for this app (ou_…; `reqbot configure` finds it) in people.{name}.feishu"
    if not id.startswith("ou_"):
        return Finding(subject, False, f"{id} is no open_id", cure)
    if not account:
        return Finding(subject, True, f"{id} is in none of the chats, so it was not checked", cure, warning=True)
    try:
        is_colleague = account.tenant == (await api.tenant())["tenant_key"]
    except FAILURES as error:
        return _failed(subject, error)
    if not is_colleague:
        return Finding(subject, False, f"{account.name} belongs to another organisation", "name a colleague")
    return Finding(subject, True, account.name)


def _failed(subject: str, error: Exception) -> Finding:
    if isinstance(error, FeishuError):
        return Finding(subject, False, error.cause, error.cure or "check it in Feishu, or take it out of the settings")
    return Finding(subject, False, str(error), "run doctor again in a minute")
