"""What the model is told about its surroundings. It arrives as messages, so the system prompt never varies."""

import datetime
import os
import platform
from collections.abc import Iterable
from pathlib import Path

from prime_tui.agent.instructions import Instructions
from prime_tui.agent.prompts import prompt
from prime_tui.core.credentials import Secrets
from prime_tui.core.events import Note
from prime_tui.support.paths import shorten

NO_INSTRUCTIONS = Note("instructions", "The project's standing instructions have been removed.")


def briefing(
    cwd: str, project: str, python: str, secrets: Secrets, place: str, files: Iterable[Instructions]
) -> list[Note]:
    """Instructions come first: agents of one project then share a longer cached prefix."""
    sections, captions = [], []
    for file in files:
        is_on_the_way = Path(cwd).is_relative_to(file.path.parent) or file.path.is_relative_to(project)
        name = os.path.relpath(file.path, cwd) if is_on_the_way else shorten(file.path)
        if file.problem:
            captions.append(f"skipped {name}: {file.problem}")
        elif file.text:
            sections.append(f"# {name}\n\n{secrets.redact(file.text)}")
            captions.append(f"read {name}")
    instructions = prompt("instructions", files="\n\n".join(sections) or "(none)")
    system = {"Darwin": "macOS"}.get(platform.system(), platform.system())
    environment = prompt("environment", cwd=cwd, system=system, python=shorten(python), date=datetime.date.today())
    standing = Note("instructions", instructions, caption=", ".join(captions)) if captions else NO_INSTRUCTIONS
    return [standing, Note("environment", f"{environment}\n{place}".strip())]
