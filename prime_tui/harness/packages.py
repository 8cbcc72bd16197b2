"""Packages on disk: a folder of skills, commands, subagent specs, extensions and MCP servers, as it is installed."""

import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prime_tui.harness.skill_files import listed
from prime_tui.support.codec import ShapeError, from_plain, to_plain
from prime_tui.support.errors import UsageError, suggest
from prime_tui.support.paths import Home
from prime_tui.support.syntax import BadSyntax, parse_json
from prime_tui.support.text import size
from prime_tui.support.text_files import mistake, read_text

PLUGIN_ROOT = "${CLAUDE_PLUGIN_ROOT}"
MAX_FILES = 20_000
MAX_BYTES = 200_000_000
_RECORD = ".installed.json"
_MANIFEST = ".claude-plugin/plugin.json"
_MARKETPLACE = ".claude-plugin/marketplace.json"
_LEFT_BEHIND = (".git", "node_modules", ".venv", "__pycache__")
_UNUSABLE = {
    ("hooks", "hooks/hooks.json"): "Its hooks are written for Claude Code's tools, so they are not run.",
    ("lspServers", ".lsp.json"): "Its language servers are not used.",
    ("outputStyles", "output-styles"): "Its output styles are not used.",
    ("monitors", "monitors"): "Its monitors are not run.",
    ("userConfig", ""): "Its userConfig is not asked for, or filled in.",
    ("", "bin"): "Its bin folder is not put on the PATH.",
}


@dataclass(frozen=True)
class Package:
    name: str
    source: str = ""
    commit: str | None = None
    unusable: tuple[str, ...] = ()


def installed(home: Home) -> list[Package]:
    return [_record_of(Path(each)) for each in listed(home.packages_dir) if each.is_dir()]


def package_around(home: Home, path: Path) -> Path | None:
    inside = path.is_relative_to(home.packages_dir)
    return home.packages_dir / path.relative_to(home.packages_dir).parts[0] if inside else None


def save_record(folder: Path, package: Package) -> None:
    (folder / _RECORD).unlink(missing_ok=True)
    (folder / _RECORD).write_text(json.dumps(to_plain(package), indent=2))


def choose_plugin(source: Path, name: str | None) -> tuple[Path, dict[str, Any]]:
    """The folder to install and its manifest. A marketplace holds several, and its entry adds to the manifest."""
    entries = read_object(source / _MARKETPLACE).get("plugins")
    entries = entries if isinstance(entries, list) else []
    plugins = {str(each["name"]): each for each in entries if isinstance(each, dict) and each.get("name")}
    if name is None and (not plugins or (source / _MANIFEST).exists()):
        return source, read_object(source / _MANIFEST)
    if not plugins:
        raise UsageError(f"--plugin is for a marketplace, and this has no {_MARKETPLACE}.")
    if name is None and len(plugins) > 1:
        raise UsageError(f"This is a marketplace. Choose one of its plugins with --plugin: {', '.join(plugins)}.")
    if (entry := plugins.get(name := name or next(iter(plugins)))) is None:
        raise UsageError(f"This marketplace has no plugin {name!r}.{suggest(name, plugins)}")
    if not isinstance(place := entry.get("source"), str):
        raise UsageError(f"{name} is kept elsewhere, so install it from there: {json.dumps(place)}")
    folder = _inside(source, place)
    return folder, read_object(folder / _MANIFEST) | entry


def copy_package(source: Path, manifest: dict[str, Any], target: Path) -> list[str]:
    """Copy it, with all that it offers in the usual folders. Returns what cannot be used."""
    unusable = [
        text for (key, path), text in _UNUSABLE.items() if key in manifest or (path and (source / path).exists())
    ]
    target.mkdir()
    total = 0
    for count, path in enumerate(_files(source), 1):
        if not (path.is_file() and path.resolve().is_relative_to(source.resolve())):
            unusable.append(f"{path.relative_to(source)} is left out: it is not a file of the package.")
            continue
        if count > MAX_FILES or (total := total + path.stat().st_size) > MAX_BYTES:
            raise UsageError(f"A package can have {MAX_FILES:,} files, and {size(MAX_BYTES)}.")
        (copy := target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    for kind in ("commands", "agents", "skills", "extensions"):
        named = manifest.get(kind) or [
            f"{top}/{kind}" for top in (".claude", ".prime-tui") if not (target / kind).exists()
        ]
        for place in named if isinstance(named, list) else [named]:
            _gather(target, str(place), target / kind, is_named=kind in manifest, unusable=unusable)
    if servers := manifest.get("mcpServers"):
        servers = read_object(_inside(target, servers)) if isinstance(servers, str) else servers
    if isinstance(servers := servers or read_object(target / ".mcp.json"), dict) and servers:
        (target / ".mcp.json").write_text(json.dumps({"mcpServers": servers.get("mcpServers", servers)}, indent=2))
    return unusable


def read_object(path: Path) -> dict[str, Any]:
    """Empty if the file is missing."""
    try:
        document = parse_json(read_text(path)) if path.exists() else {}
    except BadSyntax as error:
        raise mistake(path, error.line, error) from None
    if not isinstance(document, dict):
        raise mistake(path, None, "it must hold an object.")
    return document


def _gather(package: Path, place: str, usual: Path, *, is_named: bool, unusable: list[str]) -> None:
    path = _inside(package, place)
    if not path.exists():
        unusable += [f"Its manifest names {place}, which it does not have."] if is_named else []
    elif not (path.is_relative_to(usual) or usual.is_relative_to(path)):
        usual.mkdir(exist_ok=True)
        if path.is_file():
            shutil.copy(path, usual / path.name)
        else:
            shutil.copytree(path, usual / path.name if (path / "SKILL.md").exists() else usual, dirs_exist_ok=True)


def _inside(folder: Path, place: str) -> Path:
    path = Path(os.path.normpath(folder / place.removeprefix(f"{PLUGIN_ROOT}/")))
    if not path.resolve().is_relative_to(folder.resolve()):
        raise UsageError(f"The package names {place}, which is outside it.")
    return path


def _files(source: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(source):
        folders[:] = sorted(set(folders).difference(_LEFT_BEHIND))
        links = (name for name in folders if os.path.islink(os.path.join(folder, name)))
        yield from (Path(folder, name) for name in (*sorted(files), *links) if name not in _LEFT_BEHIND)


def _record_of(folder: Path) -> Package:
    """A folder that was put there by hand has none."""
    try:
        return from_plain(Package, read_object(folder / _RECORD) | {"name": folder.name})
    except (UsageError, ShapeError):
        return Package(folder.name)
