"""Searching with a provider's own tool, in a model request that passes the budget like any other."""

from dataclasses import replace

from prime_tui.agent.live_draft import CellWaits, LiveDraft
from prime_tui.agent.model import Model
from prime_tui.providers import web_search
from prime_tui.providers.types import ModelSpec, Request
from prime_tui.runtime.web.errors import WebError
from prime_tui.runtime.web.results import Results
from prime_tui.support.text import one_line

_SYSTEM = (
    "The user's message is a web search query. Search for it once, even if you know the answer. "
    "Then say in a few sentences what the results show, and cite each page that is relevant."
)
_REPLY_TOKENS = 4096
_RESULT_TOKENS = 15_000
"""The provider adds the results to the prompt and charges for them, so the budget must have room."""
_HOW_TO_SET_UP = (
    "Under [web] in the config, the user can set searxng_url to a SearXNG server, brave_key_env to the variable that "
    "holds a Brave Search key, or search_model to a model of Anthropic, OpenAI or OpenRouter."
)


async def search(query: str, client: Model, model_name: str | None, live: LiveDraft) -> Results:
    request = Request.single(_SYSTEM, query, _REPLY_TOKENS)
    request = replace(request, max_searches=1, estimated_input=request.estimated_input + _RESULT_TOKENS)

    def if_available(model: ModelSpec) -> Request:
        if not web_search.is_available(model):
            raise WebError(
                f"Web search is not set up: {model.name} has no search tool. {_HOW_TO_SET_UP} If its server does have "
                f"one, set web_search = true under [providers.{model.endpoint.name}]. web.fetch needs none of this."
            )
        return request

    reply = await client.side_call("search", model_name, if_available, CellWaits(live))
    searches = reply.searches
    results = Results.of(searches.hits, searches.summary)
    if searches.error and not results.hits:
        raise WebError(f"The search tool of {reply.model} reported an error: {one_line(searches.error)}.")
    if not (results.hits or searches.count):
        # An answer from the model's memory must not pass for what the web says.
        raise WebError(f"{reply.model} answered without searching. Try other words. {_HOW_TO_SET_UP}")
    return results
