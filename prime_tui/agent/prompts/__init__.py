"""The words that the model reads, one .md file each."""

import functools
import hashlib
from pathlib import Path
from string import Template


def prompt(name: str, /, **values: object) -> str:
    return _template(name).substitute(values)


def prompts_digest() -> str:
    texts = (path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.md")))
    return hashlib.sha256(b"\0".join(texts)).hexdigest()[:16]


@functools.cache
def _template(name: str) -> Template:
    return Template(Path(__file__).with_name(f"{name}.md").read_text(encoding="utf-8").strip())
