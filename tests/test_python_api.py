"""The examples of docs/python.md, run as they are written."""

import re
from pathlib import Path

import pytest

from prime_tui import api
from tests.support import cell

PAGE = (Path(__file__).parents[1] / "docs/python.md").read_text()
EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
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


def test_every_class_that_the_page_names_is_exported():
    assert set(re.findall(r"`([A-Z][a-z]\w+)[`.]", PAGE)) <= set(api.__all__)
    assert all(hasattr(api, name) for name in api.__all__)


def test_every_event_is_exported():
    assert {each.__name__ for each in api.Body.__args__} <= set(api.__all__)
