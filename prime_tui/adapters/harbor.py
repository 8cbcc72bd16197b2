"""prime-tui as an installed agent for Harbor: `--agent prime_tui.adapters.harbor:PrimeTui`."""

import asyncio
import json
import shlex
import subprocess
import tempfile
from importlib.metadata import distribution
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import tomlkit
from harbor.agents.agent_auth_resolution import ModelConnectionSpec
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent, with_prompt_template
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from harbor.models.trajectories import Trajectory
from pydantic import Field
from uv import find_uv_bin

from prime_tui.core.dialects import PRESETS, Api

_INSTALLED = "/installed-agent"
_HOME = "/tmp/prime-tui-home"
_COMMAND = f"PRIME_TUI_HOME={_HOME} {_INSTALLED}/bin/prime-tui"
_KEY_VARIABLE = "PRIME_TUI_MODEL_KEY"
_SESSION = "task"
_STOPPED_AT_A_LIMIT = 3
_ADVICE = (
    "Nobody can answer a question here, so decide for yourself. The work is checked after you have ended, so start "
    "any server that must still be running then with bash(command, detach=True)."
)
_INSTALL = f"""
set -e
export PATH="{_INSTALLED}/uv/bin:{_INSTALLED}/uv:$PATH" UV_UNMANAGED_INSTALL={_INSTALLED}/uv
command -v uv || python3 -m pip install -q --target {_INSTALLED}/uv uv || true
command -v uv || curl -LsSf https://astral.sh/uv/install.sh | sh
export UV_TOOL_DIR={_INSTALLED}/tools UV_TOOL_BIN_DIR={_INSTALLED}/bin UV_PYTHON_INSTALL_DIR={_INSTALLED}/python
uv tool install -q --compile-bytecode --python '>=3.11' "$PACKAGE"
chmod -R a+rX {_INSTALLED}
"""


class PrimeTuiOptions(InstalledAgentOptions):
    source: str | None = Field(
        default=None, description="A wheel, a checkout or a git+ URL. By default, what prime-tui was installed from."
    )
    flags: str = Field(default="", description='More flags for prime-tui, such as "--budget-usd 5".')
    api: Api | None = Field(default=None, description="What the server at --base-url speaks.")


class PrimeTui(BaseInstalledAgent):
    capabilities = AgentCapabilities(atif=True, base_url=True, reasoning_effort=True, skills=True, mcp_servers=True)
    MODEL_CONNECTION = ModelConnectionSpec(base_url_destination_names={"default": None})
    options_model = PrimeTuiOptions
    options: PrimeTuiOptions

    @staticmethod
    def name() -> str:
        return "prime-tui"

    def get_version_command(self) -> str:
        return f"{_COMMAND} --version"

    def parse_version(self, stdout: str) -> str:
        return stdout.split()[-1]

    async def install(self, environment: BaseEnvironment) -> None:
        await self.ensure_system_dependencies(environment, ("curl", "git"))
        source = self.options.source or _own_source()
        with tempfile.TemporaryDirectory() as scratch:
            if not source.startswith("git+"):
                wheel = await asyncio.to_thread(_wheel_of, Path(source).expanduser(), Path(scratch))
                await environment.upload_file(wheel, f"{_INSTALLED}/{wheel.name}")
                source = f"file://{_INSTALLED}/{wheel.name}"
        await self.exec_as_root(environment, _INSTALL, env={"PACKAGE": f"prime-tui[mcp] @ {source}"})

    @with_prompt_template
    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        await self.exec_as_agent(environment, f"rm -rf {_HOME} && mkdir -p {_HOME}/skills")
        if self.skills_dir:
            await self.exec_as_agent(environment, f"cp -R {shlex.quote(self.skills_dir)}/. {_HOME}/skills")
        for name, text in {"config.toml": tomlkit.dumps(self._config_values()), "prompt.txt": instruction}.items():
            await self._upload_config_text(environment, content=text, remote_path=f"{_HOME}/{name}", filename=name)
        flags = ["--mode=json", f"--name={_SESSION}", f"--append-system-prompt={_ADVICE}"]
        flags += [f"--thinking={self.options.reasoning_effort}"] if self.options.reasoning_effort else []
        logs, key = self.environment_logs_dir, self.model_connection.api_key
        run = f"{_COMMAND} {shlex.join([*flags, *shlex.split(self.options.flags)])} < {_HOME}/prompt.txt"
        variables = {_KEY_VARIABLE: key} if key else {}
        try:
            # Work that stopped at a limit is still graded.
            line = f"{run} > {logs}/events.jsonl || {{ s=$?; [ $s = {_STOPPED_AT_A_LIMIT} ] || exit $s; }}"
            await self.exec_as_agent(environment, line, env=variables)
        finally:
            # Also after Harbor's time limit, which leaves the command running.
            export = f"{_COMMAND} shutdown; {_COMMAND} export {_SESSION} --format atif -o {logs}/trajectory.json"
            await environment.exec(f"{export}; chmod -R a+rX {logs}", env=variables, timeout_sec=120)

    def populate_context_post_run(self, context: AgentContext) -> None:
        path = self.logs_dir / "trajectory.json"
        if path.exists() and (totals := Trajectory.model_validate_json(path.read_bytes()).final_metrics):
            context.n_input_tokens = totals.total_prompt_tokens
            context.n_cache_tokens = totals.total_cached_tokens
            context.n_output_tokens = totals.total_completion_tokens
            context.cost_usd = totals.total_cost_usd

    def _config_values(self) -> dict[str, Any]:
        name, _, model_id = (self.model_name or "").partition("/")
        access = self.model_connection
        if not model_id or not (name in PRESETS or access.execution_base_url):
            raise ValueError(f"Give --model as PROVIDER/ID, with --base-url unless it is one of: {', '.join(PRESETS)}.")
        provider = {
            "api": self.options.api or (None if name in PRESETS else "openai-chat"),
            "base_url": access.execution_base_url,
            "api_key_env": _KEY_VARIABLE if access.api_key else None,
        }
        servers = {
            each.name: {"command": each.command, "args": each.args} if each.command else {"url": each.url}
            for each in self.mcp_servers
        }
        providers = {name: {key: value for key, value in provider.items() if value}}
        return {"model": self.model_name, "providers": providers, "mcp": servers, "checkpoints": {"enabled": False}}


def _own_source() -> str:
    """A package index has no prime-tui of ours, so the task's machine gets the one that is running here."""
    origin = json.loads(distribution("prime-tui").read_text("direct_url.json") or "{}")
    if "vcs_info" in origin:
        return f"git+{origin['url']}@{origin['vcs_info']['commit_id']}"
    if not origin.get("url", "").startswith("file:"):
        raise ValueError("Say where to install prime-tui from: --ak source=WHEEL, CHECKOUT or git+URL.")
    return unquote(urlsplit(origin["url"]).path)


def _wheel_of(source: Path, scratch: Path) -> Path:
    if source.is_file():
        return source
    built = subprocess.run(
        [find_uv_bin(), "build", "--wheel", "--out-dir", scratch, source], capture_output=True, text=True, check=False
    )
    if built.returncode:
        raise RuntimeError(f"Cannot build prime-tui from {source}: {built.stderr[-1000:]}")
    return next(scratch.glob("*.whl"))
