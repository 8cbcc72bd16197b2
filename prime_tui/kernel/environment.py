"""Which Python a kernel runs, and which environment variables it and its commands see."""

import os
import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from prime_tui.core.credentials import Secrets
from prime_tui.kernel.venv_origin import is_foreign
from prime_tui.support.errors import UsageError, suggest
from prime_tui.support.paths import absolute, missing_path, project_root, shorten

_SECRET_NAME = re.compile(
    r"KEY|TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|AUTH(?!_SOCK|OR)|_(PASS|PAT|DSN)$", re.I
)
_SHORTEST_SECRET = 12
_VENV_NAMES = (".venv", "venv", "env")
_PASSWORD_IN_URL = re.compile(r"://[^/\s@]+@")
# A command has no terminal, so one that asks for it would hang until its deadline.
_NON_INTERACTIVE = {"PAGER": "cat", "GIT_PAGER": "cat", "GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0"}


def find_python(cwd: Path, chosen: str | None, environment: Mapping[str, str], *, is_trusted: bool) -> str | None:
    """The chosen interpreter, else the active environment's, else the project's. None if there is none."""
    if chosen:
        return _check_python(cwd, chosen, environment)
    candidates = []
    if (active := environment.get("VIRTUAL_ENV")) and not _is_ours(active):
        candidates.append(Path(active))
    is_conda_base = environment.get("CONDA_DEFAULT_ENV") == "base"
    if (active := environment.get("CONDA_PREFIX")) and not is_conda_base:
        candidates.append(Path(active))
    candidates += [each for each in project_environments(cwd) if is_trusted or not is_foreign(each)]
    return next((str(prefix / "bin/python") for prefix in candidates if (prefix / "bin/python").exists()), None)


def project_environments(cwd: Path) -> list[Path]:
    """Nearest first."""
    root = project_root(cwd)
    folders = (folder for folder in (cwd, *cwd.parents) if folder.is_relative_to(root))
    return [folder / name for folder in folders for name in _VENV_NAMES if (folder / name / "pyvenv.cfg").exists()]


def describe_python(python: str | None, cwd: str) -> str:
    """A short label, found without running anything from the project."""
    if python is None or python == sys.executable:
        return f"py {sys.version_info.major}.{sys.version_info.minor}"
    prefix = Path(python).parent.parent
    try:
        version = re.search(r"^version(?:_info)? *= *(\d+\.\d+)", (prefix / "pyvenv.cfg").read_text(), re.MULTILINE)
    except (OSError, ValueError):
        return shorten(python)
    name = prefix.relative_to(cwd) if prefix.is_relative_to(cwd) else prefix.name
    return f"{name} {version[1]}" if version else str(name)


def storable_environment(environment: Mapping[str, str], secrets: Secrets) -> dict[str, str]:
    """The variables that may be written to the store. The others come from each owner's own environment."""
    return {name: value for name, value in environment.items() if not _is_secret(name, value, secrets)}


def secret_values(environment: Mapping[str, str], secrets: Secrets) -> list[str]:
    """Less what is too short to be a token, or is a path to one."""
    values = (value for name, value in environment.items() if _is_secret(name, value, secrets))
    return [each for each in values if len(each) >= _SHORTEST_SECRET and not each.startswith(("/", "~"))]


def kernel_environment(
    stored: Mapping[str, str],
    python: str | None,
    secrets: Secrets,
    pass_env: tuple[str, ...],
    *,
    keeps_secrets: bool = True,
) -> dict[str, str]:
    """`keeps_secrets` is about the user's other credentials. A provider's key always needs `pass_env`."""
    unstored = {
        name: value
        for name, value in os.environ.items()
        if _is_secret(name, value, secrets) and (keeps_secrets or name in pass_env)
    }
    environment = {
        name: value
        for name, value in {**stored, **unstored}.items()
        if name in pass_env or not secrets.exposed_by(name, value)
    }
    path = environment.get("PATH", os.defpath).split(os.pathsep)
    if sys.prefix != sys.base_prefix:
        path = [entry for entry in path if not (entry and _is_ours(Path(entry).parent))]
        if _is_ours(environment.get("VIRTUAL_ENV", "/")):
            del environment["VIRTUAL_ENV"]
    if python and (Path(python).parent.parent / "pyvenv.cfg").exists():
        scripts = str(Path(python).parent)
        environment["VIRTUAL_ENV"] = str(Path(python).parent.parent)
        path = path if scripts in path else [scripts, *path]
    return environment | _NON_INTERACTIVE | {"PATH": os.pathsep.join(path)}


def _is_secret(name: str, value: str, secrets: Secrets) -> bool:
    return bool(secrets.exposed_by(name, value) or _SECRET_NAME.search(name) or _PASSWORD_IN_URL.search(value))


def _is_ours(prefix: str | Path) -> bool:
    return os.path.realpath(prefix) == os.path.realpath(sys.prefix)


def _check_python(cwd: Path, chosen: str, environment: Mapping[str, str]) -> str:
    on_path = shutil.which(chosen, path=environment.get("PATH")) if os.sep not in chosen else None
    places = [absolute(on_path or chosen, base) for base in (cwd, project_root(cwd))]
    path = next(filter(Path.exists, places), places[0])
    if path.is_dir():
        path /= "bin/python"
    if not path.exists() and os.sep not in chosen:
        folders = map(Path, environment.get("PATH", "").split(os.pathsep))
        names = sorted({found.name for folder in folders for found in folder.glob("python*")})
        raise UsageError(f"There is no {chosen} on PATH.{suggest(chosen, names)}")
    if not path.exists():
        raise missing_path("The Python interpreter", path)
    if not os.access(path, os.X_OK):
        raise UsageError(f"{path} is not a program, so it cannot be the kernel's Python.")
    return str(path)


def path_outside(project: str, search_path: str) -> str:
    """For what runs outside a sandbox, since a cell can write programs into the project."""
    folders = [each for each in search_path.split(os.pathsep) if os.path.isabs(each)]
    return os.pathsep.join(each for each in folders if not Path(each).resolve().is_relative_to(project)) or os.defpath
