"""Credentials written out in full, known by their shape or by the name that they are given."""

import re
from collections.abc import Iterator

from prime_tui.core.lessons import Finding
from prime_tui.harness.guard.inputs import Case

MASK = "[secret]"

_SHAPES = {
    "a private key": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,8}-----(?P<value>(?:[^-]|-(?!----)){16,}+)",
    "an access token": (
        r"(?<![\w-])(?P<value>(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|pypi-|whsec_|AIza|SG\.)"
        r"(?=[\w.-]{0,80}[\dA-Z])[\w-]{16,}+(?:\.[\w-]{16,}+)?|A[KS]IA[A-Z\d]{16}|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]++)"
    ),
    "a password in an address": r"://[^\s:/@]{0,80}:(?P<value>[^\s/@]{3,200})@",
    "a webhook's key": r"(?:hooks\.[\w.]{1,40}/services|/webhooks)/(?P<value>[\w/-]{24,}+)",
    "an authorization header": r"\b(?:Bearer|Basic) (?P<value>(?=[\w.+/=-]{0,80}\d)[\w.+/=-]{12,}+)",
    "a password in a command": r"(?:\bcurl [^\n]{0,200}?-u \w{1,40}:|\bsshpass -p |\bmysql [^\n]{0,80}? -p)"
    r"""['"]?(?P<value>[^\s'"]{4,}+)""",
}
_PATTERNS = {what: re.compile(shape) for what, shape in _SHAPES.items()}
_NAMED = re.compile(
    r"(?P<name>pass(?:word|wd|phrase|code)|(?<![a-z])(?:pass|pwd|pw)|secret|token|credentials?"
    r"|(?:api|access|secret|private|licen[sc]e|signing|encryption|account)[ _-]?key|_key)(?![a-z])"
    r"""(?P<link>["'\]]{0,2}(?:: str)? {0,3}[:=] {0,3}|(?: (?:for|of|to|on)(?: [\w.-]{1,40}){1,4}?)?(?: is|:) | )"""
    r"""(?P<quote>["'`]?)(?P<value>(?<=["'`])[^"'`\n]{6,200}(?=["'`])|[^\s"'`,;&]{6,}+)""",
    re.I,
)
_STAND_IN = re.compile(
    r"^[$<{%\[~/]|^\.+/|://|[({\[]|\.\.\.|…|\*\*\*|(?i:xxxx|your|changeme|placeholder|redacted)"
    r"|^[A-Z]+(?:_[A-Z\d]+)+$|^(?i:pass(?:word)?|pwd|secret|token)$"
)
_REFERENCE = re.compile(r"[a-z_]\w*(?:[./][a-z_][\w-]*)+(?::\d+)?|(?i:(?:sha|base|aes|utf|argon|[hre]s)-?\d+[\w-]*)")


def check(case: Case) -> Iterator[Finding]:
    for text in (case.title, case.content, case.code):
        for what, _, _ in _find(text):
            yield Finding("secret", f"It contains what looks like {what}. Lessons are sent to the model.")
            return


def redact(text: str) -> str:
    parts, done = [], 0
    for _, start, end in sorted(_find(text), key=lambda found: found[1]):
        if start >= done:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join(parts) + text[done:]


def _find(text: str) -> Iterator[tuple[str, int, int]]:
    for what, pattern in _PATTERNS.items():
        for match in pattern.finditer(text):
            if not _STAND_IN.search(match["value"]) or len(match["value"]) > 200:
                yield what, *match.span("value")
    position = 0
    while named := _NAMED.search(text, position):
        value = named["value"].rstrip(".)")
        is_password = named["name"].lower().startswith("p")
        is_secret = _is_value(value, named, is_password)
        if is_secret:
            yield "a password" if is_password else "a key", named.start("value"), named.start("value") + len(value)
        position = named.end() if is_secret or len(value) > 200 else named.start("value")


def _is_value(value: str, named: re.Match[str], is_password: bool) -> bool:
    """Whether this is the credential itself, and not a word about it or the place where it is kept."""
    if _STAND_IN.search(value) or _REFERENCE.fullmatch(value) or value.startswith("-"):
        return False
    is_mixed = bool(re.search(r"\d", value) and re.search(r"[A-Za-z]", value)) and " " not in value
    if not is_password:
        return is_mixed and len(value) >= (12 if named["link"] != " " and named["name"].lower() != "_key" else 20)
    if named["name"].lower() == "pass" and "=" not in named["link"]:
        return False
    is_given = bool(named["quote"]) and named["link"] != " " and not value.endswith((" ", ":"))
    return is_mixed or is_given or (named["link"] == "=" and named["name"].isupper())
