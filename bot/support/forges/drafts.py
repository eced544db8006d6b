"""The Forge port: finding a draft, and writing on it."""

from bot.model.outcomes import Drafted
from bot.model.pictures import Picture
from bot.ports.cards import MENTION, Outgoing, mention
from bot.ports.errors import Gone
from bot.ports.forge import Draft
from bot.support import forge_text
from bot.support.forges.cards import write_comment
from bot.support.forges.client import ForgeClient
from bot.support.forges.draft_reader import DraftReader, find_request
from bot.support.forges.records import Ref


class ForgeDrafts:
    def __init__(self, client: ForgeClient) -> None:
        self._client, self.service = client, client.service

    def serves(self, repo: str) -> bool:
        return repo in self._client.places

    async def project_id(self, repo: str) -> str:
        return await self._client.name_for_command(self._client.places[repo])

    async def find(self, draft: Draft) -> Drafted | None:
        request = await find_request(self._client, draft)
        return Drafted(url=request.url, state=request.state, followed=True) if request else None

    async def upload(self, repo: str, picture: Picture, data: bytes) -> str:
        return await self._client.upload(await self._client.project_id(self._client.places[repo]), picture, data)

    async def is_own(self, draft: Draft) -> bool:
        requests = await self._client.requests(self._client.places[draft.repo], draft.branch)
        return any(
            each.state == "opened" and draft.token in forge_text.tokens_in(each.description) for each in requests
        )

    async def describe(self, draft: Draft) -> None:
        client = self._client
        if not (request := await find_request(client, draft)):
            return
        links = await client.own_links(draft.description)
        links = None if links is None else links | {draft.card_url}
        wanted = {
            "description": forge_text.description(draft.description, draft.token, client.description_bytes, links)
        }
        if draft.confidential:
            wanted["title"] = forge_text.draft_prefix(request.title) + forge_text.title(draft.title)
        if changes := {key: text for key, text in wanted.items() if text != getattr(request, key)}:
            await client.update_request(request.ref, changes)
        if not request.reviewers:
            await self._ask_for_review(request.ref, draft)

    async def read(self, draft: Draft) -> None:
        await DraftReader(self._client, draft).read_people()

    async def comment(self, draft: Draft, markdown: str, discussion: str, marker: str, again: bool) -> None:
        if not (request := await find_request(self._client, draft)):
            raise Gone(f"{self._client.title} has no merge request for {draft.branch}")
        await write_comment(self._client, request.ref, Outgoing(markdown, marker, again=again), discussion)

    async def _ask_for_review(self, ref: Ref, draft: Draft) -> None:
        """Reviewers whom the forge will not assign are mentioned instead. GitLab's Free plan assigns only one."""
        client, host = self._client, self._client.host
        accounts = client.reviewer_accounts(host.settings.repo(draft.repo))
        users = [user for account in accounts if (user := await client.user(account))]
        told = {name.lower() for name in await client.assign(ref, users)} if users else set()
        told |= {name.lower() for name in MENTION.findall(draft.description)}
        if left_out := [mention(user.login) for user in users if user.login.lower() not in told]:
            words = f"{' '.join(left_out)} {host.text('forge.please_review')}"
            await write_comment(client, ref, Outgoing(words, f"review{ref.project}x{ref.number}", again=True))
