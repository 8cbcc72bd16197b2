"""A taskset for verifiers with one task, whose answer only its MCP tool knows."""

import verifiers.v1 as vf

__all__ = ["VaultTaskset"]


class Vault(vf.Toolset[vf.ToolsetConfig]):
    TOOL_PREFIX = "vault"

    @vf.tool
    def code_of(self, door: str) -> str:
        """The code that opens a door."""
        return f"{door}-4711"


class VaultTask(vf.Task[vf.TaskData, vf.State, vf.TaskConfig]):
    @classmethod
    def toolsets(cls, config):
        return [Vault(vf.ToolsetConfig())]

    @vf.reward(weight=1.0)
    async def opens_the_door(self, trace: vf.Trace) -> float:
        return float(trace.last_reply == "north-4711")


class VaultTaskset(vf.Taskset[VaultTask, vf.TasksetConfig]):
    def load(self):
        return [VaultTask(vf.TaskData(prompt="/stop and find the north door's code", system_prompt="Be brief."))]


if __name__ == "__main__":
    Vault.run()
