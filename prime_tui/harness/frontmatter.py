"""The YAML at the top of a skill, a prompt command or a subagent spec."""

import re

from prime_tui.support.syntax import MAX_DEPTH, line_at

MAX_CHARACTERS = 20_000
_FRONTMATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^([A-Za-z][\w-]*)[ \t]*:(.*(?:\n(?:[ \t].*|$))*)", re.MULTILINE)


def split_frontmatter(text: str, problems: list[str], *, is_optional: bool = False) -> tuple[dict[str, str], str]:
    """Many published skills are not valid YAML, most often for a colon in the description."""
    found = _FRONTMATTER.match(text)
    if found is None:
        if not is_optional:
            problems.append("It does not begin with a frontmatter between two lines of ---.")
        return {}, text.strip()
    header, body = found[1][:MAX_CHARACTERS], text[found.end() :].strip()
    if len(found[1]) > MAX_CHARACTERS:
        problems.append(f"Only the first {MAX_CHARACTERS:,} characters of its frontmatter are read.")
    values = _as_yaml(header, line_at(text, found.start(1)), problems)
    is_cut_by_a_hash = re.search(r"(?mi)^description:[ \t]*[^\s\"'>|#].* #\S", header)
    as_written = {key.lower(): _unquoted(value.strip()) for key, value in _FIELD.findall(header)}
    if not values or not isinstance(values.get("description", ""), str) or is_cut_by_a_hash:
        values = {**as_written}
    # A list stays as it was written, since `argument-hint: [file]` is meant as text.
    values = {key: each if isinstance(each, str) else as_written.get(key, "") for key, each in values.items()}
    # An escape can spell half of a character, which would never equal its stored copy.
    return {key: each.encode(errors="replace").decode() for key, each in values.items() if isinstance(each, str)}, body


def _as_yaml(header: str, first_line: int, problems: list[str]) -> dict[str, object]:
    import yaml

    try:
        depth = 0
        for event in yaml.parse(header, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                problems.append(f"Its frontmatter is more than {MAX_DEPTH} levels deep, so it was read line by line.")
                return {}
        values = yaml.load(header, yaml.BaseLoader)  # Only strings, lists and tables.
    except (yaml.YAMLError, ValueError, OverflowError) as error:  # The last two are for an escape past Unicode.
        mark = getattr(error, "problem_mark", None)
        line = f" at line {first_line + mark.line}" if mark else ""
        problems.append(f"Its frontmatter is not valid YAML{line}, so it was read line by line.")
        return {}
    return {key.lower(): value for key, value in values.items()} if isinstance(values, dict) else {}


def _unquoted(value: str) -> str:
    return value[1:-1] if value[:1] in ("'", '"') and value[-1] == value[0] else re.sub(r"^[>|][+-]?\s+", "", value)
