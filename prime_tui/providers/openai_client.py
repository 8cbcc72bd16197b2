"""What the two OpenAI APIs share."""

import contextlib
import json
import re
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any, TypeVar

import openai

from prime_tui.core.events import Image
from prime_tui.providers import listing
from prime_tui.providers.sdk import SdkAdapter
from prime_tui.providers.types import ListedModel, ModelSpec

T = TypeVar("T")
DONE = object()
"""The end mark of a stream, which the SDK keeps to itself."""


class _Chunks(openai.AsyncStream[T]):
    has_end_mark = False

    async def _iter_events(self) -> AsyncIterator[Any]:
        events: Any = super()._iter_events()
        async with contextlib.aclosing(events):
            async for event in events:
                self.has_end_mark = event.data.startswith("[DONE]")
                if event.data.strip():
                    yield event


class OpenAIClient(SdkAdapter):
    sdk = openai
    base_error = openai.OpenAIError
    maker = "openai"

    def _connect(self) -> openai.AsyncOpenAI:
        endpoint, url = self._endpoint, self._endpoint.url
        # Never None: the SDK would then send OPENAI_API_KEY to whichever server this is.
        options: dict[str, Any] = self._options(url) | {"api_key": endpoint.key.value if endpoint.key else "none"}
        client: openai.AsyncOpenAI
        if endpoint.dialect.client == "azure":
            url = f"{re.sub(r'/openai(/v1)?$', '', url)}/openai/v1"
            client = openai.AsyncAzureOpenAI(base_url=url, api_version="v1", **options)
        else:
            client = openai.AsyncOpenAI(base_url=url, **options)
        if not self._is_makers:
            client.organization = client.project = None
        return client

    async def list_models(self) -> list[ListedModel]:
        return await listing.list_models(self._get, "/models", self._endpoint.url.removesuffix("/v1"))

    async def _chunks(self, path: str, model: ModelSpec, body: dict[str, Any]) -> AsyncGenerator[object, None]:
        with self._translated_errors():
            async with await self._post(path, model, body, _Chunks[object]) as chunks:
                # Some servers answer in one piece though a stream was asked for, above all with an error.
                is_json = "json" in chunks.response.headers.get("content-type", "")
                if is_json and (whole := await chunks.response.aread()).lstrip().startswith(b"{"):
                    yield json.loads(whole)
                    return
                async for chunk in chunks:
                    yield chunk
                if chunks.has_end_mark:
                    yield DONE


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"
