"""What the two OpenAI APIs share."""

import contextlib
from collections.abc import Iterator

import openai

from prime_tui.events import Image
from prime_tui.providers import errors, listing
from prime_tui.providers.errors import ProviderError
from prime_tui.providers.tls import tls_context
from prime_tui.providers.types import Endpoint, ListedModel


class OpenAIClient:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._url = (endpoint.config.base_url or "https://api.openai.com/v1").rstrip("/")
        self._is_openai = self._url.startswith("https://api.openai.com/")
        self._client = openai.AsyncOpenAI(
            # Never None: the SDK would then send OPENAI_API_KEY to whichever server this is.
            api_key=endpoint.key.value if endpoint.key else "none",
            base_url=self._url,
            max_retries=0,
            http_client=openai.DefaultAsyncHttpxClient(verify=tls_context()),
            timeout=openai.Timeout(None, connect=10),
        )

    async def list_models(self) -> list[ListedModel]:
        async def get(path: str) -> object:
            with self._translated_errors():
                return await self._client.get(path, cast_to=object)

        return await listing.list_models(get, "/models", self._url.removesuffix("/v1"))

    async def close(self) -> None:
        await self._client.close()

    @contextlib.contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except openai.APIStatusError as error:
            raise errors.from_response(self._endpoint, error.status_code, error.body, error.response.headers) from error
        except openai.APIConnectionError as error:
            raise errors.unreachable(self._endpoint, self._url, error) from error
        except openai.APIError as error:
            code = error.body.get("code") if isinstance(error.body, dict) else None
            raise errors.from_response(
                self._endpoint, code if isinstance(code, int) else 200, error.body, {}
            ) from error
        except (openai.OpenAIError, ValueError) as error:
            raise ProviderError("server", f"{self._endpoint.name} sent something unreadable: {error}") from error


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"
