"""What the model is told about its surroundings. It arrives as messages, so the system prompt never varies."""

import datetime
import os
import platform
from collections.abc import Callable, Iterator
from pathlib import Path

from prime_tui.agent.prompts import prompt
from prime_tui.credentials import Secrets
from prime_tui.errors import UsageError
from prime_tui.events import Note
from prime_tui.paths import shorten

INSTRUCTION_FILES = ("agents.md", "claude.md")
MAX_INSTRUCTION_BYTES = 200_000
NO_INSTRUCTIONS = Note("instructions", "The project's standing instructions have been removed.")
NO_MCP = Note("mcp", "No MCP servers can be used now.")


def briefing(cwd: str, python: str, secrets: Secrets, place: str, read: Callable[[Path, int], str]) -> list[Note]:
    """Instructions come first: agents of one project then share a longer cached prefix."""
    sections, captions = [], []
    for path in instruction_files(Path(cwd)):
        name = os.path.relpath(path, cwd)
        try:
            if text := read(path, MAX_INSTRUCTION_BYTES).strip():
                sections.append(f"# {name}\n\n{secrets.redact(text)}")
                captions.append(f"read {name}")
        except UsageError as error:
            captions.append(f"skipped {name}: {error}")
    instructions = prompt("instructions", files="\n\n".join(sections) or "(none)")
    system = {"Darwin": "macOS"}.get(platform.system(), platform.system())
    environment = prompt("environment", cwd=cwd, system=system, python=shorten(python), date=datetime.date.today())
    standing = Note("instructions", instructions, caption=", ".join(captions)) if captions else NO_INSTRUCTIONS
    return [standing, Note("environment", f"{environment}\n{place}".strip())]


def instruction_files(cwd: Path) -> Iterator[Path]:
    """Outermost first, one per directory: where both exist, CLAUDE.md is usually a copy or a pointer."""
    for folder in (*reversed(cwd.parents), cwd):
        try:
            names = {name.lower(): name for name in sorted(os.listdir(folder), reverse=True)}
        except OSError:
            continue
        present = [folder / names[name] for name in INSTRUCTION_FILES if name in names]
        broken_links = (each for each in present if not os.path.exists(each))  # So that the user hears of it.
        if path := next(filter(os.path.isfile, present), None) or next(broken_links, None):
            yield path
