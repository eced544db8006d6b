"""One POST to an address that is a secret."""

from bot.model.settings import Notifier
from bot.ports.errors import RateLimited, Refused
from bot.ports.plugin import Host
from bot.support.http import seconds_to_wait

DEADLINE = 15
_DEFAULT_WAIT = 60
_LONGEST_WAIT = 3600
_ANSWER_BYTES = 64 * 1024


def address(host: Host, notifier: Notifier) -> str:
    if not (url := host.secret(notifier.url_env)):
        raise Refused(f"{notifier.url_env or 'url_env'} is not set; set it and restart reqbot")
    return url


async def post(
    url: str, body: bytes, *, query: dict[str, str] | None = None, headers: dict[str, str] | None = None
) -> tuple[int, bytes]:
    """The status and the start of the answer. A redirect is not followed, since it would turn the POST into a GET."""
    import aiohttp

    headers = {"Content-Type": "application/json; charset=utf-8", **(headers or {})}
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=DEADLINE), trust_env=True) as http,
            http.post(url, data=body, params=query, headers=headers, allow_redirects=False) as answer,
        ):
            if answer.status == 429:
                raise RateLimited(min(seconds_to_wait(answer.headers.get("Retry-After"), _DEFAULT_WAIT), _LONGEST_WAIT))
            said = b""
            while more := await answer.content.read(_ANSWER_BYTES - len(said)):
                said += more
            return answer.status, said
    except TimeoutError:
        raise TimeoutError(f"no answer within {DEADLINE} s") from None
    except aiohttp.ClientConnectorError as error:
        raise ConnectionError(f"cannot connect to {error.host}: {error.os_error}") from None
    except aiohttp.ClientError as error:
        # Its own text may hold the address.
        raise ConnectionError(f"the call failed: {type(error).__name__}") from None


def require_success(status: int) -> None:
    if status >= 500 or status == 408:
        raise ConnectionError(f"HTTP {status}")
    if status >= 300:
        raise Refused(f"HTTP {status}; check the address and the key")
