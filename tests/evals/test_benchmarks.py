"""Partial credit, comparing two configurations, and the converters."""

import asyncio
import json
import os
import signal

import pytest
from atif import Trajectory

from prime_tui.api import UsageError
from prime_tui.cli.arguments.parser import parse, parse_versus
from prime_tui.evals import oolong, polyglot
from prime_tui.evals.results_file import Run
from prime_tui.evals.task_file import read_suite
from prime_tui.evals.trial import judge
from tests.support import cell

ROW = {"id": 1, "question": "How many?", "answer": "3", "context_window_text": "a b c"}


def write_lines(path, *lines):
    path.write_text("".join(json.dumps(each) + "\n" for each in lines))


@pytest.mark.parametrize(
    ("scorer", "expected", "reply", "score"),
    [
        ("oolong-number", "10", "Answer: **10**", 1),
        ("oolong-number", "10", "So: Answer: [12]", 0.75**2),
        ("oolong-number", "10", "Answer: about 10", 0),
        ("oolong", "spam", "Label: spam", 1),
        ("oolong", "spam", "Label: Spam", 0),
        ("oolong", "more common than", "Answer: spam is more common than ham", 1),
        ("oolong-date", "2023-01-05", "Date: 01/05/2023", 1),
        ("oolong-date", "2023-01-05", "Date: never", 0),
        ("oolong-real", "4", r"It is \boxed{3}.", 0.75),
        ("oolong-real", "Fireball", r"\boxed{\text{fireball}}", 1),
        ("oolong-real", "a, b, c, d", r"\boxed{a, c, x}", 0.5),
        ("oolong-real", "4", "4", 0),
    ],
)
def test_oolongs_scores(scorer, expected, reply, score):
    assert oolong.SCORERS[scorer](reply, expected) == score


async def test_oolong_is_converted_and_earns_partial_credit(command, project, model):
    row = {"context_len": 9, "context_window_text": "a b c", "answer_type": "ANSWER_TYPE.NUMERIC", "answer": "[3]"}
    dated = {"id": 2, "question": "When?", "answer_type": "ANSWER_TYPE.DATE", "answer": "[datetime.date(2023, 1, 5)]"}
    too_long = {"id": 3, "question": "?", "context_len": 5000}
    write_lines(project / "rows.jsonl", row | {"id": 1, "question": "How many?"}, row | dated, row | too_long)
    assert (await command("convert", "oolong", "rows.jsonl", "-o", "set", "--max-context=1k"))[0] == 0
    assert len(list(project.glob("set/contexts/*"))) == 1
    model.otherwise = lambda seen: "Date: 01/05/2023" if "When?" in seen.said else "Answer: 4"
    status, out, _ = await command("eval", "set/tasks.jsonl", "--trajectories", "-o", "out")
    assert (status, "scored 0.75" in out, "Score        88%" in out, "Pass rate    50%" in out) == (0, True, True, True)
    written = [
        Trajectory.model_validate_json(each.read_text()) for each in project.glob("out/eval-trajectories/*.json")
    ]
    assert {each.extra["task"]: each.extra["score"] for each in written} == {"1": 0.75, "2": 1}


async def test_a_check_gives_a_score(command, project, model):
    checks = ["echo 0.25 > $F", "echo 0.5 > $F; false", "echo 1 > $F; false", "echo 1.0 > $F", "echo 80 > $F", "true"]
    write_lines(project / "t.jsonl", *({"prompt": "Go.", "check": f"F=$EVAL_SCORE_FILE; {each}"} for each in checks))
    model.otherwise = "Done."
    summary = json.loads((await command("eval", "t.jsonl", "--json"))[1])
    assert [each["score"] for each in summary["runs"]] == [0.25, 0.5, 0, 1, None, 1]
    assert (summary["score"]["value"], summary["pass_rate"]["value"], summary["errors"]) == (0.55, 0.4, 1)


def test_a_trial_can_be_won_by_partial_credit():
    def run(task, score):
        return Run(key="", configuration="", task=task, content=task, repeat=1, status="failed", score=score, tokens=9)

    trial = judge([(run(str(each), 0.1), run(str(each), 0.9)) for each in range(12)], "tasks")
    assert (trial.verdict, trial.passed) == ("better", (0, 0))
    assert trial.story == "It took the mean score on 12 tasks from 10% to 90%, for the same cost"
    assert str(trial).startswith("better: score +80 points")


