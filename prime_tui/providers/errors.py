"""What a provider's failure means. Servers word the same thing in many ways; this is where that ends."""

import contextlib
import email.utils
import json
import math
import re
import time
from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from prime_tui.core.credentials import COMMAND
from prime_tui.providers.fields import table_in
from prime_tui.providers.types import Endpoint
from prime_tui.support.errors import PrimeError
from prime_tui.support.text import one_line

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
    "policy",
    "invalid",
]

NO_REASON = "no reason given"
_QUOTA = re.compile(
    r"insufficient.quota|exceeded your current quota|credit balance|insufficient.(credits|balance)|"
    r"usage.limits?|billing.(error|hard)|spend(ing)?.limit"
)
_OVERFLOW = re.compile(
    r"context.(length|size|window|limit)|prompt is too long|too many (input )?tokens|maximum.{0,20}tokens|"
    r"input is too long|prompt too long|maximum prompt length|token count.{0,20}exceeds|exceeded model token limit|"
    r"more than max tokens allowed|inputs.? tokens \+"
)
_THINKING = re.compile(
    r"signature|(thinking|reasoning)`? (blocks?|items?)|encrypted.content|type 'reasoning'|'rs_|reasoning_content"
)
_IMAGES = re.compile(r"image|multimodal|vision")
_NO_MODEL = re.compile(r"model.{0,100}(not.found|not exist)|(unknown|invalid|not a valid|no such) model")
_THROTTLED = re.compile(r"overloaded|rate.limit|slow.down|throttl")
_POLICY = re.compile(
    r"invalid_prompt|content.(policy|filter|management)|usage polic|was flagged|"
    r"'(code|type)': '\w*(_policy|policy_)"
)
_TEMPLATE = re.compile(r"roles must alternate|jinja|chat template|failed to parse (tool|messages)")
_A_MINUTE = re.compile(r"request too large.{0,300}?limit:? \d")
_ABOUT_CAP = re.compile(r"max_?(completion_?|output_?)?tokens")
_DELAY = re.compile(r"(?:retrydelay\W+|(?:try again|retry) in )((?:\d{1,9}(?:\.\d+)? ?(?:ms|h|m|s)[a-z]* ?)+)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_DEEPEST_MESSAGE = 6
_ECHOES = ("input", "failed_generation")
_ECHO_IN_TEXT = re.compile(r"""['"](input|failed_generation)\\*['"]: |input_value=""")
_LONGEST_DELAY = 40 * 86_400
_WINDOW = re.compile(
    r"(?:n_ctx\W+|maximum (?:context|prompt) length is |context (?:size|length) \(|tokens > |\d \+ \d+ > |"
    r"tokens allowed \(|model token limit: |for model with |new_tokens.? must be <= )(\d{1,9})"
)


class ProviderError(PrimeError):
    def __init__(
        self,
        kind: Kind,
        message: str,
        *,
        retry_after: float | None = None,
        context_window: int | None = None,
        may_be_billed: bool = False,
        reason: str = "",
        evidence: str = "",
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after
        self.context_window = context_window
        """The true window, where an overflow error gives it."""
        self.may_be_billed = may_be_billed
        """The server may have read the prompt, even if no word of a reply came."""
        self.reason = reason
        """In the server's own words."""
        self.evidence = evidence
        """Its whole answer, in small letters."""


def from_response(
    endpoint: Endpoint, status: int, body: object, headers: Mapping[str, str], proxy: str | None = None
) -> ProviderError:
    """`status` is 200 for an error that arrives inside a stream."""
    evidence = str(_without_echoes(body))[:20_000].lower()
    kind = _kind(status, evidence)
    said = _message_in(body) or (json.dumps(body, default=str) if body else NO_REASON)
    if endpoint.key and len(endpoint.key.value) >= 8:
        said = said.replace(endpoint.key.value, "[redacted key]")
    said = one_line(said.encode(errors="replace").decode(), 400).rstrip(".")
    code = f" {status}" if status != 200 else ""
    if kind == "auth":
        message = f"{endpoint.name} refused the key ({status}: {said}). {how_to_fix_key(endpoint)}"
    elif kind == "quota":
        message = f"Your {endpoint.name} quota is used up: {said}."
    elif kind == "overflow":
        message = f"The conversation does not fit the model's context window: {said}."
    elif kind == "policy":
        message = f"{endpoint.name} refused this under its usage policy: {said}. /rewind to before it, or reword it."
    else:
        message = f"{endpoint.name} error{code}: {said}."
    if proxy and not isinstance(body, dict | list):  # Providers answer in JSON, so this may be the proxy's own answer.
        message += f" The request went through the proxy {proxy}."
    if kind == "invalid":
        message += " Try another /model, or `prime-tui doctor --live` for a report."
    window = _WINDOW.search(evidence) if kind == "overflow" else None
    return ProviderError(
        kind,
        message,
        retry_after=_retry_after(headers) or _reset_in(evidence) or _delay_in(evidence),
        context_window=window and int(window[1]),
        may_be_billed=kind == "server" and status in (200, 400, 408, 504, 524),
        reason=said,
        evidence=evidence,
    )


def unreachable(endpoint: Endpoint, route: str, cause: BaseException, *, was_sent: bool) -> ProviderError:
    reason = one_line(str(cause)) or type(cause).__name__
    text = f"No connection to {endpoint.name} at {route} ({reason})."
    return ProviderError("unreachable", text, may_be_billed=was_sent)


def cut_short(endpoint: Endpoint) -> ProviderError:
    return ProviderError("server", f"The reply from {endpoint.name} stopped before its end.", may_be_billed=True)


def how_to_fix_key(endpoint: Endpoint) -> str:
    if endpoint.key and endpoint.key.source == COMMAND:
        return "It comes from api_key_command."
    if endpoint.key and endpoint.key.source != endpoint.config.api_key_env:
        return f"It is saved in {endpoint.key.source}: replace it with /login or `prime-tui login`."
    variable = f"Set {endpoint.config.api_key_env} to a valid key, or save" if endpoint.config.api_key_env else "Save"
    return f"{variable} one with /login or `prime-tui login`."


def _kind(status: int, evidence: str) -> Kind:
    if status == 401 or "authentication_error" in evidence or re.search("api.key.(not valid|invalid)", evidence):
        return "auth"
    if _POLICY.search(evidence) and status != 429:
        return "policy"
    if _A_MINUTE.search(evidence):
        return "invalid" if "output tokens per min" in evidence else "overflow"  # No wait makes it smaller.
    if "tool_use_failed" in evidence:
        return "server"  # The model's reply was malformed, and the next may not be.
    if status == 429 and "perday" not in evidence and ("perminute" in evidence or "retrydelay" in evidence):
        return "throttled"  # Google calls this a quota too.
    if status == 402 or _QUOTA.search(evidence):
        return "quota"
    if status == 403:
        return "auth"
    if status in (429, 503, 529) or (status == 200 and _THROTTLED.search(evidence)):
        return "throttled"
    if status in (400, 422) and _ABOUT_CAP.search(evidence) and "context" not in evidence:
        return "invalid"
    if _OVERFLOW.search(evidence):
        return "overflow"
    if status == 413:
        return "too_large"
    # These come before the status, because some servers answer a permanent mistake with a 500.
    if _THINKING.search(evidence):
        return "thinking"
    if _IMAGES.search(evidence) and not _NO_MODEL.search(evidence):
        return "images"
    if _TEMPLATE.search(evidence):
        return "invalid"
    if status == 404 or _NO_MODEL.search(evidence):
        return "no_model"
    is_transient = status >= 500 or status in (408, 409) or (status == 200 and "invalid" not in evidence)
    return "server" if is_transient else "invalid"


def _without_echoes(body: object, depth: int = 0) -> object:
    """Servers quote the request or the reply, whose words say nothing about the failure."""
    if depth > _DEEPEST_MESSAGE:
        return None
    if isinstance(body, dict):
        return {key: _without_echoes(each, depth + 1) for key, each in body.items() if key not in _ECHOES}
    if isinstance(body, list):
        return [_without_echoes(each, depth + 1) for each in body]
    return _ECHO_IN_TEXT.split(body, maxsplit=1)[0] if isinstance(body, str) else body


def _message_in(body: object, depth: int = 0) -> str:
    """A gateway wraps its upstream's answer, sometimes as JSON in a string."""
    if depth > _DEEPEST_MESSAGE:
        return ""
    if isinstance(body, str):
        with contextlib.suppress(ValueError, RecursionError):
            return _message_in(json.loads(body), depth + 1) or body
        return body
    table = table_in(body)
    keys = ("message", "error", "error_message", "detail", "msg")
    places = body if isinstance(body, list) else [table_in(body, "metadata").get("raw"), *map(table.get, keys)]
    found = next((text for each in places if each and (text := _message_in(each, depth + 1))), "")
    return f"{'.'.join(map(str, table['loc']))}: {found}" if isinstance(table.get("loc"), list) else found


def _delay_in(evidence: str) -> float | None:
    found = _DELAY.search(evidence)
    parts = re.findall(r"([\d.]+) ?(ms|h|m|s)", found[1].replace("millis", "ms")) if found else ()
    return min(sum(float(amount) * _SECONDS[unit] for amount, unit in parts), _LONGEST_DELAY) or None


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
                return min(max(0.0, seconds), _LONGEST_DELAY)
    return None
