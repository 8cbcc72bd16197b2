"""The providers' own web search tools: which models have one, and what each says that it found."""

from typing import Any

from prime_tui.providers.fields import count_in, table_in, tables_in, text_in
from prime_tui.providers.types import ModelSpec, Searches, SearchHit

# Other servers speak these APIs too, and nearly all of them lack the tool.
_KNOWN_TO_SEARCH = {
    "anthropic": "https://api.anthropic.com/",
    "openai-responses": "https://api.openai.com/",
    "openai-chat": "https://openrouter.ai/",
}


def is_available(model: ModelSpec) -> bool:
    """The config decides, then the server's list of models, then the server's address."""
    if model.api not in _KNOWN_TO_SEARCH:
        return False
    for said in (model.config.web_search, model.listed.can_search):
        if said is not None:
            return said
    return f"{model.endpoint.url}/".startswith(_KNOWN_TO_SEARCH[model.api])


def from_anthropic(content: list[dict[str, Any]], usage: dict[str, Any]) -> Searches:
    """Results come encrypted, so only a page that the answer cites has a snippet."""
    cited: list[SearchHit] = []
    found: list[SearchHit] = []
    summary = error = ""
    for block in content:
        if block.get("type") == "web_search_tool_result":
            found += (_hit(result) for result in tables_in(block, "content"))
            error = error or text_in(table_in(block, "content"), "error_code")
            summary = ""  # Text before a search only announces it.
        elif block.get("type") == "text":
            cited += (_hit(citation, "cited_text") for citation in tables_in(block, "citations"))
            summary += text_in(block, "text")
    count = count_in(table_in(usage, "server_tool_use"), "web_search_requests") or int(bool(found))
    return Searches(count, (*cited, *found), summary, error)


def from_responses(items: list[dict[str, Any]]) -> Searches:
    cited: list[SearchHit] = []
    found: list[SearchHit] = []
    count, summary, error = 0, "", ""
    for item in items:
        if item.get("type") == "web_search_call":
            action = table_in(item, "action")
            found += (_hit(each, "snippet") for each in tables_in(item, "results") + tables_in(action, "sources"))
            if item.get("status") == "failed":
                error = "failed"
            elif action.get("type", "search") == "search":
                count += 1
            summary = ""  # Text before a search only announces it.
        elif item.get("type") == "message":
            for part in tables_in(item, "content"):
                cited += map(_hit, tables_in(part, "annotations"))
                summary += text_in(part, "text")
    return Searches(count, (*cited, *found), summary, error)


def from_openrouter(text: str, annotations: list[dict[str, Any]], usage: dict[str, Any]) -> Searches:
    hits = tuple(_hit(table_in(each, "url_citation"), "content") for each in annotations)
    counts = table_in(usage, "server_tool_use_details") or table_in(usage, "server_tool_use")
    return Searches(count_in(counts, "web_search_requests") or int(bool(hits)), hits, text)


def _hit(source: dict[str, Any], snippet_key: str = "") -> SearchHit:
    return SearchHit(*(str(source.get(key) or "") for key in ("url", "title", snippet_key)))