async def test_two_configurations_are_compared_in_pairs(command, project, model):
    write_lines(project / "t.jsonl", *({"prompt": f"What is {each} + 0?", "expected": each} for each in range(1, 8)))
    model.otherwise = lambda seen: seen.said.partition("What is ")[2][0] if seen.body["model"] == "other" else "1"
    assert (await command("eval", "t.jsonl", "-o", "out"))[0] == 0
    words = ("eval", "t.jsonl", "-o", "out", "--versus", "--model chat/other")
    both = json.loads((await command(*words, "--json"))[1])
    assert (len(model.requests), both["passed"], both["versus"]["passed"], both["versus"]["model"]) == (
        14,
        1,
        7,
        "chat/other",
    )
    assert (both["comparison"]["verdict"], both["comparison"]["difference"]) == ("better", 6 / 7)
    assert "B higher in 6, A higher in 0, 1 tie" in (await command(*words))[1]
    assert (
        "<td>task-2 #1</td><td>0.00</td><td>1.00</td><td>+1.00</td>" in (project / "out/eval-report.html").read_text()
    )
    assert "changes nothing" in (await command(*words[:-1], "--model chat/main"))[2]


async def test_a_polyglot_exercise_hides_its_tests_and_its_solution(command, project, model):
    files = {
        ".meta/config.json": json.dumps({"files": {"solution": ["twice.py"], "test": ["twice_test.py"]}}),
        ".meta/example.py": "def twice(n): return 2 * n",
        ".docs/instructions.md": "Double a number.",
        "twice.py": "def twice(n): pass",
        "twice_test.py": "import unittest, twice\nclass T(unittest.TestCase):\n def test(s): assert twice.twice(2) == 4",
    }
    for name, text in files.items():
        (path := project / "clone/python/exercises/practice/twice" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert (await command("convert", "polyglot", "clone", "-o", "set"))[0] == 0
    assert "is in use" in (await command("convert", "polyglot", "clone", "-o", "set"))[2]
    model.will("I did nothing.", cell("!ls -A\n!echo 'def twice(n): return n + n' > twice.py"), "Done.")
    runs = json.loads((await command("eval", "set/tasks.jsonl", "--repeats=2", "-j1", "--json"))[1])["runs"]
    assert ([each["status"] for each in runs], model.last.results[0].split()) == (
        ["failed", "passed"],
        [".git", "twice.py"],
    )
    assert "Double a number.\n\nWrite your solution in twice.py." in model.last.said
    with pytest.raises(UsageError, match="Did you mean rust"):
        polyglot.convert(project / "clone", project / "other", ["rsut"], None)


@pytest.mark.parametrize("unlisted", ["tests/leak.rs", "src/test/java/TreeTest.java", "cases_test.go"])
def test_a_test_file_that_an_exercise_does_not_list_is_hidden_too(unlisted, tmp_path):
    config = json.dumps({"files": {"solution": ["src/lib.rs"], "test": []}})
    for name, text in {".meta/config.json": config, "src/lib.rs": "", unlisted: ""}.items():
        (path := tmp_path / "rust/exercises/practice/list" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    polyglot.convert(tmp_path, tmp_path / "set", ["rust"], None)
    assert [each.name for each in (tmp_path / "set/start").rglob("*.*")] == ["lib.rs"]
    assert (tmp_path / "set/tests/rust/list" / unlisted).exists()


async def test_a_conversion_that_fails_can_be_run_again(command, project):
    words = ("convert", "oolong", "ROWS.JSONL", "-o", "set")
    write_lines(project / "ROWS.JSONL")
    assert "has no rows" in (await command(*words))[2]
    write_lines(project / "ROWS.JSONL", ROW, ROW | {"id": 2, "context_window_text": None})
    assert "of row 2 must be text" in (await command(*words))[2]
    write_lines(project / "ROWS.JSONL", ROW)
    assert "Cannot convert into" in (await command(*words[:-1], "ROWS.JSONL/set"))[2]
    assert (await command(*words))[0] == 0


async def test_one_ctrl_c_stops_a_conversion(command, project):
    os.mkfifo(project / "rows.jsonl")
    process = await command.start("convert", "oolong", "rows.jsonl", "-o", "set")
    with await asyncio.to_thread(open, project / "rows.jsonl", "w"):
        process.send_signal(signal.SIGINT)
        assert await asyncio.wait_for(process.wait(), 20) == 130


def test_a_scorer_that_does_not_exist_is_named(tmp_path):
    write_lines(tmp_path / "t.jsonl", {"prompt": "?", "expected": 1, "scorer": "oolong-numbr"})
    with pytest.raises(UsageError, match=r"line 1: there is no scorer 'oolong-numbr'\. Did you mean oolong-number"):
        read_suite(tmp_path / "t.jsonl")


@pytest.mark.parametrize("line", ["convert this to rust", "convert polyglot files to utf-8", "arc play is broken"])
def test_words_that_were_a_prompt_still_are(line):
    assert parse(line.split()).command is None


@pytest.mark.parametrize("line", ["convert oolong rows.jsonl", "convert polyglot clone", "arc play ez01"])
def test_a_command_that_lacks_a_flag_is_not_sent_to_the_model(line):
    with pytest.raises(UsageError, match="--help"):
        parse(line.split())


def test_versus_names_the_flags_that_it_takes():
    with pytest.raises(UsageError, match=r"does not take '--repeats'\. It takes --model, .*--no-harness"):
        parse_versus(parse(["eval", "t.jsonl", "--versus", "--repeats 2"]))
