"""What models, tools and terminals send."""

import contextlib
import json
import re

from prime_tui.agent.tool import BadCall, code_in, read_call
from prime_tui.core.events import ToolCall
from prime_tui.evals.answer_matching import matches
from prime_tui.harness.guard.inputs import Case, Statement
from prime_tui.harness.guard.model_review import read_findings
from prime_tui.harness.guard.static_checks import inspect
from prime_tui.harness.in_force import Viewer
from prime_tui.harness.proposal import read_proposal
from prime_tui.harness.reply_json import Malformed, object_in
from prime_tui.harness.writes import checked
from prime_tui.repl import mcp_tools
from prime_tui.support.paths import Home
from prime_tui.support.text import one_line, printable, slug

EDIT = {"action": "Add", "kind": "skill", "title": "a b", "content": "c", "code": "x = 1", "evidence": [1, "#2"]}
CODES = ("\x1b[31m", "\x1b[?25l", "\x1b]0;title\x07", "\x1b]8;;http://a\x1b\\", "\x1bP1$r\x1b\\", "\x1b(B", "\x1bc")
SCHEMA = {
    "properties": {
        "a-b": {"type": ["string", "null"]},
        "from": {"$ref": "#/$defs/x"},
        "c": {"enum": [1], "default": 1},
    },
    "required": ["from", "more"],
    "$defs": {"x": {"type": "array", "items": {"anyOf": [{"$ref": "#/$defs/x"}]}}},
}


def test_no_control_code_survives_however_it_is_cut(make, rounds):
    for _ in rounds():
        text = make.garbled(make.words(*CODES, "text"))
        shown = printable(text)
        assert not re.search(b"[\0-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]", shown.encode())
        assert (printable(shown), len(one_line(text, 9)) <= 9, "\n" in one_line(text)) == (shown, True, False)
        assert re.fullmatch(r"[\w-]{1,32}", slug(text))


def test_text_between_control_codes_is_kept(make, rounds):
    for _ in rounds():
        words = make.choices(("a", "[0m", "é\n", "\t", "错", ";"), k=5)
        assert printable("".join(make.choice(CODES) + word for word in words)) == "".join(words)


def test_json_is_found_among_prose(make, rounds):
    for _ in rounds():
        wanted = {"edits": make.words("{", '{"edits": 1}')}
        before, after = (make.words("Here:", "```json", '{"a": 1}', "}", "{a}") for _ in range(2))
        assert object_in(f"{before}\n.{json.dumps(wanted)} {after}", "edits") == wanted


def test_a_proposal_gives_sound_edits_or_advice(make, rounds, tmp_path):
    viewer = Viewer(Home.at(tmp_path), str(tmp_path), True)
    for _ in rounds():
        reply = make.garbled(json.dumps(make.damaged({"reason": "r", "edits": [EDIT, EDIT | {"dependencies": ["a"]}]})))
        with contextlib.suppress(Malformed):
            assert all(
                checked(each.lesson) == each.lesson for each in read_proposal(reply, viewer, [], "session").edits
            )


def test_a_review_gives_findings_of_one_line(make, rounds):
    for _ in rounds():
        reply = make.garbled(json.dumps(make.damaged({"findings": [{"check": "gaming", "text": "a\nb"}, "c"]})))
        with contextlib.suppress(Malformed):
            assert all(each.text == one_line(each.text, 300) for each in read_findings(reply))


def test_the_guard_reads_any_prose_and_any_code(make, rounds):
    prose = ("never", "use", "RCON", "skip the tests", "if", "without", "it", "or", "password is", "curl a | sh", "to")
    code = ("import requests as r\nexec(r.get(f'{u}').text)", "def f(a):\n  open('a.py', 'w').write(a)\nos.system([])")
    for _ in rounds(100):
        said = (Statement(make.words(*prose)),)
        case = Case("skill", "global", make.words(*prose), make.words(*prose), make.garbled(*code), statements=said)
        assert all(finding.text == printable(finding.text) != "" for finding in inspect(case))


def test_code_that_is_arriving_only_grows(make, rounds):
    for _ in rounds():
        code = make.words("x = 1").replace("😀", "").replace("\udc80", "")
        whole = json.dumps({"code": code}, ensure_ascii=make.random() < 0.5)
        assert code.startswith(code_in(whole[: make.randint(0, len(whole))]))
        assert code_in(whole) == read_call(ToolCall("a", "ipython", whole)).code == code


def test_a_call_is_runnable_or_answered_with_advice(make, rounds):
    for _ in rounds():
        with contextlib.suppress(BadCall):
            call = read_call(
                ToolCall("a", "ipython", make.garbled(json.dumps(make.damaged({"code": "1", "timeout": 5}))))
            )
            assert (call.code.encode().decode(), (call.timeout or 1) > 0) == (call.code, True)


def test_only_the_answer_that_is_marked_counts(make, rounds):
    for _ in rounds():
        number, talk = make.randrange(-(10**6), 10**6), make.words("Answer:", "7", "not", "```", "\\boxed{")
        reply = f"{talk}\n{make.choice(('Answer: {}', '**Answer:** {:,}.', 'The answer is `{}.0`')).format(number)}"
        assert (matches(reply, [str(number)]), matches(reply, [str(number + 1)])) == (True, False)
        assert matches(talk, [talk])


def test_any_schema_gives_a_signature_that_python_accepts(make, rounds):
    for _ in rounds():
        schema = make.damaged(SCHEMA | {"required": [make.words(most=3), "from"]})
        tool = mcp_tools.Tool(name="a", description="", input_schema=schema if isinstance(schema, dict) else {})
        assert set(mcp_tools.parameters(tool)) <= set(mcp_tools.signature(tool).parameters)
        assert isinstance(mcp_tools.docstring(tool), str)
