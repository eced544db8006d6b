"""GitHub's API through gidgethub: conditional requests, rate limits, and errors that people can read."""

import asyncio
import json
import re
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from itertools import count
from typing import Any
from urllib.parse import urlencode

import aiohttp
from cachetools import LRUCache
from gidgethub.abc import GitHubAPI

from bot.support.forges.client import ForgeClient, ForgeError, ignoring
from bot.support.forges.settings import ForgeSettings
from bot.support.http import Json, proxy_for, seconds_to_wait

_TIMEOUT, _DOWNLOAD_SECONDS = 15, 120
_PAGE = 100


class Api(GitHubAPI):
    def __init__(self, client: ForgeClient) -> None:
        # An answer that is still in this cache is asked for with its ETag, and a 304 costs nothing of the allowance.
        super().__init__("reqbot", oauth_token=client.host.secret("GITHUB_TOKEN"), cache=LRUCache(10_000))
        self._client = client
        self._session: tuple[ForgeSettings, aiohttp.ClientSession] | None = None
        self.token_expiry = ""

    @property
    def settings(self) -> ForgeSettings:
        return self._client.settings

    async def get(self, path: str, **query: object) -> Any:
        return await self.getitem(f"{self.settings.url}{path}{'?' if query else ''}{urlencode(query)}")

    async def all(self, path: str, key: str = "", **query: object) -> list[Json]:
        """Pages go by number: a full page that has not changed answers 304, and so never gains its link to the next."""
        rows: list[Json] = []
        for number in count(1):
            page = await self.get(path, **query, per_page=_PAGE, page=number)
            rows += page[key] if key else page
            if len(rows) < number * _PAGE:
                break
        return rows

    async def write(self, path: str, *, edit: bool = False, **fields: object) -> Any:
        return await (self.patch if edit else self.post)(self.settings.url + path, data=fields)

    async def query(self, query: str, **variables: object) -> Json:
        """The `repository` of a GraphQL answer. Empty where the token or the server does not allow it."""
        with ignoring(403, 404):
            url = f"{self.settings.url.removesuffix('/v3')}/graphql"
            answer = await self.post(url, data={"query": query, "variables": variables})
            return (answer.get("data") or {}).get("repository") or {}
        return {}

    async def download(self, url: str, size: int, *, tail: bool = False) -> bytes:
        """The first so many bytes, or the last. Only the API gets the token, and aiohttp drops it at a redirect."""
        headers = (
            {"Authorization": f"Bearer {self.oauth_token}"} if url.startswith(f"{self.settings.url}/repos/") else {}
        )
        data = b""
        async with self._open("GET", url, headers, b"", _DOWNLOAD_SECONDS) as response:
            async for chunk in response.content.iter_chunked(1024**2):
                data = (data + chunk)[-size:] if tail else (data + chunk)[:size]
                if len(data) == size and not tail:
                    break
        return data

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def aclose(self) -> None:
        if self._session:
            await self._session[1].close()

    async def _request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes = b""
    ) -> tuple[int, Mapping[str, str], bytes]:
        # A date has only whole seconds, so it would hide a change that the ETag shows.
        headers = {name: value for name, value in headers.items() if name != "if-modified-since"}
        async with self._open(method, url, headers, body, _TIMEOUT) as response:
            if response.status != 304 and response.content_type != "application/json":
                raise ForgeError(f"{self.settings.url} does not answer like GitHub's API; check github.url")
            # A renamed repository redirects to its own id, and a transferred issue to another's.
            moved_to = re.search(r"/repositories/(\d+)/issues/", response.url.path)
            project = self._client.projects.get(int(moved_to[1])) if moved_to else None
            if moved_to and not (project and f"/repos/{project.path}/" in url):
                raise ForgeError("the issue was transferred to another repository", 404)
            self._client.set_clock(response.headers.get("Date"))
            self.token_expiry = response.headers.get("GitHub-Authentication-Token-Expiration", self.token_expiry)[:10]
            return response.status, response.headers, await response.read()

    @asynccontextmanager
    async def _open(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes, seconds: float
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        self._client.count_call()
        headers = {**headers, "X-GitHub-Api-Version": "2022-11-28"}
        api, timeout = self.settings.url, aiohttp.ClientTimeout(seconds)
        try:
            session = await self._connected()
            async with session.request(method, url, headers=headers, data=body or None, timeout=timeout) as response:
                if response.status >= 400:
                    raise self._refusal(response.status, response.headers, await response.read())
                yield response
        except aiohttp.ClientConnectorCertificateError as error:
            raise ForgeError(f"{api} has a certificate that is not trusted; set github.ca_file") from error
        except TimeoutError as error:
            raise ForgeError(f"{api} did not answer within {seconds} s") from error
        except aiohttp.ClientError as error:
            raise ForgeError(
                f"{api} cannot be reached: {getattr(error, 'strerror', '') or type(error).__name__}"
            ) from error
        except OSError as error:
            raise ForgeError(f"github.ca_file {self.settings.ca_file} cannot be used: {error}") from error

    async def _connected(self) -> aiohttp.ClientSession:
        settings = self.settings
        if self._session and self._session[0] != settings:
            old, self._session = self._session[1], None
            await old.close()
        if not self._session:
            connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=settings.ca_file))
            self._session = settings, aiohttp.ClientSession(connector=connector, proxy=proxy_for(settings.url))
        return self._session[1]

    def _refusal(self, status: int, headers: Mapping[str, str], body: bytes) -> Exception:
        words = ""
        with suppress(ValueError, TypeError, KeyError):
            words = str(json.loads(body)["message"])[:300]
        is_spent = headers.get("X-RateLimit-Remaining") == "0"
        is_limited = is_spent or "Retry-After" in headers or "rate limit" in words.lower()
        # Comments that come too fast can also be refused as if their words were wrong.
        if status == 429 or (status == 403 and is_limited) or (status == 422 and b"submitted too quickly" in body):
            reset_in = seconds_to_wait(headers.get("X-RateLimit-Reset"), 0) - int(self._client.now())
            return self._client.limited(
                seconds_to_wait(headers.get("Retry-After"), max(reset_in, 1) if is_spent else 60)
            )
        if status == 401:
            return ForgeError("GitHub refuses GITHUB_TOKEN: it has expired, was revoked or is wrong (401)", status)
        if status == 403 and (needed := headers.get("X-Accepted-GitHub-Permissions")):
            words += f" (the token needs {needed})"
        # A deleted issue answers 410.
        text = f"GitHub answered {status}" + (f": {words}" if words and status < 500 else "")
        return ForgeError(text, 404 if status == 410 else status)
