"""The pages on the Python API: their examples, run as they are written, and the names that the reference offers."""

import dataclasses
import inspect
import re
from typing import get_args

import pytest

from prime_tui import api
from tests.docs.pages import examples, prose, rows, spans
from tests.release.facts import PYTHON_MEMBERS
from tests.support import cell

PAGE = "reference/python"
EXAMPLES = examples("python", "python", PAGE).values()
SCRIPTS = {
    "first": ([cell("6 * 7"), "A typo."], "cell: 42\ndone A typo.\n"),
    "approval": ([cell("shutil.rmtree('build')"), cell("1"), lambda seen: seen.results[0]], "Delete nothing.\n"),
    "goal": ([cell("open('NOTES.md', 'w').close(); await goal.complete()"), "Written."], "done [True]\n"),
    "parts": ([lambda seen: f"{'make test' in seen.said} {'Publish' in seen.said}"], "True False\nplan-b\n"),
    "errors": ([], "There is no session 'nightly'.\n"),
}


@pytest.mark.parametrize(("name", "source"), list(zip(SCRIPTS, EXAMPLES, strict=True)), ids=SCRIPTS)
async def test_an_example_runs(name, source, home, project, model, monkeypatch, capsys):
    steps, printed = SCRIPTS[name]
    model.will(*steps)
    monkeypatch.chdir(project)
    exec(source, namespace := {})
    await namespace["main"]()
    assert capsys.readouterr().out.endswith(printed)


def test_the_page_names_the_classes_that_are_exported():
    named, events = set(re.findall(r"`([A-Z][a-z]\w+)[`.]", prose(PAGE))), {e.__name__ for e in get_args(api.Body)}
    assert (named | events) - {"Path"} == set(api.__all__)


def test_the_page_lists_the_members_that_are_pinned():
    listed = {name.strip("`"): set(spans(fields)) for name, fields in rows(PAGE, "Values")}
    for owner, name in re.findall(r"`([A-Za-z.]+)\.(\w+)[`(]", prose(PAGE)):
        listed.setdefault(owner, set()).add(name)
    whole = {
        name: {each.name for each in dataclasses.fields(getattr(api, name))} for name in ("Options", "Limits", "Lesson")
    }
    assert listed == whole | {owner: set(members.split()) for owner, members in PYTHON_MEMBERS.items()}


async def test_its_calls_take_the_arguments_that_it_names(client, session):
    for call, arguments in re.findall(r"`((?:[Cc]lient|session|Home)[\w.]+)\((.*?)\)`", prose(PAGE)):
        function = eval(call, vars(api) | {"client": client, "session": session})
        named = re.findall(r"\w+", arguments)
        assert named == list(inspect.signature(function).parameters)[: len(named)], call
