"""Reading a rule out of a refusal, so that the request can be sent again in a form that the server takes."""

import re

from prime_tui.core.dialects import EFFORTS, Demand, Rules
from prime_tui.core.thinking import ThinkingLevel
from prime_tui.providers.errors import ProviderError
from prime_tui.providers.types import ModelSpec, Request

_REPLY_CAPS = {"high": 64_000, "xhigh": 128_000, "max": 128_000}
_SMALLEST_LIMIT = 256
_SMALLEST_WINDOW = 4000
_DEMANDS: dict[Demand, re.Pattern[str]] = {
    "call_signature": re.compile(r"missing a thought.signature"),
    "reasoning_content": re.compile(
        r"reasoning_content.{0,80}(missing|required|must be passed)|missing.{0,20}reasoning_content"
    ),
    "short_call_ids": re.compile(r"call id.{0,120}length of 9"),
    "reply_after_results": re.compile(r"role \W*user\W* after role \W*tool|expected last role user or tool"),
    "thinking_budget": re.compile(r"adaptive.{0,40}(not supported|does not match)"),
}
_NOT_TAKEN = re.compile(
    r"not permitted|extra_forbidden|unknown (name|field|parameter)|unrecognized|unsupported|not support|"
    r"additional propert|must be verified|only.{0,20}enabled"
)
# The fields that a request can do without. A name that a dot follows is only the way to the one that is meant.
_OPTIONAL = re.compile(
    r"\b(stream_options|store|include|prompt_cache_key|cache_control|ttl|eager_input_streaming|max_completion_tokens|"
    r"max_tokens|reasoning_content|reasoning_details|extra_content|chat_template_kwargs|output_config|summary|phase|"
    r"disabled)\b(?!\.\w)"
)
_NAMED = re.compile(r"""(?:property|unknown (?:name|field|parameter):?) \\*['"`](?:[\w.\[\]]*\.)?(\w{1,60})\\*['"`]""")
_NEEDED = {"model", "messages", "input", "tools", "stream", "role", "content", "tool_calls", "system", "instructions"}
_ABOUT_EFFORT = re.compile(
    r"effort|valid levels|(reasoning|thinking) is mandatory|does not support thinking|think value|"
    rf"unsupported value: \W*({'|'.join(EFFORTS)})\W"
)
_NO_EFFORT_AT_ALL = re.compile(
    r"(support|unsupported|unknown|unrecognized) (the )?(request )?(effort )?(parameter|name|field|argument|thinking)|"
    r"extra.(inputs|forbidden)|property"
)
_CHOICES = re.compile(r"(?:supported (?:values|levels)|valid (?:levels|values)|one of|should be|must be)(.{1,150})")
_ABOUT_CAP = re.compile(r"max_?(completion_?|output_?)?tokens")
_TOO_LARGE_A_MINUTE = re.compile(r"request too large.{0,300}?limit:? (\d{1,9})")


def effort_for(level: ThinkingLevel, supported: tuple[str, ...] | None) -> str | None:
    """The nearest that the server takes. It is only none if that was asked for."""
    if level == "default":
        return None
    wanted = "none" if level == "off" else level
    choices = [each for each in (EFFORTS if supported is None else supported) if each != "none" or level == "off"]
    return min(choices, key=lambda each: abs(EFFORTS.index(each) - EFFORTS.index(wanted)), default=None)


def usual_reply_cap(level: ThinkingLevel) -> int:
    return _REPLY_CAPS.get(level, 32_000)


def stated_in(error: ProviderError, model: ModelSpec, request: Request) -> Rules:
    said = error.evidence
    if found := _TOO_LARGE_A_MINUTE.search(said):
        if "output tokens per min" in said:
            return Rules(max_output_tokens=int(found[1]) if int(found[1]) >= _SMALLEST_LIMIT else None)
        return Rules(tokens_per_minute=int(found[1]) if int(found[1]) >= _SMALLEST_WINDOW else None)
    if error.kind not in ("invalid", "thinking", "images"):
        return Rules()
    if demands := tuple(demand for demand, pattern in _DEMANDS.items() if pattern.search(said)):
        return Rules(demands=demands)
    if _ABOUT_EFFORT.search(said) and (sent := effort_for(request.thinking, model.rules.efforts)):
        return Rules(efforts=_efforts(said, sent, model.rules.efforts or EFFORTS))
    if _NOT_TAKEN.search(said) and (found := _NAMED.search(said) or _OPTIONAL.search(said)):
        if found[1] == "cache_control" and model.api == "anthropic" and "block_markers" not in model.rules.demands:
            return Rules(demands=("block_markers",))
        # A reply's cap is what keeps a budget, so it may change its name but never go.
        is_last_cap = _ABOUT_CAP.match(found[1]) and (
            model.api != "openai-chat" or any(map(_ABOUT_CAP.match, model.rules.refused_fields))
        )
        if found[1] not in _NEEDED and not is_last_cap:
            return Rules(refused_fields=(found[1],))
    if _ABOUT_CAP.search(said) and request.max_tokens:
        numbers = map(int, re.findall(r"(?<![\w.-])\d{3,9}(?![\w-])", error.reason))
        return Rules(max_output_tokens=max((n for n in numbers if 1000 <= n < request.max_tokens), default=None))
    return Rules()


def affordable_reply(error: ProviderError) -> int | None:
    found = re.search(r"can only afford (\d{1,9})", error.evidence)
    return int(found[1]) if found and int(found[1]) >= _SMALLEST_LIMIT else None


def _efforts(said: str, sent: str, before: tuple[str, ...]) -> tuple[str, ...]:
    choices = _CHOICES.search(said)
    if named := [each for each in EFFORTS if choices and re.search(rf"\b{each}\b", choices[1])]:
        return tuple(each for each in named if each != sent)
    return () if _NO_EFFORT_AT_ALL.search(said) else tuple(each for each in before if each != sent)
