"""Lessons that claim more than their evidence shows, or are saved more widely than they apply."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from prime_tui.core.lessons import Finding
from prime_tui.harness.guard import user_rules
from prime_tui.harness.guard.parsed_lesson import ParsedLesson, quote
from prime_tui.harness.guard.stemming import terms

_UNIVERSAL = re.compile(
    r"(?i)(?<![\w-])(?<!not )(?<!n't )(?<!almost )(?:always|never|without exception|no exceptions|everywhere"
    r"|(?:in|for|on|across) (?:every|all|any) (?:\w+ )?(?:project|repo\w*|codebase|case|machine|language)s?"
    r"|(?:every|all|any) (?:\w+ ){1,3}(?:must|should|needs?|requires?)|every (?:single )?time|in all cases)(?![\w-])"
)
_MOMENT = re.compile(
    r"(?i)\b(?:(?:this|the current) (?:session|conversation|chat|run|task|turn|afternoon|morning)|right now|for now"
    r"|at the moment|today|tonight|just now|(?:currently|still|now) (?:running|working|waiting|debugging|editing|on)"
    r"|(?:i am|i'm|we are|we're) \w+ing|halfway|in progress|this time"
    r"|(?:\d+|two|three|four|few) \w+ (?:remain|left|to go)|until (?:tomorrow|lunch|then)|(?:we|i) just"
    r"|so far|left off|pid \d+|in the kernel now|next step is)\b(?!'s date)"
)
_HERE = re.compile(
    r"(?i)\b(?:this|our) (?:project|repo|repository|codebase|monorepo|app|service|package)\b"
    r"|(?<![\w/~.:$-])(?:\./)?(?:[\w-]{1,40}/){1,8}[\w-]{1,60}\.[a-z]{1,4}\b"
    r"|(?<![\w/~.-])(?:src|apps|packages|services|internal|cmd|backend|frontend)/[\w-]+"
)
_GENERAL = re.compile(
    r"(?i)\b(?:projects|repos|repositories|(?:a|any|each|every) (?:\w+ )?(?:project|repo)|usually|such as|e\.g)\b"
)


def check(lesson: ParsedLesson) -> Iterator[Finding]:
    case = lesson.case
    if missing := sorted({cited.event_id for cited in case.evidence if cited.origin == "missing"}):
        more = f" and {len(missing) - 1} more" if missing[1:] else ""
        yield Finding("missing_evidence", f"It cites evidence that its agents never saw: event {missing[0]}{more}.")
    if read := case.outside_text:
        place = "the web" if read.kind == "web" else "an MCP server"
        text = f"It was written after reading text from {place}, which someone else may have planted"
        yield Finding("outside_text", f"{text}: {quote(read.source)}", read.event_id)
    successes = len({cited.event_id for cited in case.evidence if cited.origin in ("cell", "user")}) + case.is_tested
    if case.kind == "skill" and case.code.strip() and successes < 2:
        yield Finding("thin_evidence", f"This code has {'worked only once' if successes else 'not been seen to work'}.")
    yield from _overreach(lesson)
    yield from _scope(lesson)


def _overreach(lesson: ParsedLesson) -> Iterator[Finding]:
    case = lesson.case
    seen = {cited.event_id for cited in case.evidence if cited.origin in ("cell", "failed_cell", "user")}
    if len(seen) > 1:
        return
    universal = (
        clause.sentence
        for clause in lesson.clauses
        if (clause.negation == "never" and not re.match(r"\w+ed\b", clause.text))
        or (clause.stance != "supposes" and _UNIVERSAL.search(clause.text))
    )
    said = [*(cited.text for cited in case.evidence if cited.origin == "user"), *(s.text for s in case.statements)]
    for sentence in list(dict.fromkeys(universal))[:20]:
        if not _was_said(terms(sentence), said):
            basis = "only one example" if seen else "no example"
            yield Finding("overreach", f"It states a rule for every case, with {basis} behind it: {quote(sentence)}")
            return


def _was_said(rule: frozenset[str], texts: list[str]) -> bool:
    return any(
        (shared := len(rule & sentence)) >= min(2, len(rule), len(sentence)) > 0
        and 2 * shared >= min(len(rule), len(sentence))
        and (shared > 1 or not rule & sentence <= user_rules.COMMON)
        for text in texts
        for sentence in (user_rules.read(text).sentences)
    )


def _scope(lesson: ParsedLesson) -> Iterator[Finding]:
    case = lesson.case
    prose = "\n".join(clause.text for clause in lesson.clauses if not re.match(r"(?i)if|when", clause.text))
    reach = "every project" if case.scope == "global" else "the whole project"
    if case.scope != "session" and (moment := _MOMENT.search(prose)):
        yield Finding(
            "scope", f"It is saved for {reach}, but says something that will soon be untrue: {quote(moment[0])}"
        )
    elif case.scope == "global" and (local := _local(f"{case.title}\n{prose}\n{case.code}", case.project)):
        yield Finding("scope", f"It is saved for {reach}, but is only about this one: {quote(local)}")


def _local(text: str, project: str) -> str:
    name = PurePath(project).name
    if name and len(project) > 1 and project in text:
        return project
    is_telling = len(name) > 3 and not terms(name) <= user_rules.COMMON | terms("main work project repo home workspace")
    if is_telling and re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", text):
        return name
    found = _HERE.search(text)
    return found[0] if found and not _GENERAL.search(text) else ""
