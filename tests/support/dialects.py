"""How each provider differs from the plain form of its API. The first segment of a request's path chooses one.

The rows come from providers' documents and public bug reports, and not from prime-tui's presets. Where a provider's
own words are not known, its row keeps the default ones.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass

MESSAGES, RESPONSES, CHAT = "anthropic", "openai-responses", "openai-chat"


def words(text):
    return frozenset(text.split())


def _typed(fail):
    return {"type": "error", "error": {"type": fail.kind, "message": fail.message}}


def _nested(fail):
    return {"error": {"message": fail.message, "type": fail.kind, "param": None, "code": None}}


def _flat(fail):
    return {"message": fail.message, "type": fail.kind, "param": None, "code": "wrong_api_format"}


def _google(fail):
    status = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}.get(fail.status, "UNKNOWN")
    return [{"error": {"code": fail.status, "message": fail.message, "status": status}}]


def _mistral(fail):
    message = fail.message
    if fail.status == 422:
        problem = {"type": "extra_forbidden", "loc": ["body", *message.split(".")]}
        message = {"detail": [problem | {"msg": "Extra inputs are not permitted"}]}
    return {"object": "error", "message": message, "type": fail.kind, "param": None, "code": None}


def _openrouter(fail):
    metadata = {"raw": json.dumps(_typed(fail)), "provider_name": "Scripted"}
    return {"error": {"message": "Provider returned error", "code": fail.status, "metadata": metadata}}


@dataclass(frozen=True)
class Dialect:
    api: str = CHAT
    name: str = ""
    """Empty for the plain form, which is served with no prefix."""

    root: str = ""
    """What comes before /v1 in its paths."""

    # What it refuses.
    fields: frozenset | None = None
    """The only ones that a request may have. Most servers ignore the others."""
    refused_fields: frozenset = frozenset()
    message_fields: frozenset | None = None
    exclusive_fields: frozenset = frozenset()
    call_id: str = r".+"
    needs_reasoning: str | None = None
    """Which assistant messages must have reasoning_content while thinking is on: "all", or those with "calls"."""
    allows_user_after_tool: bool = True
    efforts: frozenset | None = None
    most_output: int | None = None
    caps: tuple = ("max_tokens", "max_completion_tokens", "max_output_tokens")
    """The fields that limit a reply."""

    # How it says so.
    error: Callable = _nested
    unknown_status: int = 400
    unknown_field: str = "{field}: Extra inputs are not permitted"
    unknown_message_field: str = "messages.{index}.{role}.{field}"
    empty_message: str = "a message needs content or tool_calls"
    no_reasoning: str = ""
    bad_effort: str = 'level "{effort}" not supported, valid levels: {levels}'
    overflow: str = (
        "This model's maximum context length is {window} tokens. However, your messages resulted in {tokens} tokens."
    )

    # How it streams.
    reasoning: str | None = "reasoning_content"
    """The field of a delta that holds thinking. With "content", that is a list of parts."""
    habits: frozenset = frozenset()
    """See `streams.chat`."""
    has_listing: bool = True


_COMMON = "model messages tools tool_choice parallel_tool_calls stream max_tokens temperature top_p stop n"
_COMMON += " response_format presence_penalty frequency_penalty reasoning_effort"
_MESSAGE = "role content name tool_calls tool_call_id"
_TOO_LONG = "prompt is too long: {tokens} tokens > {window} maximum"
_THREE = words("low medium high")
_CLAUDE = {"api": MESSAGES, "error": _typed, "overflow": _TOO_LONG}
_HOSTED_CLAUDE = _CLAUDE | {"refused_fields": words("cache_control"), "has_listing": False}
_GPT = {
    "api": RESPONSES,
    "efforts": words("low medium high xhigh"),
    "bad_effort": "Unsupported value: '{effort}' is not supported with this model. Supported values are: {quoted}.",
    "overflow": "Your input exceeds the context window of this model. Please adjust your input and try again.",
    "refused_fields": words("max_tokens max_completion_tokens messages reasoning_effort"),
    "unknown_field": "Unknown parameter: '{field}'.",
    "habits": words("item_ids"),
}
_ROWS = {
    "anthropic": _CLAUDE,
    "bedrock": _HOSTED_CLAUDE
    | {"error": lambda fail: {"message": fail.message}, "overflow": "Input is too long for requested model."},
    "vertex": _HOSTED_CLAUDE,
    "openai": _GPT,
    "azure": _GPT | {"root": "/openai"},
    "openrouter": {
        "error": _openrouter,
        "efforts": words("none minimal low medium high xhigh max"),
        "reasoning": "reasoning",
        "habits": words("reasoning_details cost comments usage_unasked"),
    },
    "gemini": {
        "fields": words(f"{_COMMON} stream_options max_completion_tokens extra_body service_tier"),
        "efforts": words("minimal low medium high"),
        "error": _google,
        "unknown_field": 'Invalid JSON payload received. Unknown name "{field}": Cannot find field.',
        "overflow": "The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window}).",
        "reasoning": None,
        "habits": words("thought_signatures whole_calls shared_index stop_after_calls"),
    },
    "deepseek": {"needs_reasoning": "all", "most_output": 8192, "caps": ("max_tokens",)}
    | {"no_reasoning": "Missing `reasoning_content` field in the assistant message at message index {index}."},
    "mistral": {
        "fields": words(f"{_COMMON} random_seed safe_prompt prompt_mode prediction metadata prompt_cache_key"),
        "message_fields": words(f"{_MESSAGE} prefix"),
        "call_id": r"[a-zA-Z0-9]{9}",
        "allows_user_after_tool": False,
        "efforts": words("none high"),
        "error": _mistral,
        "unknown_status": 422,
        "unknown_field": "{field}",
        "empty_message": "Assistant message must have either content or tool_calls, but not none.",
        "overflow": "Prompt contains {tokens} tokens, too large for model with {window} maximum context length",
        "reasoning": "content",
        "habits": words("whole_calls short_ids usage_unasked usage_with_finish"),
    },
    "xai": {
        "efforts": _THREE | {"none"},
        "error": lambda fail: {"code": "Client specified an invalid argument", "error": fail.message},
        "overflow": "This model's maximum prompt length is {window} but the request contains {tokens} tokens.",
        "habits": words("whole_calls"),
    },
    "groq": {
        "fields": words(f"{_COMMON} stream_options max_completion_tokens reasoning_format include_reasoning seed user"),
        "message_fields": words(f"{_MESSAGE} reasoning"),
        "efforts": _THREE,
        "unknown_field": "property '{field}' is unsupported",
        "unknown_message_field": "'messages.{index}' : for 'role:{role}' the following must be satisfied"
        "[('messages.{index}' : property '{field}' is unsupported)]",
        "reasoning": "reasoning",
        "habits": words("whole_calls x_groq"),
    },
    "together": {
        "efforts": _THREE | {"max"},
        "error": lambda fail: {"detail": fail.message},
        "overflow": "The input ({tokens} tokens) is longer than the model's context length ({window} tokens).",
    },
    "fireworks": {"efforts": _THREE | {"max"}, "exclusive_fields": words("thinking reasoning_effort")},
    "cerebras": {
        "message_fields": words(f"{_MESSAGE} reasoning"),
        "efforts": _THREE,
        "error": _flat,
        "unknown_message_field": "property 'messages.{index}.{role}.{field}' is unsupported",
        "overflow": "",
        "reasoning": "reasoning",
    },
    "zai": {"overflow": "tokens in request more than max tokens allowed"},
    "moonshot": {
        "needs_reasoning": "calls",
        "no_reasoning": "thinking is enabled but reasoning_content is missing in assistant tool call message"
        " at index {index}",
        "empty_message": "Invalid request: the message at position {index} with role '{role}' must not be empty",
        "overflow": "Invalid request: Your request exceeded model token limit: {window}",
        "habits": words("usage_unasked usage_in_choice"),
    },
    "prime": {},
    "ollama": {
        "efforts": _THREE | {"none", "max"},
        "caps": ("max_tokens",),
        "overflow": "prompt too long; exceeded max context length by {excess} tokens",
        "reasoning": "reasoning",
        "habits": words("whole_calls empty_finish"),
    },
    "lmstudio": {
        "error": lambda fail: {"error": fail.message},
        "overflow": "The number of tokens to keep from the initial prompt is greater than the context length.",
    },
    "llamacpp": {"overflow": "the request exceeds the available context size, try increasing it"},
    "vllm": {"efforts": words("none minimal low medium high xhigh max"), "reasoning": "reasoning"},
}
DIALECTS = {name: Dialect(name=name, **row) for name, row in _ROWS.items()}
PLAIN = {api: Dialect(api, error=_typed, overflow=_TOO_LONG) for api in (MESSAGES, RESPONSES, CHAT)}

ENVIRONMENT = {
    "SCRIPTED_KEY": "scripted-key",
    "AWS_REGION": "us-east-1",
    "CLOUD_ML_REGION": "us-east5",
    "ANTHROPIC_VERTEX_PROJECT_ID": "scripted",
}
"""With these set, no cloud client looks for credentials of its own."""


def settings(url):
    """For `configure`: every preset, pointed at the scripted server."""
    values = {}
    for name, dialect in DIALECTS.items():
        # Anthropic's own client adds the /v1.
        values[f"providers.{name}.base_url"] = f"{url}/{name}{dialect.root}" + (
            "" if dialect.api == MESSAGES else "/v1"
        )
        values[f"providers.{name}.api_key_env"] = "SCRIPTED_KEY"
    return values
