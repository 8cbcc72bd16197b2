"""prime-tui as a harness for verifiers: `--env.agent.harness.id prime-tui-harness`."""

import shlex
from typing import Any

import tomlkit
from pydantic import Field
from verifiers.v1.acp import ACPConfig, ACPHarness, ACPTurn
from verifiers.v1.clients import ModelContext
from verifiers.v1.configs.harness import HarnessConfig
from verifiers.v1.harnesses.utils.install import remove_dir
from verifiers.v1.runtimes import Runtime
from verifiers.v1.task import TaskData
from verifiers.v1.trace import Trace

__all__ = ["PrimeTuiHarness", "PrimeTuiHarnessConfig"]

AnyTrace = Trace[Any, Any, Any]
_PROVIDER = "endpoint"
_KEY_VARIABLE = "PRIME_TUI_ENDPOINT_KEY"
_MODEL_KEYS = ("model", "child_model", "aside_model", "backup_model", "providers")


class PrimeTuiHarnessConfig(HarnessConfig):
    command: str = "prime-tui"
    """The command, as the runtime finds it. It needs the extras `mcp` and `acp`."""
    flags: str = ""
    """More of its flags, such as "--max-depth 1"."""
    context_window: int | None = Field(None, gt=0)
    """The model's, if the endpoint does not tell."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """More of its config.toml, such as {"kernel": {"cell_timeout": 60}}."""


class PrimeTuiHarness(ACPHarness[PrimeTuiHarnessConfig]):
    APPENDS_SYSTEM_PROMPT = True
    SUPPORTS_MCP = True
    SUPPORTS_SKILLS = True
    NEEDS_CONTAINER = False  # Each rollout has a home of its own, so it meets none of the host's config or lessons.

    async def setup(self, runtime: Runtime) -> None:
        if self.config.disabled_tools:
            raise ValueError("prime-tui has one tool, the kernel, so it takes no disabled_tools.")
        if taken := [key for key in _MODEL_KEYS if key in self.config.settings]:
            raise ValueError(f"Every model call goes to the rollout's endpoint, so settings cannot have {taken[0]}.")
        found = await runtime.run(["sh", "-c", 'command -v "$0"', self.config.command], self.config.resolved_env)
        if found.exit_code:
            raise RuntimeError(f"The runtime has no {self.config.command}. Install it: uv tool install '.[mcp,acp]'")
        await super().setup(runtime)

    async def prepare_acp(
        self,
        ctx: ModelContext,
        trace: AnyTrace,
        runtime: Runtime,
        endpoint: str,
        secret: str,
        mcp_urls: dict[str, str],
        data: TaskData,
    ) -> ACPConfig:
        provider = {
            "api": "openai-chat",
            "base_url": endpoint,
            "api_key_env": _KEY_VARIABLE,
            "context_window": self.config.context_window,
            "max_output_tokens": ctx.sampling.max_tokens,
            "first_event_timeout": 3600,  # The endpoint may send nothing until the whole reply is there.
        }
        config = {"checkpoints": {"enabled": False}} | self.config.settings
        config |= {"model": f"{_PROVIDER}/{ctx.model}", "providers": {_PROVIDER: _without_none(provider)}}
        await runtime.write(f"{_home(trace)}/config.toml", tomlkit.dumps(config).encode())
        await self.install_skills(runtime, f"{_home(trace)}/skills")
        system_prompt, prompt = self.resolve_prompt(data)
        flags = ["--mode=acp", f"--append-system-prompt={system_prompt or ''}", *shlex.split(self.config.flags)]
        return ACPConfig(
            env={**self.config.resolved_env, _KEY_VARIABLE: secret},
            command=[*self._command(trace), *flags],
            prompt=prompt,
            session_meta={"unattended": True, "mcp_timeout": self.config.tool_timeout},
        )

    def acp_turn_result(self, trace: AnyTrace, result: ACPTurn) -> None:
        """What was streamed also has each remark on the way, and the children's reports."""
        trace.root_reply = str(result.response_metadata.get("answer") or "")

    async def cleanup(self, trace: AnyTrace, runtime: Runtime) -> None:
        await runtime.run([*self._command(trace), "shutdown"], self.config.resolved_env)  # A heartbeat keeps an owner.
        await remove_dir(runtime, _home(trace), "prime-tui's home")

    def _command(self, trace: AnyTrace) -> list[str]:
        return ["env", f"HOME={_home(trace)}/user", f"PRIME_TUI_HOME={_home(trace)}", self.config.command]


def _home(trace: AnyTrace) -> str:
    return f"/tmp/vf-prime-tui-{trace.id}"


def _without_none(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
