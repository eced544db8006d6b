"""Runs python-gitlab off the event loop, and turns its errors into ones that people can read."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

from bot.support.forges.client import ForgeClient, ForgeError
from bot.support.forges.settings import ForgeSettings
from bot.support.http import Json, seconds_to_wait

if TYPE_CHECKING:
    from gitlab import Gitlab
    from gitlab.base import RESTObject
    from gitlab.v4.objects import Project
    from requests import Response

_T = TypeVar("_T")
_TIMEOUT = 15
_DOWNLOAD_SECONDS = 120


class Api:
    def __init__(self, client: ForgeClient) -> None:
        self._client = client
        self._threads = ThreadPoolExecutor(8, "gitlab")
        self._connection: tuple[ForgeSettings, Gitlab] | None = None

    async def call(self, work: Callable[["Gitlab"], _T]) -> _T:
        self._client.count_call()
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._run, work)

    async def in_project(self, project: int, work: Callable[["Project"], Any]) -> Any:
        return await self.call(lambda gitlab: work(gitlab.projects.get(project, lazy=True)))

    async def get(self, project: int, work: Callable[["Project"], "RESTObject"]) -> Json:
        return dict((await self.in_project(project, work)).attributes)

    async def all(self, project: int, manager: Callable[["Project"], Any], **query: Any) -> list[Json]:
        return [
            row.attributes for row in await self.in_project(project, lambda it: manager(it).list(get_all=True, **query))
        ]

    async def download(self, path: str, size: int, *, tail: bool = False) -> bytes:
        """The first so many bytes, or the last."""

        def read(gitlab: "Gitlab") -> bytes:
            data, deadline = b"", time.monotonic() + _DOWNLOAD_SECONDS
            with gitlab.http_request("get", path, streamed=True) as response:
                for chunk in response.iter_content(1024**2):
                    data = (data + chunk)[-size:] if tail else (data + chunk)[:size]
                    if len(data) == size and not tail:
                        break
                    if time.monotonic() > deadline:
                        raise ForgeError("GitLab took too long to send a file")
            return data

        return await self.call(read)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        if self._connection:
            self._connection[1].session.close()

    def _run(self, work: Callable[["Gitlab"], _T]) -> _T:
        import requests
        from gitlab import exceptions

        url = self._client.settings.url
        try:
            return work(self._connected())
        except exceptions.RedirectError as error:
            raise ForgeError(f"{url} redirects elsewhere; set gitlab.url to the address that it leads to") from error
        except exceptions.GitlabParsingError as error:
            raise ForgeError(f"{url} does not answer like GitLab's API; check gitlab.url") from error
        except exceptions.GitlabError as error:
            raise _refusal(error.response_code or 0, error.error_message) from error
        except requests.exceptions.SSLError as error:
            raise ForgeError(f"{url} has a certificate that is not trusted; set gitlab.ca_file") from error
        except requests.Timeout as error:
            raise ForgeError(f"{url} did not answer within {_TIMEOUT} s") from error
        except requests.RequestException as error:
            raise ForgeError(f"{url} cannot be reached: {_root_cause(error)}") from error
        except OSError as error:
            raise ForgeError(f"gitlab.ca_file cannot be used: {error}") from error

    def _connected(self) -> "Gitlab":
        from gitlab import Gitlab

        settings = self._client.settings
        if not self._connection or self._connection[0] != settings:
            gitlab = Gitlab(
                settings.url,
                # A bearer token is dropped when a download redirects to object storage; PRIVATE-TOKEN would go along.
                oauth_token=self._client.host.secret("GITLAB_TOKEN"),
                ssl_verify=str(settings.ca_file) if settings.ca_file else True,
                timeout=_TIMEOUT,
                per_page=100,
                # Behind a proxy, the link to the next page may name another host.
                keep_base_url=True,
            )
            gitlab.session.hooks["response"].append(self._on_response)
            self._connection = settings, gitlab
        return self._connection[1]

    def _on_response(self, response: "Response", **_: object) -> None:
        """Sees each answer before python-gitlab, which would sleep through a 429 and hides its headers."""
        self._client.set_clock(response.headers.get("Date"))
        if response.status_code == 429:
            response.close()
            raise self._client.limited(seconds_to_wait(response.headers.get("Retry-After"), 60))


def _refusal(status: int, said: object) -> ForgeError:
    if status == 401:
        return ForgeError("GitLab refuses GITLAB_TOKEN: it has expired, was revoked or is wrong (401)", status)
    words = " ".join(str(said).split())[:300]
    return ForgeError(f"GitLab answered {status}" + ("" if status >= 500 or "<html" in words else f": {words}"), status)


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return getattr(error, "strerror", None) or type(error).__name__
