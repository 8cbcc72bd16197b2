"""The bubblewrap command that confines one session's launcher, and so its kernel, its jobs and its gates."""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from prime_tui.core.config import SandboxConfig
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import Home, absolute, private_dir
from prime_tui.support.text import one_line
from prime_tui.support.text_files import read_text

KERNEL_FOLDERS = ("scratch", "logs", "snapshots", "dropped", "skills")
"""What a kernel writes in its session's folder. Each is a mount point, and so cannot be swapped for a link."""

_CREDENTIALS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".oci"),
    *(".password-store", ".claude", ".codex", ".mozilla"),
    *(".netrc", ".git-credentials", ".pypirc", ".npmrc", ".pgpass", ".vault-token", ".claude.json", ".Xauthority"),
    *(".bash_history", ".zsh_history", ".cargo/credentials.toml", ".cache/huggingface/token", ".terraform.d"),
    *(".config/gcloud", ".config/gh", ".config/git/credentials", ".config/rclone", ".config/op", ".config/chromium"),
    *(".config/google-chrome", ".local/share/keyrings", ".local/share/jupyter/runtime"),
)
_SOCKET_FOLDERS = ("/tmp", "/var/tmp", "/run")
_PROTECTED = (
    ".prime-tui",
    ".mcp.json",
    ".git/hooks",
    ".git/config",
    ".git/config.worktree",
    ".git/modules",
    ".git/worktrees",
)
_ISOLATION = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
_SYSTEM = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--remount-ro", "/proc")
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_APPARMOR_REMEDY = (
    "AppArmor restricts user namespaces. To allow them for bubblewrap: sudo apt install apparmor-profiles && "
    "sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
    "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
)


@functools.cache
def find_bubblewrap() -> str:
    """It is tried once, since a container or a distribution may forbid the namespaces that it needs."""
    if sys.platform != "linux" or (program := shutil.which("bwrap")) is None:
        raise UsageError("The sandbox needs Linux and bubblewrap (apt install bubblewrap). Nothing was run.")
    try:
        trial = subprocess.run(
            [program, *_ISOLATION, *_SYSTEM, "/bin/true"], capture_output=True, timeout=20, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"bubblewrap does not work here ({error}). Nothing was run.") from None
    if trial.returncode:
        cause = one_line(trial.stderr.decode(errors="replace"))
        if _is_restricted_by_apparmor():
            raise UsageError(f"bubblewrap does not work here ({cause}). Nothing was run. {_APPARMOR_REMEDY}")
        raise UsageError(f"bubblewrap does not work here ({cause}). It needs user namespaces. Nothing was run.")
    return program


def _is_restricted_by_apparmor() -> bool:
    try:
        return _APPARMOR_SWITCH.read_text().strip() == "1"
    except OSError:
        return False


def check_workspace(workspace: Path, home: Home) -> None:
    if Path.home().resolve().is_relative_to(workspace) or workspace in map(
        Path.resolve, (home.config_dir, home.data_dir)
    ):
        raise UsageError(
            f"A sandbox that can write all of {workspace} would stop nothing. Start in a project's folder."
        )
    if link := next(
        (name for name in (".git", ".prime-tui", ".git/hooks", ".git/config") if (workspace / name).is_symlink()), None
    ):
        raise UsageError(f"{workspace / link} is a symbolic link, which the sandbox cannot make read-only.")


@dataclass(frozen=True)
class Sandbox:
    config: SandboxConfig
    home: Home
    workspace: Path
    session_dir: Path
    read_only: bool = False
    context: Path | None = None

    def command(self, *, needs: Iterable[str | Path], sockets: Path | None = None) -> list[str]:
        """`needs` stay readable even where they lie in a hidden folder. None of them may come from the agent."""
        program, workspace, own = find_bubblewrap(), self.workspace.resolve(), private_dir(self.session_dir).resolve()
        check_workspace(workspace, self.home)
        hidden, mounts = self._hidden(), list[tuple[Path, str]]()
        mounts += [(path, "hide") for path in hidden]
        wanted = [*map(Path, needs), *filter(None, [self.context]), Path("/etc/resolv.conf")]
        for path in (each.resolve() for each in wanted if not absolute(each).is_relative_to(workspace)):
            if path.exists() and any(path.is_relative_to(each) for each in hidden):
                mounts.append((path, "--ro-bind"))
        mounts.append((workspace, "--ro-bind" if self.read_only else "--bind"))
        mounts += [] if self.read_only else self._protections(workspace)
        mounts += [(own, "--ro-bind"), *((private_dir(own / name), "--bind") for name in KERNEL_FOLDERS)]
        mounts.append((private_dir(own / "snapshots/pinned"), "--ro-bind"))
        mounts += [(sockets.resolve(), "--bind")] if sockets else []
        words = [program, *_ISOLATION, *(["--share-net"] if self.config.network else []), *_SYSTEM]
        for path, how in sorted(mounts, key=lambda mount: len(mount[0].parts)):  # What is deeper overrides.
            if how != "hide":
                words += [how, str(path), str(path)]
            else:
                words += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", os.devnull, str(path)]
        return [*words, "--"]

    def read_text(self, path: Path, limit: int) -> str:
        """A file of the project is only read if, once open, it is one that the kernel can see there too."""
        workspace = self.workspace.resolve()
        if not (path.is_relative_to(self.workspace) or path.is_relative_to(workspace)):
            return read_text(path, limit)
        try:
            descriptor = os.open(path, os.O_PATH)
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
        try:
            opened = Path(f"/proc/self/fd/{descriptor}")
            real = opened.readlink()
            if not real.is_relative_to(workspace) or any(map(real.is_relative_to, self._hidden_in(workspace))):
                raise UsageError("it leads to a file that the sandbox hides.")
            try:
                return read_text(opened, limit)
            except UsageError as error:
                raise UsageError(str(error).replace(str(opened), str(path))) from None
        finally:
            os.close(descriptor)

    def _hidden_in(self, workspace: Path) -> list[Path]:
        return [path for path in self._hidden() if workspace in path.parents]

    def _hidden(self) -> list[Path]:
        ours = (
            self.home.config_dir,
            self.home.data_dir,
            self.home.cache_dir,
            self.home.config_file,
            self.home.keys_file,
        )
        named = [
            *(Path.home() / name for name in _CREDENTIALS),
            *(absolute(each, self.workspace) for each in self.config.hide),
        ]
        paths = (each.resolve() for each in (*map(Path, (*_SOCKET_FOLDERS, tempfile.gettempdir())), *ours, *named))
        return [each for each in dict.fromkeys(paths) if os.path.exists(each)]

    def _protections(self, workspace: Path) -> list[tuple[Path, str]]:
        """What would later run outside. Only what exists can be a mount point, so the folders are made."""
        git = workspace / ".git"
        for folder in [workspace / ".prime-tui"] + ([git / "hooks"] if git.is_dir() else []):
            folder.mkdir(exist_ok=True)
        mounts = [(git, "--bind" if git.is_dir() else "--ro-bind")] if git.exists() else []  # It then cannot be moved.
        hidden = self._hidden_in(workspace)
        around = {folder for path in hidden for folder in path.parents if workspace in folder.parents}
        fixed = [*hidden, *(workspace / name for name in _PROTECTED)]
        # Nor can the folders around a hidden file, which the next sandbox would then look for in vain.
        mounts += [(folder, "--bind") for folder in around if not any(map(folder.is_relative_to, fixed))]
        # A link would have the sandbox mount whatever it points to.
        return mounts + [
            (path, "--ro-bind") for name in _PROTECTED if (path := workspace / name).exists() and path.resolve() == path
        ]
