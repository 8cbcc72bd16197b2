import json
import logging
import os
import signal

import pytest

from prime_tui.cli import dispatch
from tests.support import Fail, Gate, Say, cell, until


def lines(out):
    return [json.loads(line) for line in out.splitlines()]


async def test_print_gives_only_the_answer_on_stdout_and_never_imports_textual(command, model):
    model.will(cell("1234 * 5678"), lambda seen: f"It is {seen.results[0][-7:]}.")
    status, out, err = await command("-p", "compute", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert (status, out) == (0, "It is 7006652.\n")
    assert "> 1234 * 5678" in err
    imported = {line.rpartition("|")[2].strip() for line in err.splitlines()}
    assert "openai" in imported
    assert not imported & {"textual", "rich", "anthropic"}


async def test_json_mode_prints_typed_events_then_the_result_with_stdin_and_files(command, model, project):
    (project / "a.txt").write_text("from the file")
    (project / "secret.txt").write_text("not asked for")
    model.will(cell("1"), "done")
    status, out, _ = await command(
        "-p", "--mode", "json", "look", "@a.txt", input="piped é @secret.txt".encode("utf-16")
    )
    *events, result = lines(out)
    kinds = ["note", "user_message", "assistant_message", "cell_result", "assistant_message", "run_ended"]
    assert (status, [event["type"] for event in events]) == (0, kinds)
    assert (result["type"], result["answer"], result["cost"], result["session"]) == (
        "result",
        "done",
        None,
        events[0]["session"],
    )
    assert result["usage"]["input"] + result["usage"]["output"] == model.tokens_counted
    assert all(text in model.last.said for text in ("from the file", "look\n\npiped é"))
    assert "not asked for" not in model.last.said


async def test_continue_resume_and_list(command, model, tmp_path):
    model.otherwise = lambda _: "ok"
    await command("-p", "--name", "first", "alpha")
    await command("-p", "beta work")
    await command("-c", "-p", "gamma")
    assert ("beta" in model.last.said, "alpha" in model.last.said) == (True, False)
    await command("-r", "first", "--model", "chat/other", "-p", "delta", cwd=tmp_path)
    assert ("alpha" in model.last.said, model.last.body["model"]) == (True, "other")
    sessions = json.loads((await command("list", "--json"))[1])
    fields = [
        (each["name"], each["parent"], each["state"], each["needs_user"], each["waiting_on"]) for each in sessions
    ]
    assert fields == [("first", None, "inactive", False, None), ("beta-work", None, "inactive", False, None)]
    assert (await command("list", "--json", cwd=tmp_path))[1] == "[]\n"
    assert "beta-work" in (await command("list", "--all", cwd=tmp_path))[1]


async def test_a_failure_exits_1_with_a_result_line(command, model):
    model.will(Fail(401, "bad key"))
    status, out, err = await command("-p", "--mode", "json", "go")
    assert (status, lines(out)[-1]["outcome"]) == (1, "failed")
    assert "refused the key" in err


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
async def test_a_signal_ends_the_run_with_its_status_and_a_result_line(command, model, number, status):
    model.will(Say("slowly", gate=(gate := Gate())))
    process = await command.start("--mode", "json", "go")
    await until(gate.reached.is_set)
    process.send_signal(number)
    out, _ = await process.communicate()
    assert (process.returncode, lines(out)[-1]["exit_code"]) == (status, status)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--modle", "a/b"], "There is no option --modle. Did you mean --model?"),
        (["-p", "x", "--thinking", "hihg"], "Did you mean high?"),
        (["-p", "x", "--model", "caht/main"], "Did you mean chat?"),
        (["-p", "x", "--model", "main"], "Did you mean chat/main?"),
        (["-p", "x", "@notse.txt"], "project/notes.txt?"),
        (["-p", "x", "--cwd", "../porject"], "/project?"),
        (["-p", "x", "-r", "nobody"], "There is no session 'nobody'."),
        (["-p", "x", "-c"], "no session in"),
        (["-p"], "needs a prompt"),
        (["lsit"], "Did you mean `prime-tui list`?"),
        (["list", "--jsno"], "Did you mean --json?"),
        (["send", "nobody", "hi"], "There is no session"),
        (["--cwd", ".", "send", "alpha", "carry", "on"], "`send` is a command, and a command comes first"),
        (["hello there"], "needs a terminal"),
    ],
)
async def test_bad_input_gets_one_line_and_exit_2(command, model, project, words, message):
    (project / "notes.txt").touch()
    status, out, err = await command(*words)
    assert (status, out, len(err.splitlines()), model.requests) == (2, "", 1, [])
    assert message in err


async def test_json_mode_writes_its_result_line_even_for_a_bad_config(command, home):
    home.config_file.write_text("modle = 1")
    status, out, _ = await command("-p", "x", "--mode=json")
    assert (status, [line["outcome"] for line in lines(out)]) == (2, ["misconfigured"])


def test_a_bug_goes_to_the_log_and_not_to_the_user(home, monkeypatch, capsys):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(dispatch, "_dispatch", lambda *_: 1 / 0)
    assert dispatch.run(["list"]) == 1
    assert str(home.log_file) in capsys.readouterr().err
    assert "Traceback" in home.log_file.read_text()
    logging.root.handlers[0].close()
