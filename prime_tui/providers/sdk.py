"""What the clients of the two SDKs share: how they connect, and what their exceptions mean."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import Any

import httpx2
from socksio import SOCKSError  # The HTTP client lets it through, when what answers is no SOCKS proxy.

from prime_tui.core.config import VARIABLE
from prime_tui.providers import errors
from prime_tui.providers.errors import ProviderError
from prime_tui.providers.fields import count_in
from prime_tui.providers.tls import tls_context
from prime_tui.providers.types import Endpoint, ModelSpec
from prime_tui.support.errors import UsageError
from prime_tui.support.proxies import proxy_unless_loopback, without_password
from prime_tui.support.text import one_line
from prime_tui.support.toml_files import merged

_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, httpx2.PoolTimeout, SOCKSError)
_HEADER_NAME = re.compile(r"[A-Za-z0-9_.-]+")


class SdkAdapter:
    sdk: Any
    base_error: type[Exception]
    maker: str
    """The preset that the SDK's own variables are meant for."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._proxy: str | None = None
        self._headers = _headers(endpoint)
        self._is_makers = endpoint.name == self.maker or (endpoint.url or "/").startswith(f"https://api.{self.maker}.")
        self._client: Any = self._connect()
        if not self._is_makers:
            self._client._custom_headers = self._headers  # The SDKs add *_CUSTOM_HEADERS, whoever the server is.

    def _connect(self) -> Any:
        raise NotImplementedError

    def _options(self, url: str) -> dict[str, Any]:
        """No proxy can reach this machine's loopback, whatever `no_proxy` says."""
        try:
            self._proxy = proxy_unless_loopback(url) if url else None
            client = self.sdk.DefaultAsyncHttpxClient(verify=tls_context(), proxy=self._proxy, trust_env=False)
        except (ValueError, httpx2.InvalidURL):
            what = f"The proxy {without_password(self._proxy)}" if self._proxy else f"The address {url}"
            raise UsageError(f"{what} cannot be used. A proxy's starts with http://, https:// or socks5://.") from None
        timeout = self.sdk.Timeout(None, connect=10)
        return {"max_retries": 0, "http_client": client, "timeout": timeout, "default_headers": self._headers}

    async def close(self) -> None:
        await self._client.close()

    async def _get(self, path: str) -> object:
        with self._translated_errors():
            return await self._client.get(path, cast_to=object)

    async def _post(self, path: str, model: ModelSpec, body: dict[str, Any], stream_class: object) -> Any:
        """The typed methods would walk the whole history on every call, and build a model of every token."""
        body = {key: value for key, value in body.items() if key not in model.rules.refused_fields}
        body = merged(body, model.config.extra_body or {})
        return await self._client.post(path, body=body, cast_to=object, stream=True, stream_cls=stream_class)

    @contextlib.contextmanager
    def _translated_errors(self) -> Iterator[None]:
        sdk, endpoint = self.sdk, self._endpoint
        try:
            yield
        except sdk.APIStatusError as error:
            proxy = self._proxy and without_password(self._proxy)
            raise errors.from_response(
                endpoint, error.status_code, error.body, error.response.headers, proxy
            ) from error
        except (sdk.APIConnectionError, httpx2.RequestError, SOCKSError) as error:
            causes = list(_causes(error))
            route = f" through the proxy {without_password(self._proxy)}" if self._proxy else ""
            was_sent = not any(isinstance(each, _NEVER_SENT) for each in causes)
            url = without_password(str(self._client.base_url)).rstrip("/")
            raise errors.unreachable(endpoint, f"{url}{route}", causes[-1], was_sent=was_sent) from error
        except sdk.APIError as error:
            raise errors.from_response(endpoint, count_in(error.body, "code") or 200, error.body, {}) from error
        except (ValueError, RecursionError, httpx2.InvalidURL, self.base_error) as error:
            text = f"{endpoint.name} sent something unreadable: {one_line(str(error), 200)}"
            raise ProviderError("server", text, may_be_billed=True) from error


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _headers(endpoint: Endpoint) -> dict[str, str]:
    def value_of(found: re.Match[str]) -> str:
        variable, default = found.groups()
        if default is None and variable not in os.environ:
            raise UsageError(f"A header of the provider {endpoint.name} needs ${{{variable}}}, which is not set.")
        return os.environ.get(variable) or default or ""

    given = endpoint.dialect.headers | endpoint.config.headers
    headers = {name: filled for name, value in given.items() if (filled := VARIABLE.sub(value_of, value).strip())}
    for name, value in headers.items():
        if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
            raise UsageError(f"The header {name!r} of the provider {endpoint.name} must be one line of plain ASCII.")
    return headers
