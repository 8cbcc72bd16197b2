"""Quoting outside text in Markdown."""

import re


def fenced(text: str, language: str = "") -> str:
    """The fence is longer than any inside it, so that nothing in the text is rendered."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
