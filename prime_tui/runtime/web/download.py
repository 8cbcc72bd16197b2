"""An HTTP GET, within a size limit and a number of redirects. The caller sets the deadline."""

import contextlib
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from http.cookiejar import CookieJar

import httpx2
from socksio import SOCKSError

from prime_tui.providers.tls import tls_context
from prime_tui.runtime.web.errors import WebError
from prime_tui.support.proxies import proxy_for
from prime_tui.support.text import one_line

MAX_REDIRECTS = 10


@dataclass(frozen=True)
class Body:
    data: bytes
    truncated: bool


@contextlib.asynccontextmanager
async def get(
    url: str, headers: Mapping[str, str], environment: Mapping[str, str], *, follows_redirects: bool = True
) -> AsyncIterator[httpx2.Response]:
    """A successful response whose body is still unread. Proxies come from `environment`.

    Redirects are followed here, because httpx would read the body of each one without any limit.
    """
    cookies = CookieJar()  # Some sites set one in a redirect, and loop until they get it back.
    try:
        address = httpx2.URL(url)
        for _ in range(MAX_REDIRECTS + 1):
            if address.scheme not in ("http", "https") or not address.host:
                raise WebError(f"Only an address that starts with http:// or https:// works, not {shown(address)!r}.")
            async with (
                _client(address, environment, cookies) as client,
                client.stream("GET", address, headers={"user-agent": "prime-tui", **headers}) as response,
            ):
                if response.is_success:
                    yield response
                    return
                if not (follows_redirects and response.next_request):
                    raise _status_error(response)
                address = response.next_request.url
    except (httpx2.InvalidURL, UnicodeError) as error:
        raise WebError(f"That is not a valid address: {one_line(str(error))}") from None
    except SOCKSError:
        raise WebError(f"The request to {shown(address)} failed: its proxy does not speak SOCKS 5.") from None
    except httpx2.HTTPError as error:
        raise WebError(f"The request to {shown(address)} failed: {_reason(error)}.") from None
    raise WebError(f"{shown(httpx2.URL(url))} redirects more than {MAX_REDIRECTS} times.")


async def read(response: httpx2.Response, limit: int) -> Body:
    """httpx decompresses a piece at a time, so a small download that expands hugely stops at the limit too."""
    data = bytearray()
    async for piece in response.aiter_bytes():
        data += piece
        if len(data) > limit:
            return Body(bytes(data[:limit]), truncated=True)
    return Body(bytes(data), truncated=False)


def shown(address: httpx2.URL) -> str:
    """For a message: short, and without a password."""
    return one_line(str(address.copy_with(userinfo=b"")))


def _client(address: httpx2.URL, environment: Mapping[str, str], cookies: CookieJar) -> httpx2.AsyncClient:
    if address.port is not None and not 0 < address.port < 65536:
        raise httpx2.InvalidURL("its port is out of range.")
    proxy = proxy_for(str(address), environment)
    try:
        return httpx2.AsyncClient(proxy=proxy, trust_env=False, verify=tls_context(), timeout=None, cookies=cookies)
    except (ImportError, ValueError, httpx2.InvalidURL):
        raise WebError(
            f"The proxy in {address.scheme.upper()}_PROXY or ALL_PROXY cannot be used. Give an http:// or https:// one."
        ) from None


def _status_error(response: httpx2.Response) -> WebError:
    """It leaves out the server's own words, since an error is not marked as outside text."""
    status = response.status_code
    answer = f"{status} {httpx2.codes.get_reason_phrase(status)}".strip()
    advice = " Try again later." if status == 429 or status >= 500 else ""
    return WebError(f"{shown(response.url)} answered {answer}.{advice}", status)


def _reason(error: BaseException) -> str:
    while deeper := error.__cause__:
        error = deeper
    return one_line(str(error), 120).rstrip(".") or type(error).__name__
