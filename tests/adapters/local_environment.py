"""A Harbor environment with no container: this machine's programs, read-only, under bubblewrap."""

import asyncio
import os
import shutil
import tempfile
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities

OWN = ("app", "installed-agent", "logs", "solution", "tests", "tmp")


class LocalEnvironment(BaseEnvironment):
    capabilities = EnvironmentCapabilities()

    @staticmethod
    def type():
        return "local"

    def _validate_definition(self):
        """There is no image to define."""

    async def start(self, force_build):
        self._root = Path(tempfile.mkdtemp(prefix="harbor-local-"))
        for name in (*OWN, "logs/agent", "logs/verifier", "logs/artifacts"):
            (self._root / name).mkdir()

    async def stop(self, delete):
        shutil.rmtree(self._root)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        shared = [each for each in Path("/").iterdir() if each.is_dir() and each.name not in (*OWN, "proc", "dev")]
        mounts = [word for each in shared for word in ("--ro-bind", each, each)]
        mounts += [word for name in OWN for word in ("--bind", self._root / name, f"/{name}")]
        kept = {
            name: value for name, value in os.environ.items() if name.startswith(("PATH", "PIP_", "SSL_", "UV_NATIVE"))
        }
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
            process = await asyncio.create_subprocess_exec(
                *(
                    "bwrap",
                    *mounts,
                    "--proc",
                    "/proc",
                    "--dev",
                    "/dev",
                    "--chdir",
                    cwd or "/app",
                    "bash",
                    "-c",
                    command,
                ),
                env=kept | {"HOME": "/tmp/home"} | (self._merge_env(env) or {}),
                stdout=out,
                stderr=errors,
            )
            status = await asyncio.wait_for(process.wait(), timeout_sec)
            out.seek(0)
            errors.seek(0)
            return ExecResult(stdout=out.read().decode(), stderr=errors.read().decode(), return_code=status)

    async def upload_file(self, source_path, target_path):
        shutil.copy(source_path, self._inside(target_path))

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, self._inside(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path, target_path):
        shutil.copy(self._inside(source_path), target_path)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(self._inside(source_dir), target_dir, dirs_exist_ok=True)

    def _inside(self, path):
        return self._root / str(path).lstrip("/")
