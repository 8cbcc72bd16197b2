"""Markdown and code as Rich renderables, toned down for a dense chat."""

import functools
from collections.abc import Iterator
from typing import ClassVar

from markdown_it import MarkdownIt
from rich import markdown
from rich.console import Console, ConsoleOptions, JustifyMethod, RenderResult
from rich.padding import Padding
from rich.segment import Segment
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from prime_tui.support.text import printable
from prime_tui.ui.style import ACCENT, MUTED

_THEME = Theme(
    {
        **{f"markdown.h{level}": "bold" for level in range(1, 7)},
        "markdown.code": "cyan",
        "markdown.code_block": "none",
        "markdown.block_quote": MUTED,
        "markdown.hr": MUTED,
        "markdown.item.bullet": MUTED,
        "markdown.item.number": MUTED,
        "markdown.list": "none",
        "markdown.link": ACCENT,
        "markdown.link_url": MUTED,
        "markdown.table.border": MUTED,
        "markdown.table.header": "bold",
    }
)


def highlighted(code: str, language: str) -> Text:
    text = Syntax("", language, theme="ansi_dark").highlight(printable(code).expandtabs(4))
    text.rstrip()
    text.justify, text.no_wrap, text.overflow, text.end = None, False, "fold", "\n"
    return text


class _Heading(markdown.Heading):
    LEVEL_ALIGN: ClassVar[dict[str, JustifyMethod]] = {}


class _CodeBlock(markdown.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Padding]:
        yield Padding(highlighted(str(self.text), self.lexer_name), (0, 0, 0, 2))


class _Table(markdown.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            if isinstance(table, Table):
                table.show_edge = False  # Its edges are blank, and would double the space around it.
            yield table


class Markdown(markdown.Markdown):
    elements: ClassVar = markdown.Markdown.elements | {
        "heading_open": _Heading,
        "table_open": _Table,
        "fence": _CodeBlock,
        "code_block": _CodeBlock,
    }

    def __init__(self, source: str) -> None:
        # Without hyperlinks, a link's address is written out instead of hidden behind its text.
        super().__init__("", hyperlinks=False)
        self.parsed = _parser().parse(printable(source))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> list[Segment]:
        """It brings its own theme, so that it looks the same on every console."""
        with console.use_theme(_THEME):
            parts = super().__rich_console__(console, options)
            return [
                segment
                for part in parts
                for segment in ([part] if isinstance(part, Segment) else console.render(part, options))
            ]


@functools.cache
def _parser() -> MarkdownIt:
    # With HTML on, Rich drops whatever looks like a tag, such as the <T> of List<T>.
    return MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
