"""Searching with the SearXNG or Brave endpoint that the config names."""

import html
import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from prime_tui.core.config import WebConfig
from prime_tui.core.credentials import Key
from prime_tui.providers.fields import table_in, tables_in
from prime_tui.providers.types import SearchHit
from prime_tui.runtime.web import download
from prime_tui.runtime.web.errors import WebError, deadline
from prime_tui.runtime.web.results import MAX_RESULTS, Results

_MAX_ANSWER_BYTES = 5_000_000


async def search_searxng(query: str, config: WebConfig, environment: Mapping[str, str]) -> Results:
    root = (config.searxng_url or "").rstrip("/").removesuffix("/search")
    url = f"{root}/search?{urlencode({'q': query, 'format': 'json'})}"
    try:
        answer = await _ask("SearXNG", url, {}, config, environment)
    except WebError as error:
        if error.status == 403:
            raise WebError(f"{error} Add json to search.formats in SearXNG's settings.yml.") from None
        raise
    found = tables_in(answer, "results")
    if not found and answer.get("unresponsive_engines"):
        raise WebError("SearXNG found nothing, and some of its engines did not answer. Try again later.")
    return Results.of(SearchHit(_text(each, "url"), _text(each, "title"), _text(each, "content")) for each in found)


async def search_brave(query: str, key: Key | None, config: WebConfig, environment: Mapping[str, str]) -> Results:
    if key is None or not (key.value.isascii() and key.value.isprintable()):
        raise WebError(f"There is no usable key for Brave in {config.brave_key_env}, which web.brave_key_env names.")
    url = f"{config.brave_url}?{urlencode({'q': query, 'count': MAX_RESULTS, 'text_decorations': 'false'})}"
    try:
        answer = await _ask("Brave", url, {"x-subscription-token": key.value}, config, environment)
    except WebError as error:
        if error.status in (401, 403, 422):
            raise WebError(f"{error} Check the key in {key.source}.") from None
        raise
    return Results.of(
        SearchHit(_text(each, "url"), html.unescape(_text(each, "title")), html.unescape(_text(each, "description")))
        for each in tables_in(table_in(answer, "web"), "results")
    )


async def _ask(
    engine: str, url: str, key_header: dict[str, str], config: WebConfig, environment: Mapping[str, str]
) -> dict[str, Any]:
    """A request with a key follows no redirect, which would take the key to another host."""
    headers = {"accept": "application/json", **key_header}
    async with (
        deadline(config.timeout, f"The search at {engine}"),
        download.get(url, headers, environment, follows_redirects=not key_header) as response,
    ):
        body = await download.read(response, _MAX_ANSWER_BYTES)
    try:
        answer = json.loads(body.data)
    except (ValueError, RecursionError):
        answer = None
    if not isinstance(answer, dict):
        raise WebError(f"{engine} did not answer with JSON results. Check its address under [web] in the config.")
    return answer


def _text(result: dict[str, Any], key: str) -> str:
    return str(result.get(key) or "")
