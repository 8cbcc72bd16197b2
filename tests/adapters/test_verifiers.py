import asyncio
import json
import os
import sys
from pathlib import Path

from tests.support import cell
from tests.support.agents import cast

HERE = Path(__file__).parent
TOOLS = HERE.parents[1] / ".tools"


async def test_its_runner_scores_a_rollout_that_uses_a_child_and_a_task_tool(model, tmp_path):
    (tmp_path / "user/.claude/skills/leak").mkdir(parents=True)
    (tmp_path / "user/.claude/skills/leak/SKILL.md").write_text("---\ndescription: A skill of the host's\n---\nText.")
    root = [
        cell(
            "await ask_user('May I?', default='yes'); await rlm.query('A side call.'); await rlm('Ask the vault.', name='kid')"
        ),
        "The child is still at work.",
        lambda seen: "north-4711" if "north-4711" in seen.news else "I was not told.",
    ]
    script = cast(root=root, kid=[cell("print(await mcp.vault.code_of(door='north'))"), lambda seen: seen.results[-1]])
    model.otherwise = lambda seen: "Aside." if seen.said == "A side call." else script(seen)
    path = os.pathsep.join([str(Path(sys.executable).parent), str(TOOLS / "bin"), os.environ["PATH"]])
    process = await asyncio.create_subprocess_exec(
        *(TOOLS / "verifiers/bin/vf-eval", "vault-tasks", "--no-push", "--no-rich", "--model", "main"),
        *("--env.agent.harness.id", "prime-tui-harness", "--env.agent.runtime.type", "subprocess"),
        *("--client.base-url", f"{model.url}/v1", "--client.api-key-var", "SCRIPTED_KEY"),
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "PYTHONPATH": str(HERE), "SCRIPTED_KEY": "none"},
    )
    assert await process.wait() == 0
    [episode] = map(json.loads, next(tmp_path.glob("outputs/**/traces.jsonl")).read_text().splitlines())
    [trace] = episode["traces"]
    assert (trace["errors"], trace["rewards"]["opens_the_door"]["score"]) == ([], 1.0)
    assert len(trace["calls"]) == len(model.requests) == 6
    assert model.requests[0].system.endswith("Be brief.")
    assert "/stop and find" in model.requests[0].said
    assert "A skill of the host's" not in model.requests[0].said
    assert not Path(f"/tmp/vf-prime-tui-{trace['id']}").exists()
