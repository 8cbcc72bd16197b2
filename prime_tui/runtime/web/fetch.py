"""From an address to a page's text."""

import asyncio
import contextlib
import json
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass

from w3lib.encoding import html_to_unicode

from prime_tui.core.config import WebConfig
from prime_tui.runtime.web import download
from prime_tui.runtime.web.errors import WebError, deadline
from prime_tui.support import open_files
from prime_tui.support.text import one_line

_HEADERS = {"accept": "text/markdown, text/html;q=0.9, */*;q=0.8"}
_HTML = ("text/html", "application/xhtml+xml")
_TEXT = re.compile(r"text/.*|.*\+(json|xml|yaml)|application/(x-)?((nd)?jsonl?|xml|yaml|toml|javascript|sh|sql|tex)")
_HAS_LOGIN = re.compile(r"[^/]*//[^/?#]*@")
_CONVERTER = (
    "from prime_tui.support.import_path import prefer_installed_modules; prefer_installed_modules(); "
    "import runpy; runpy.run_module('prime_tui.runtime.web.markdown', run_name='__main__')"
)


@dataclass(frozen=True)
class Page:
    url: str
    title: str
    text: str
    truncated: bool


async def fetch(url: str, config: WebConfig, environment: Mapping[str, str]) -> Page:
    try:
        return await _fetch(url, config, environment)
    except WebError as error:
        if shortage := open_files.shortage_behind(error):
            raise WebError(shortage) from error
        raise


async def _fetch(url: str, config: WebConfig, environment: Mapping[str, str]) -> Page:
    if _HAS_LOGIN.match(url):
        raise WebError("web.fetch sends no credentials, and this address has a login in it. Use curl for that.")
    async with deadline(config.timeout, f"Fetching {one_line(url)}"):
        async with download.get(url, _HEADERS, environment) as response:
            content_type = response.headers.get("content-type", "")
            media_type = content_type.partition(";")[0].strip().lower() or "text/plain"
            if not _TEXT.fullmatch(media_type):
                raise WebError(
                    f"{download.shown(response.url)} is {one_line(media_type, 80)}, not text. Save it with "
                    "`await bash('curl -fL -o FILE URL')`, then open the file in Python, or with attach_image()."
                )
            body = await download.read(response, int(config.max_mb * 1e6))
        final_url, title = str(response.url), ""
        _, text = html_to_unicode(content_type, body.data)
        if media_type in _HTML:
            title, text = await _convert(text, final_url)
    return Page(final_url, one_line(title), text, body.truncated)


async def _convert(html: str, url: str) -> tuple[str, str]:
    """In a process of its own: a large page takes seconds, and a thread could not be stopped at the deadline."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-c", _CONVERTER),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        start_new_session=True,  # Closing the terminal must not end it, since the agent goes on.
    )
    try:
        output, errors = await process.communicate(json.dumps([html, url]).encode())
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    if process.returncode != 0:
        reason = one_line(errors.decode(errors="replace").strip().rpartition("\n")[2], 120)
        raise WebError(f"The HTML of {one_line(url)} could not be converted ({reason}). Get it with curl instead.")
    title, markdown = json.loads(output)
    return title, markdown
