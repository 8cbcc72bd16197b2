"""Reading the manual: its tables, its code spans and its examples."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = {"README": ROOT / "README.md"}
"""By name, as in "guide" and "reference/keys"."""
PAGES |= {path.relative_to(DOCS).with_suffix("").as_posix(): path for path in sorted(DOCS.rglob("*.md"))}
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def prose(page):
    return _BLOCK.sub("", PAGES[page].read_text())


def examples(language, *pages):
    """By page and place, as in "agents-2"."""
    found = {}
    for page in pages or PAGES:
        blocks = [code for each, code in _BLOCK.findall(PAGES[page].read_text()) if each == language]
        found |= {f"{page}-{number}": code for number, code in enumerate(blocks, 1)}
    return found


def rows(page, heading):
    """The cells of the tables under a heading, without their own headings."""
    section = prose(page).split(f"\n## {heading}\n")[1].split("\n## ")[0]
    lines = re.sub(r"^\|.*\n\|---.*\n", "", section, flags=re.MULTILINE).splitlines()
    return [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines if line.startswith("|")]


def spans(text):
    return re.findall(r"`([^`]+)`", text)
