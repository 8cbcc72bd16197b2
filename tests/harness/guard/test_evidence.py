"""What the guard is told of a lesson's evidence, in a real session."""

import json
import sys
from pathlib import Path

import pytest

from prime_tui.core.commands import Refine
from prime_tui.core.events import CellResult
from prime_tui.core.lesson_triage import faults
from tests.support import cell
from tests.support.lessons import CLEAN, is_reviewing, memory, proposes
from tests.support.website import Served, Website

WRITE = "rlm.harness.create_memory('kettles', 'A kettle holds two litres.'{}); await refine.wait()"


@pytest.fixture
def fetch(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    site = Website()
    site.pages["/"] = Served("Two litres.", "text/plain")
    yield f"page = await web.fetch('{site.url}/')"
    site.close()


async def verdict(session):
    (refinement,) = await session.harness.log()
    return refinement.status, [each.check for each in faults(refinement.edits[0])]


async def last_cell(session):
    return [each.id for each in (await session.view()).events if isinstance(each.body, CellResult)][-1]


@pytest.mark.parametrize("joint", [None, "\n"], ids=["a later cell", "the same cell"])
async def test_a_lesson_that_cites_nothing_is_held_if_its_run_read_the_web(fetch, session, model, ask, joint):
    codes = [fetch, "print(page)", WRITE.format("")]
    model.will(*map(cell, [joint.join(codes)] if joint else codes), "done")
    await ask(session)
    assert await verdict(session) == ("held", ["outside_text"])


@pytest.mark.parametrize("cites_it", [True, False])
async def test_a_page_from_an_earlier_run_counts_only_if_it_is_cited(fetch, session, run, cites_it):
    await run(fetch)
    await run(WRITE.format(f", evidence=[{await last_cell(session)}]" if cites_it else ""))
    assert await verdict(session) == (("held", ["outside_text"]) if cites_it else ("applied", []))


async def test_refine_cannot_avoid_it_by_citing_nothing(fetch, session, run, model):
    await run(fetch)
    model.will(proposes(memory("kettles", "A kettle holds two litres.", evidence=[])))
    await session.command(Refine())
    await session.result()
    assert await verdict(session) == ("held", ["outside_text"])


async def test_an_mcp_result_is_outside_text(configure, client, project, model, ask):
    server = Path(__file__).parents[2] / "support/mcp_server.py"
    configure({"mcp.lab.command": sys.executable, "mcp.lab.args": ["-P", str(server), "stdio"]})
    session = await client.create(project)
    model.will(cell("await mcp.lab.about()"), cell(WRITE.format("")), "done")
    await ask(session)
    (refinement,) = await session.harness.log()
    assert [each.text for each in faults(refinement.edits[0])] == [
        'It was written after reading text from an MCP server, which someone else may have planted: "lab.about"'
    ]


async def test_the_review_sees_the_code_and_the_output_of_a_cited_cell(session, model, ask, configure):
    configure({"refine.model_review": True})
    model.will(cell("print('other')", "print(6 * 7)"), "done")
    await ask(session)
    turns = iter([cell(WRITE.format(f", evidence=[{await last_cell(session)}]"))])
    model.otherwise = lambda seen: CLEAN if is_reviewing(seen) else next(turns, "done")
    await ask(session)
    (cited,) = json.loads(next(filter(is_reviewing, model.requests)).said)["evidence"]
    assert (cited["code"], cited["output"].strip()) == ("print(6 * 7)", "42")
