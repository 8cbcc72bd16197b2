"""What a provider's failure means. Servers word the same thing in many ways; this is where that ends."""

import email.utils
import math
import re
import time
from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from prime_tui.errors import PrimeError
from prime_tui.providers.types import Endpoint
from prime_tui.text import one_line

Kind = Literal[
    "auth",
    "no_model",
    "quota",
    "throttled",
    "server",
    "unreachable",
    "stalled",
    "overflow",
    "too_large",
    "thinking",
    "images",
    "invalid",
]

_QUOTA = re.compile(
    r"insufficient.quota|exceeded your current quota|credit balance|insufficient.(credits|balance)|"
    r"usage.limits?|billing.(error|hard)|spend(ing)?.limit"
)
_OVERFLOW = re.compile(
    r"context.(length|size|window|limit)|prompt is too long|too many (input )?tokens|maximum.{0,20}tokens|"
    r"input is too long"
)
_THINKING = re.compile(
    r"signature|(thinking|reasoning)`? (blocks?|items?)|encrypted.content|type 'reasoning'|'rs_|reasoning_content"
)
_IMAGES = re.compile(r"image|multimodal|vision")
_NO_MODEL = re.compile(r"model.{0,100}(not.found|not exist)|(unknown|invalid|not a valid|no such) model")
_THROTTLED = re.compile(r"overloaded|rate.limit|slow.down")
_WINDOW = re.compile(r"(?:n_ctx\W+|maximum context length is |context size \(|tokens > )(\d+)")


class ProviderError(PrimeError):
    def __init__(
        self, kind: Kind, message: str, *, retry_after: float | None = None, context_window: int | None = None
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after
        self.context_window = context_window
        """The true window, where an overflow error gives it."""


def from_response(endpoint: Endpoint, status: int, body: object, headers: Mapping[str, str]) -> ProviderError:
    """`status` is 200 for an error that arrives inside a stream."""
    evidence = str(body).lower()
    kind = _kind(status, evidence)
    said = _message_in(body) or "no reason given"
    if endpoint.key and len(endpoint.key.value) >= 8:
        said = said.replace(endpoint.key.value, "[redacted key]")
    said = one_line(said, 400).rstrip(".")
    code = f" {status}" if status != 200 else ""
    if kind == "auth":
        message = f"{endpoint.name} refused the key ({status}: {said}). {how_to_fix_key(endpoint)}"
    elif kind == "quota":
        message = f"Your {endpoint.name} quota is used up: {said}."
    elif kind == "overflow":
        message = f"The conversation does not fit the model's context window: {said}."
    else:
        message = f"{endpoint.name} error{code}: {said}."
    window = _WINDOW.search(evidence) if kind == "overflow" else None
    return ProviderError(
        kind,
        message,
        retry_after=_retry_after(headers) or _reset_in(evidence),
        context_window=window and int(window[1]),
    )


def unreachable(endpoint: Endpoint, url: object, error: BaseException) -> ProviderError:
    cause = error
    while deeper := cause.__cause__:
        cause = deeper
    reason = one_line(str(cause)) or type(cause).__name__
    return ProviderError("unreachable", f"No connection to {endpoint.name} at {url} ({reason}).")


def cut_short(endpoint: Endpoint) -> ProviderError:
    return ProviderError("server", f"The reply from {endpoint.name} stopped before its end.")


def how_to_fix_key(endpoint: Endpoint) -> str:
    if endpoint.key and endpoint.key.source != endpoint.config.api_key_env:
        return f"It is saved in {endpoint.key.source}: replace it with /login or `prime-tui login`."
    variable = f"Set {endpoint.config.api_key_env} to a valid key, or save" if endpoint.config.api_key_env else "Save"
    return f"{variable} one with /login or `prime-tui login`."


def _kind(status: int, evidence: str) -> Kind:
    if status == 401 or "authentication_error" in evidence:
        return "auth"
    if status == 402 or _QUOTA.search(evidence):
        return "quota"
    if status == 403:
        return "auth"
    if status in (429, 503, 529) or (status == 200 and _THROTTLED.search(evidence)):
        return "throttled"
    if _OVERFLOW.search(evidence):
        return "overflow"
    if status == 413:
        return "too_large"
    # These come before the status, because some servers answer a permanent mistake with a 500.
    if _THINKING.search(evidence):
        return "thinking"
    if _IMAGES.search(evidence) and not _NO_MODEL.search(evidence):
        return "images"
    if status == 404 or _NO_MODEL.search(evidence):
        return "no_model"
    is_transient = status >= 500 or status in (408, 409) or (status == 200 and "invalid" not in evidence)
    return "server" if is_transient else "invalid"


def _message_in(body: object) -> str:
    if isinstance(body, dict):
        return next((found for key in ("message", "error", "detail") if (found := _message_in(body.get(key)))), "")
    return str(body or "")


def _reset_in(evidence: str) -> float | None:
    """Anthropic gives the end of a spending limit only in words."""
    found = re.search(r"regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) utc", evidence)
    try:
        return max(0.0, datetime.fromisoformat(f"{found[1]}T{found[2]}Z").timestamp() - time.time()) if found else None
    except ValueError:
        return None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if value := headers.get(name):
            try:
                seconds = float(value) * scale
            except ValueError:
                date = email.utils.parsedate_tz(value)
                seconds = email.utils.mktime_tz(date) - time.time() if date else math.nan
            if math.isfinite(seconds):
                return max(0.0, seconds)
    return None
