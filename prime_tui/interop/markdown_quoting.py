"""Quoting outside text in Markdown."""

import re


def fenced(text: str, language: str = "") -> str:
    """The fence is longer than any inside it, so that nothing in the text is rendered."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def escaped(text: str) -> str:
    """For text inside a line, where a fence cannot go."""
    return re.sub(r"([\\`*_\[\]<>&!|~])", r"\\\1", text)
