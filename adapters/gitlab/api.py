"""GitLab's REST API through python-gitlab, off the event loop, with errors that people can read."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any, TypeVar

from adapters.gitlab.settings import GitLabSettings
from bot.ports.errors import RateLimited
from bot.ports.plugin import Host
from bot.support.http import seconds_to_wait

if TYPE_CHECKING:
    from gitlab import Gitlab
    from requests import Response

SERVICE = "gitlab"
Json = dict[str, Any]
_T = TypeVar("_T")

_TIMEOUT = 15
_DOWNLOAD_SECONDS = 120
_THREADS = 8
_DEFAULT_WAIT = 60


class GitLabError(Exception):
    """Its text is the same for the same cause, so that an alert is not told again for each call."""

    def __init__(self, text: str, status: int = 0) -> None:
        super().__init__(text)
        self.status = status


@contextmanager
def ignoring(*statuses: int) -> Iterator[None]:
    try:
        yield
    except GitLabError as error:
        if error.status not in statuses:
            raise


def seconds(timestamp: str | None) -> float:
    return datetime.fromisoformat(timestamp).timestamp() if timestamp else 0


class Api:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._threads = ThreadPoolExecutor(_THREADS, "gitlab")
        self._client: tuple[GitLabSettings, Gitlab] | None = None
        self._quiet_until = 0.0
        self._clock_lead = 0.0
        self.calls = 0

    @property
    def settings(self) -> GitLabSettings:
        settings: GitLabSettings = self._host.settings.sections[SERVICE]
        return settings

    def now(self) -> float:
        """By GitLab's clock, as of its last answer; up to a second behind."""
        return self._host.now() + self._clock_lead

    async def get(self, path: str, **query: Any) -> Json:
        return await self._call("get", path, _json, query_data=query)

    async def get_if_there(self, path: str) -> Json | None:
        with ignoring(404):
            return await self.get(path)
        return None

    async def post(self, path: str, **fields: Any) -> Json:
        return await self._call("post", path, _json, post_data=fields)

    async def put(self, path: str, **fields: Any) -> Json:
        return await self._call("put", path, _json, post_data=fields)

    async def each(self, path: str, **query: Any) -> AsyncIterator[Json]:
        """Page by page. A next-page link may name another host, so only its presence counts."""
        page, more = 1, True
        while more:
            rows, more = await self._call("get", path, _page, query_data=query | {"page": page, "per_page": 100})
            for row in rows:
                yield row
            page += 1

    async def all(self, path: str, **query: Any) -> list[Json]:
        return [row async for row in self.each(path, **query)]

    async def all_if_there(self, path: str) -> list[Json]:
        with ignoring(404):
            return await self.all(path)
        return []

    async def download(self, path: str, size: int, *, tail: bool = False) -> bytes:
        """The first so many bytes, or the last."""

        def read(response: "Response") -> bytes:
            data, deadline = b"", time.monotonic() + _DOWNLOAD_SECONDS
            with response:
                for chunk in response.iter_content(1024**2):
                    data = (data + chunk)[-size:] if tail else (data + chunk)[:size]
                    if len(data) == size and not tail:
                        break
                    if time.monotonic() > deadline:
                        raise GitLabError("GitLab took too long to send a file")
            return data

        return await self._call("get", path, read, streamed=True)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        if self._client:
            self._client[1].session.close()

    async def _call(self, verb: str, path: str, read: Callable[["Response"], _T], **options: Any) -> _T:
        if (wait := self._quiet_until - self._host.now()) > 0:
            raise RateLimited(wait)
        self.calls += 1
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._request, verb, path, read, options)

    def _request(self, verb: str, path: str, read: Callable[["Response"], _T], options: Json) -> _T:
        import requests
        from gitlab import exceptions

        url = self.settings.url
        try:
            return read(self._connected().http_request(verb, path, **options))
        except exceptions.RedirectError as error:
            raise GitLabError(f"{url} redirects elsewhere; set gitlab.url to the address that it leads to") from error
        except exceptions.GitlabError as error:
            raise _refusal(error.response_code or 0, error.error_message) from error
        except requests.exceptions.SSLError as error:
            raise GitLabError(f"{url} has a certificate that is not trusted; set gitlab.ca_file") from error
        except requests.Timeout as error:
            raise GitLabError(f"{url} did not answer within {_TIMEOUT} s") from error
        except requests.JSONDecodeError as error:
            raise GitLabError(f"{url} does not answer like GitLab's API; check gitlab.url") from error
        except requests.RequestException as error:
            raise GitLabError(f"{url} cannot be reached: {_root_cause(error)}") from error
        except OSError as error:
            raise GitLabError(f"gitlab.ca_file cannot be used: {error}") from error

    def _connected(self) -> "Gitlab":
        from gitlab import Gitlab

        settings = self.settings
        if not self._client or self._client[0] != settings:
            # As a bearer token it is dropped when a download redirects to object storage; PRIVATE-TOKEN would go along.
            token = self._host.secret("GITLAB_TOKEN")
            verify = str(settings.ca_file) if settings.ca_file else True
            client = Gitlab(settings.url, oauth_token=token, ssl_verify=verify, timeout=_TIMEOUT)
            client.session.hooks["response"].append(self._heard)
            self._client = settings, client
        return self._client[1]

    def _heard(self, response: "Response", **_: object) -> None:
        """Sees each answer before python-gitlab, which would sleep through a 429 and hides its headers."""
        if date := response.headers.get("Date"):
            self._clock_lead = parsedate_to_datetime(date).timestamp() - self._host.now()
        if response.status_code == 429:
            wait = seconds_to_wait(response.headers.get("Retry-After"), _DEFAULT_WAIT)
            self._quiet_until = self._host.now() + wait
            response.close()
            raise RateLimited(wait)


def _json(response: "Response") -> Json:
    found: Json = response.json()
    return found


def _page(response: "Response") -> tuple[list[Json], bool]:
    return response.json(), "next" in response.links


def _refusal(status: int, said: object) -> GitLabError:
    if status == 401:
        return GitLabError("GitLab refuses GITLAB_TOKEN: it has expired, was revoked or is wrong (401)", status)
    words = " ".join(str(said).split())[:300]
    return GitLabError(
        f"GitLab answered {status}" + ("" if status >= 500 or "<html" in words else f": {words}"), status
    )


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return getattr(error, "strerror", None) or type(error).__name__
