"""The SDK's own client, over stdio, against the real command. Starting it is slow, so each test does a lot."""

import asyncio
import base64
import contextlib
import io
import os
import shutil
import sys
from pathlib import Path

import acp
import pytest
from acp import schema
from PIL import Image

from prime_tui.api import Approve, AssistantMessage, Client, Draft, Event, Text
from prime_tui.cli.commands.maintenance import shutdown
from prime_tui.cli.dispatch import run
from prime_tui.interop.acp.agent import PAGE
from prime_tui.interop.acp.transcript import Transcript
from tests.support import Fail, Gate, Say, cell, until
from tests.support.agents import cast, spawn


class Editor:
    def __init__(self, cwd):
        self.cwd, self.updates, self.questions = str(cwd), [], asyncio.Queue()

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.options = [each.name for each in options]
        self.questions.put_nowait((tool_call, answer := asyncio.Future()))
        return schema.RequestPermissionResponse(outcome=await answer)

    async def question(self):
        return await asyncio.wait_for(self.questions.get(), 20)

    async def answer(self, option):
        call, answer = await self.question()
        answer.set_result(schema.AllowedOutcome(outcome="selected", option_id=option))
        return call

    async def new(self, **options):
        made = await self.agent.new_session(cwd=self.cwd, **options)
        self.id = made.session_id
        return made

    def ask(self, *blocks):
        async def ask():
            prompt = [schema.TextContentBlock(text=each) if isinstance(each, str) else each for each in blocks]
            return (await self.agent.prompt(session_id=self.id, prompt=prompt)).stop_reason

        self.updates.clear()
        return asyncio.create_task(ask())

    def of(self, kind):
        return [each for each in self.updates if each.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(each.content.text for each in self.of(kind) if each.content.type == "text")

    def statuses(self):
        return list({each.tool_call_id: each.status for each in self.updates if hasattr(each, "tool_call_id")}.values())


@pytest.fixture
async def start(home, project, caplog):
    @contextlib.asynccontextmanager
    async def start(*flags):
        editor, words = Editor(project), ("-P", "-m", "prime_tui", "--mode", "acp", *flags)
        async with acp.spawn_agent_process(
            editor, sys.executable, *words, env=os.environ, transport_kwargs={"shutdown_timeout": 20}
        ) as (editor.agent, process):
            assert (await editor.agent.initialize(protocol_version=1)).agent_capabilities.load_session
            yield editor
        assert (process.returncode, await process.stderr.read()) == (0, b"")

    yield start
    await shutdown(home, None)
    assert not home.log_file.exists() or "Traceback" not in home.log_file.read_text(), home.log_file.read_text()
    assert [each for each in caplog.get_records("call") if each.levelname == "ERROR"] == []  # As for a stray line.


@pytest.fixture
async def visitor(home):
    async with Client.open(home, runs_agents=False) as client:
        yield client


def values(answer):
    return {each.id: each.current_value for each in answer.config_options}


async def refused(request, code, words):
    with pytest.raises(acp.RequestError, match=words) as caught:
        await request
    assert caught.value.code == code


async def test_a_turn_streams_and_outlives_the_editor_and_is_replayed(start, model, project, visitor):
    (project / "a.py").write_text("one\ntwo\n")
    (project / "b c.txt").write_text("linked words")
    Image.new("RGB", (4, 4)).save(picture := io.BytesIO(), "png")
    code = "x = 41; await edit('a.py', 'two', 'three'); print('early')\nimport os, time\nwhile not os.path.exists('go'): time.sleep(0.01)"
    streaming, leaving = Gate(), Gate()
    model.will(cell(code, thinking="Let me see."), Say("It is fixed now.", gate=streaming))
    async with start() as editor:
        await editor.new(
            mcp_servers=[schema.SseMcpServer(type="sse", name="notes", url="http://127.0.0.1:9", headers=[])]
        )
        turn = editor.ask(
            "Fix ",
            schema.ResourceContentBlock(name="b c.txt", uri=(project / "b c.txt").as_uri()),
            schema.EmbeddedResourceContentBlock(
                resource=schema.TextResourceContents(uri="file:///unsaved.py#L1:2", text="embedded words")
            ),
            schema.ImageContentBlock(data=base64.b64encode(picture.getvalue()).decode(), mime_type="image/png"),
        )
        await until(lambda: any("early" in str(each.content[2:]) for each in editor.of("tool_call_update")))
        assert editor.statuses() == ["in_progress"]
        (project / "go").touch()
        await until(lambda: "It" in editor.text())
        streaming.open()
        assert await turn == "end_turn"
        assert editor.text().endswith("streamable HTTP are supported.It is fixed now.")
        assert (editor.text("agent_thought_chunk"), editor.of("user_message_chunk")) == ("Let me see.", [])
        assert editor.of("tool_call")[0].raw_input == {"code": code}
        diff = editor.of("tool_call_update")[-1].content[1]
        assert (diff.path, diff.old_text, diff.new_text) == (str(project / "a.py"), "one\ntwo\n", "one\nthree\n")
        assert all(words in model.last.said for words in ("linked words", "embedded words"))
        assert len(model.last.texts("image")) == 1

        model.will(Say("Not this.", gate=leaving), "Done alone.")
        turn = editor.ask("Go on")
        await until(editor.text)
        assert "MCP" not in editor.text()
        turn.cancel()
    session = await visitor.resume(editor.id)
    await until(lambda: len(model.requests) == 4)
    assert (await session.result()).text == "Done alone."

    async with start() as editor:
        (listed,) = (await editor.agent.list_sessions(cwd=editor.cwd)).sessions
        editor.id = listed.session_id
        await editor.agent.load_session(cwd=editor.cwd, session_id=editor.id)
        assert (editor.text(), editor.statuses()) == ("It is fixed now.Done alone.", ["completed"])
        assert editor.text("user_message_chunk").endswith("Go on")
        model.will(cell("x + 1"), lambda seen: seen.results[-1], "Heard.")
        assert (await editor.ask("And x?"), editor.text()[-2:]) == ("end_turn", "42")
        await session.prompt("From a terminal")
        await until(lambda: editor.text().endswith("Heard."))
        assert editor.text("user_message_chunk") == "From a terminal"

        await editor.agent.close_session(session_id=editor.id)
        await refused(editor.ask("hello"), -32002, "not open")
        await editor.agent.resume_session(cwd=editor.cwd, session_id=editor.id)
        assert editor.text() == ""


async def test_permissions_and_cancelling_reach_the_whole_tree(start, model, visitor):
    async with start("--approval", "all") as editor:
        assert values(await editor.new())["approval"] == "all"
        model.will(cell("1"), cell("2"), cell("3"), "done")
        turn = editor.ask("go")
        assert (await editor.answer("deny")).raw_input == {"code": "1"}
        await editor.answer("allow")
        _, unanswered = await editor.question()
        await (await visitor.resume(editor.id)).command(Approve("allow"))
        assert (await turn, editor.statuses()) == ("end_turn", ["failed", "completed", "completed"])
        await until(unanswered.cancelled)

        model.will(cell("4"))
        turn = editor.ask("again")
        _, answer = await editor.question()
        await editor.agent.cancel(session_id=editor.id)
        if not answer.done():
            answer.set_result(schema.DeniedOutcome(outcome="cancelled"))
        assert (await turn, editor.statuses()) == ("cancelled", ["failed"])

        model.otherwise = cast(root=[spawn("kid")], kid=[cell("6 * 7"), Say("slow", gate=(held := Gate()))])
        turn = editor.ask("delegate")
        await editor.answer("allow")
        assert (await editor.answer("allow_all")).title == "kid: 6 * 7"
        await until(lambda: held.reached.is_set() and editor.statuses() == ["completed", "completed"])
        await until(lambda: [each for each in editor.of("config_option_update") if values(each)["approval"] == "off"])
        await editor.agent.cancel(session_id=editor.id)
        assert await turn == "cancelled"
        assert all(each.state != "running" for each in await visitor.descendants(await visitor.sessions()))
        assert (await editor.ask("still there?"), editor.text()[-9:]) == ("end_turn", "root done")


async def test_questions_plans_and_checklists_reach_the_editor(start, model, visitor):
    def repeat(seen):
        return seen.results[-1]

    async with start() as editor:
        await editor.new()
        asking = "plan.set(['Ask', 'Act']); plan.done(1); await ask_user('Which?', ['2', '1'], default='1')"
        model.will(cell(asking), repeat)
        turn = editor.ask("Go")
        assert (await editor.answer("1")).title.endswith("asks: Which?")
        assert editor.options == ["2", "1", "Something else"]
        assert (await turn, editor.text()[-3:], set(editor.statuses())) == ("end_turn", "'2'", {"completed"})
        plans = [[(each.content, each.status) for each in plan.entries] for plan in editor.of("plan")]
        assert plans[-2:] == [[("Ask", "completed"), ("Act", status)] for status in ("in_progress", "completed")]

        model.will(cell("await plan.propose('# Rewrite it')"), cell("await plan.propose('# Mend it')"), "Mended.")
        turn = editor.ask("/plan the work")
        assert (await editor.answer("words")).content[0].content.text == "# Rewrite it"
        assert await turn == "end_turn"
        assert editor.text().endswith("In your next message, say what to change.")
        turn = editor.ask("Only mend it")
        await editor.answer("1")
        assert (await turn, editor.text()[-7:]) == ("end_turn", "Mended.")
        assert "Only mend it" in str(model.last.results)
        assert not (await (await visitor.resume(editor.id)).view()).is_planning

        parent = [cell("await (await rlm('Ask', name='kid')).result()"), repeat]
        model.otherwise = cast(
            root=parent, kid=[cell("await ask_user('Which?', ['a', 'b', 'c'], multiple=True)"), repeat]
        )
        assert await editor.ask("Delegate") == "end_turn"
        assert "kid asks:\n\nWhich?\n\n1. a" in editor.text()
        assert await editor.ask("1, 3") == "end_turn"
        assert "['a', 'c']" in editor.text()


async def test_goal_has_the_verbs_that_it_has_in_the_terminal(start, model, client):
    async with start() as editor:
        await editor.new()
        model.will("Hello.")
        await editor.ask("hello")
        session = await client.resume(editor.id)
        await session.goal.set("Make it pass.", starts=False)
        for line in ("/goal pause", "/goal budget 5m", "/goal status"):
            assert await editor.ask(line) == "end_turn"
        goal = (await session.view()).automation.goal
        assert (goal.objective, goal.token_budget) == ("Make it pass.", 5_000_000)
        await refused(editor.ask("/goal budget"), -32602, "/goal TEXT sets one")
        await refused(editor.ask("/goal edit"), -32602, "Usage: /goal")
        await refused(editor.ask("/name other"), -32602, "no command /name in an editor")


async def test_commands_options_and_stop_reasons(start, model):
    async with start("--model", "chat/other", "--budget-tokens", "200k") as editor:
        assert values(await editor.new()) == {"model": "chat/other", "thinking": "default", "approval": "off"}
        (commands,) = await until(lambda: editor.of("available_commands_update")[:1])
        for name, value in [("model", "chat/main"), ("thinking", "high")]:
            answer = await editor.agent.set_config_option(config_id=name, session_id=editor.id, value=value)
            assert values(answer)[name] == value
        await refused(editor.agent.set_config_option(config_id="model", session_id=editor.id, value="x/y"), -32602, "x")

        lines = {
            "/skill:skill-creator go": (["Made."], "Made."),
            "/btw why?": (["Because."], "Because."),
            "!echo shell": ([], "shell\n```"),
            "/goal finish": ([cell("print('x' * 9000); await goal.complete()"), "Met."], "Met."),
            "/compact": (["A summary."], "Compacted"),
            "/refine": (['{"reason": "Nothing new.", "edits": []}'], "nothing to learn"),
            "/model chat/other": ([], "chat/other"),
            "/thinking low": ([], "thinking low"),
            "/approval off": ([], "Approval: off"),
            "/kernel restart": ([], "restarted"),
            "/plan": ([], "Plan mode"),
            "/stop": ([], "Stopped"),
        }
        assert {each.name for each in commands.available_commands} <= {line.split()[0][1:] for line in lines}
        for line, (steps, words) in lines.items():
            model.will(*steps)
            assert await editor.ask(line) == "end_turn"
            assert words in editor.text(), line
        await refused(editor.ask("/compcat"), -32602, "Did you mean compact")
        await refused(editor.ask(" "), -32602, "empty")
        await refused(editor.ask(schema.ImageContentBlock(data="AAAA", mime_type="image/png")), -32602, "not a PNG")

        model.will(Say("No.", stop="refusal"), Fail(400, "invalid: broken"))
        assert await editor.ask("one") == "refusal"
        await refused(editor.ask("two"), -32603, "broken")
        await editor.new()
        model.will(cell("1", input_tokens=200_000))
        assert (await editor.ask("three"), "budget" in editor.text()) == ("max_tokens", True)


@pytest.mark.slow
async def test_listing_pages_and_bad_requests_say_what_is_wrong(start, home, project, visitor, configure):
    def fill(db):
        for number in range(PAGE + 3):
            cwd = str(project if number else project.parent)
            made = db.sessions.create(cwd=cwd, project=str(project), model="chat/main", thinking="default")
            db.sessions.update(made, updated=1e9)
        return made

    last = await visitor.store.write(fill)
    async with start() as editor:
        first = await editor.agent.list_sessions(cwd=editor.cwd)
        second = await editor.agent.list_sessions(cwd=editor.cwd, cursor=first.next_cursor)
        assert (len({each.session_id for each in first.sessions + second.sessions}), second.next_cursor) == (
            PAGE + 2,
            None,
        )
        await refused(editor.agent.list_sessions(cursor="next"), -32602, "not a cursor")
        await refused(editor.agent.load_session(cwd=editor.cwd, session_id="nope"), -32002, "no session")
        await refused(editor.agent.load_session(cwd=str(project.parent), session_id=last), -32602, "works in")
        await refused(editor.agent.new_session(cwd="here"), -32602, "absolute")
        await refused(editor.agent.new_session(cwd=str(project / "gone")), -32602, "gone")
        configure({"model": "anthropic/claude"})
        await refused(editor.new(), -32000, "no key for anthropic")
        home.config_file.write_text("model = ")
        await refused(editor.new(), -32602, "config.toml")


def test_a_missing_extra_and_a_stray_flag_are_named(home, monkeypatch, capsys):
    monkeypatch.setattr("prime_tui.cli.dispatch.start_log", lambda _: None)
    monkeypatch.setitem(sys.modules, "acp", None)
    assert (run(["--mode", "acp"]), "prime-tui[acp]" in capsys.readouterr().err) == (2, True)
    assert (run(["--mode", "acp", "-c"]), "does not take -c" in capsys.readouterr().err) == (2, True)


@pytest.mark.parametrize(
    ("drafts", "blocks", "shown"),
    [
        (["One.", "One.Tw"], ["One.", "Two."], "One.Two."),
        (["A fir", "A sec"], ["A second."], "A fir\n\nA second."),
        (["Whole.\n"], ["Whole."], "Whole.\n"),
    ],
)
def test_a_reply_repeats_nothing_of_its_draft(drafts, blocks, shown):
    transcript = Transcript("/")
    updates = [update for text in drafts for update in transcript.of_draft(Draft(text=text))]
    updates += transcript.of_event(Event(1, None, "s", 0, AssistantMessage(tuple(map(Text, blocks)), "m")))
    assert "".join(each.content.text for each in updates) == shown


async def test_the_editors_servers_and_the_users_own_commands(start, model, home, project):
    (home.config_dir / "commands").mkdir()
    (home.config_dir / "commands/sum.md").write_text("Add $1 and 2.")
    (home.config_dir / "extensions").mkdir()
    shutil.copy(Path(__file__).parents[2] / "docs/examples/todo_list.py", home.config_dir / "extensions")
    words = ["-P", str(Path(__file__).parents[1] / "support/mcp_server.py"), "stdio"]
    token = schema.EnvVariable(name="TOKEN", value="${not-a-variable} ${PATH}")
    model.will(cell("await add_todo('Check it'); (await mcp.lab.about())['env']['TOKEN']"), "Three.", "Checked.")
    async with start() as editor:
        await editor.new(
            mcp_servers=[schema.McpServerStdio(name="lab", command=sys.executable, args=words, env=[token])]
        )
        [*_, update] = await until(lambda: editor.of("available_commands_update"))
        assert {"sum", "todo"} <= {each.name for each in update.available_commands}
        assert await editor.ask("/sum 1") == "end_turn"
        assert ("Add 1 and 2." in model.last.said, model.last.results) == (True, [repr(token.value)])
        assert (await editor.ask("/todo"), "1. Check it" in editor.text()) == ("end_turn", True)
        assert (await editor.ask("/todo 1"), editor.text().endswith("Checked.")) == ("end_turn", True)


async def test_an_unattended_client_is_asked_nothing_and_its_prompts_are_only_text(start, model, project):
    (project / "notes.txt").write_text("Not attached.")
    model.will(cell("await ask_user('Which?', ['a', 'b'], default='b'); await ask_user('Why?')"), "Done.")
    async with start() as editor:
        await editor.new(unattended=True)
        answer = await editor.agent.prompt(
            session_id=editor.id, prompt=[schema.TextContentBlock(text="!rm @notes.txt")]
        )
    assert (answer.stop_reason, answer.field_meta, editor.questions.empty()) == ("end_turn", {"answer": "Done."}, True)
    assert ("!rm @notes.txt" in model.last.said, "Not attached." in model.last.said) == (True, False)
