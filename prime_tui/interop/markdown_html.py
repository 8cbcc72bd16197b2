"""A tree as something to read: Markdown, or one HTML page that needs no script and fetches nothing."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, assert_never

from markdown_it import MarkdownIt

from prime_tui.api.descriptions import Code, Description, Remark, Reply, Said, describe
from prime_tui.api.session_bundle import Agent
from prime_tui.core import events as ev
from prime_tui.interop.markdown_quoting import escaped, fenced
from prime_tui.support.text import one_line, printable

_TITLE_CHARACTERS = 120
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title><style>
:root {{ color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif; }}
body {{ max-width: 52rem; margin: 2rem auto; padding: 0 1rem; }}
pre {{ background: #8882; padding: .6rem; border-radius: 4px; }}
pre, .said {{ white-space: pre-wrap; overflow-wrap: anywhere; }}
.said {{ border-left: 3px solid #4a7fdb; padding-left: .8rem; margin: 1.5rem 0 .8rem; }}
summary {{ cursor: pointer; font: 14px/1.8 ui-monospace, monospace; opacity: .8; }}
section {{ border-top: 1px solid #8885; margin-top: 2rem; }} img {{ max-width: 100%; }}
td, th {{ padding: .2rem .6rem; text-align: left; }}
</style></head><body>
"""


@dataclass(frozen=True)
class _Part:
    kind: Literal["said", "prose", "folded"]
    title: str = ""
    texts: tuple[str, ...] = ()
    images: tuple[ev.Image, ...] = ()


def markdown(agents: list[Agent]) -> Iterator[str]:
    for agent in agents:
        yield f"# {escaped(_path(agents, agent))}\n\n"
        for part in _parts(agent):
            if part.kind == "prose":
                yield f"{_inert(part.texts[0])}\n\n"
                continue
            yield f"**{escaped(part.title)}**\n\n"
            for text in filter(None, part.texts):
                yield f"{fenced(text)}\n\n"


def page(agents: list[Agent]) -> Iterator[str]:
    renderer = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")
    renderer.validateLink = lambda url: bool(re.match(r"(?i)(https?|mailto):", url))  # type: ignore[method-assign]
    yield _PAGE.format(title=html.escape(agents[0].header.name))
    if agents[1:]:
        links = (f'<li><a href="#{each.header.id}">{html.escape(_path(agents, each))}</a></li>' for each in agents)
        yield f"<nav><ul>{''.join(links)}</ul></nav>\n"
    for agent in agents:
        yield f'<section id="{agent.header.id}"><h1>{html.escape(_path(agents, agent))}</h1>\n'
        for part in _parts(agent):
            title = html.escape(part.title)
            pictures = "".join(
                f'<img alt="" src="data:{html.escape(each.media_type)};base64,{html.escape(each.data)}">'
                for each in part.images
            )
            if part.kind == "prose":
                yield renderer.render(part.texts[0])
            elif part.kind == "said":
                yield f'<div class="said"><b>{title}</b>\n{html.escape(part.texts[0])}{pictures}</div>\n'
            else:
                blocks = "".join(f"<pre>{html.escape(text)}</pre>" for text in part.texts if text)
                inside = blocks + pictures
                yield f"<details><summary>{title}</summary>{inside}</details>\n" if inside else f"<p>{title}</p>\n"
        yield "</section>\n"
    yield "</body></html>\n"


def _parts(agent: Agent) -> Iterator[_Part]:
    codes: dict[str, str] = {}
    for event in agent.branch:
        for part in _parts_of(describe(event.body), codes):
            yield _Part(
                part.kind, one_line(part.title, _TITLE_CHARACTERS), tuple(map(printable, part.texts)), part.images
            )


def _parts_of(shown: Description, codes: dict[str, str]) -> Iterator[_Part]:
    match shown:
        case Said():
            yield _Part("said", shown.sender or "User", (shown.text,), shown.images)
            yield from (_Part("folded", f"attached {file.path}", (file.text,)) for file in shown.files)
        case Reply():
            for part in shown.parts:
                if isinstance(part, Code):
                    codes[part.call_id] = part.text
                elif part.text.strip():
                    yield _Part("prose" if isinstance(part, ev.Text) else "folded", "thinking", (part.text,))
        case ev.CellResult():
            code, diffs = codes.get(shown.call_id, ""), (each.detail for each in shown.actions if each.kind == "edit")
            yield _Part("folded", f"cell, {shown.status}: {code}", (code, *diffs, shown.output), shown.images)
        case Remark():
            if not shown.is_minor:
                title = f"{shown.glyph} {shown.text}"
                uncut = shown.text if len(title) > _TITLE_CHARACTERS else ""
                yield _Part("folded", title, (uncut, "" if shown.detail_kind == "private" else shown.detail))
        case None:
            pass
        case _:
            assert_never(shown)


def _path(agents: list[Agent], agent: Agent) -> str:
    parent = next((each for each in agents if each.header.id == agent.header.parent), None)
    return f"{_path(agents, parent)} ▸ {agent.header.name}" if parent else agent.header.name


def _inert(text: str) -> str:
    """A reply stays Markdown, unless a viewer would run or fetch something in it. Then it is quoted whole."""
    blocks = MarkdownIt("commonmark").parse(text + "\n\nend")
    inner = [*blocks, *(child for block in blocks for child in block.children or ())]
    is_live = any(token.type in ("html_block", "html_inline", "image") for token in inner)
    has_odd_link = re.search(r"(?i)(\]\(|\]:|<)\s*(?!https?:|mailto:)[\w&#;]+(:|&colon;|&#)", text)
    is_unclosed = blocks[-1].type == "fence"  # It would swallow the rest.
    return fenced(text) if is_live or has_odd_link or is_unclosed else text
