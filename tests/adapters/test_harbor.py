import asyncio
import json
import os
import sys
from pathlib import Path

import pytest
from harbor.utils.trajectory_validator import TrajectoryValidator

from tests.support import cell
from tests.support.agents import cast
from tests.support.script import SHOWS_A_PICTURE

KEY = "sk-scripted-0123456789abcdef"
OFFLINE = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
WRITE = f"open('/app/hello.txt', 'w').write('hi'); {SHOWS_A_PICTURE}"
ENVIRONMENT = """
[environment]
skills_dir = "/tmp/skills"
[[environment.mcp_servers]]
name = "greeter"
transport = "stdio"
command = "true"
"""


@pytest.mark.parametrize(("seconds", "failure"), [(300, None), (20, "AgentTimeoutError")])
async def test_its_runner_completes_a_task_and_reads_the_trajectory(seconds, failure, model, tmp_path):
    files = {
        "task.toml": f"[agent]\ntimeout_sec = {seconds}\n{ENVIRONMENT}",
        "skills/greet/SKILL.md": "---\nname: greet\ndescription: How to write hi\n---\nUse lower case.\n",
        "instruction.md": "--help me: write hi to /app/hello.txt. It's @urgent.",
        "environment/Dockerfile": "FROM scratch\n",
        "tests/test.sh": "#!/bin/sh\ngrep -cx hi /app/hello.txt > /logs/verifier/reward.txt\n",
    }
    for name, text in files.items():
        (tmp_path / "hello" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "hello" / name).write_text(text)
    last = cell("import time; time.sleep(200)") if failure else "Done."
    model.otherwise = cast(root=[cell("await (await rlm('Write it.', name='kid')).result()"), last], kid=[cell(WRITE)])
    process = await asyncio.create_subprocess_exec(
        *(Path(sys.executable).with_name("harbor"), "run", "--path", "hello", "--jobs-dir", "jobs", "--yes", "--quiet"),
        *("--agent", "prime_tui.adapters.harbor:PrimeTui", "--env", "local_environment:LocalEnvironment"),
        *("--model", "openai/main", "--base-url", f"{model.url}/v1", "--skill", "hello/skills"),
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parent), "OPENAI_API_KEY": KEY} | OFFLINE,
    )
    assert await process.wait() == 0
    [path] = tmp_path.glob("jobs/*/hello*/result.json")
    result = json.loads(path.read_text())
    assert (result["exception_info"] or {}).get("exception_type") == failure, result["exception_info"]
    assert result["verifier_result"]["rewards"] == {"reward": 1}
    assert files["instruction.md"] in model.requests[0].said
    assert ("greeter" in model.requests[0].said, "skill 'greet'" in model.requests[0].said) == (True, True)
    assert model.requests[0].headers["authorization"] == f"Bearer {KEY}"
    trajectory, validator = path.parent / "agent/trajectory.json", TrajectoryValidator()
    assert validator.validate(trajectory), validator.errors
    assert len(list(trajectory.parent.glob("images/*.png"))) == 1
    totals = json.loads(trajectory.read_text())["final_metrics"]
    assert result["agent_result"]["n_input_tokens"] == totals["total_prompt_tokens"] > 0
    assert not any(KEY.encode() in each.read_bytes() for each in path.parent.rglob("*") if each.is_file())
