"""Cache markers, without which Claude caches nothing, whoever serves it."""

from typing import Any

from prime_tui.providers.types import ModelSpec, Request


def takes_markers(model: ModelSpec) -> bool:
    if "cache_control" in model.rules.refused_fields or model.api in ("openai-responses", "demo"):
        return False
    is_claude = model.api == "anthropic" or "claude" in model.id
    return is_claude if model.config.cache_markers is None else model.config.cache_markers


def marker(model: ModelSpec, request: Request) -> dict[str, str] | None:
    if not takes_markers(model):
        return None
    return {"type": "ephemeral"} | ({"ttl": "1h"} if request.caches_for_an_hour else {})


def split(text: str, shared: int, mark: dict[str, str]) -> list[dict[str, Any]]:
    """Text blocks, with a marker after the part that other requests share. Neither may be blank."""
    shared = min(shared, len(text.rstrip()) - 1)
    if not text[:shared].strip():
        return [{"type": "text", "text": text}]
    return [{"type": "text", "text": text[:shared], "cache_control": mark}, {"type": "text", "text": text[shared:]}]
