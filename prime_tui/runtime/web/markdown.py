"""HTML to Markdown. It runs as a program, from JSON `[html, url]` on stdin to JSON `[title, markdown]` on stdout.

trafilatura finds an article among menus and banners, but takes lists of links for menus too, and so guts an index or
a reference page. Where it has dropped too much, all of the page's content is converted instead.
"""

import json
import re
import sys
from collections import Counter

import lxml.html
import trafilatura
from lxml.etree import ParserError
from markdownify import markdownify

_CLUTTER = (
    "//title | //script | //style | //template | //svg | //select | //img[starts-with(@src, 'data:')]"
    " | //a[starts-with(@href, '#') and (. = '¶' or . = '#' or . = '§')]"
)
_NAVIGATION = ".//nav | .//footer | .//*[@role='navigation' or @role='banner' or @role='contentinfo']"
_LINK_TARGET = re.compile(r"\]\([^)\s]*")
_WORD = re.compile(r"[^\W_]+")
_SHARE_OF_WORDS = 0.9
_SHARE_OF_LINKS = 0.5


def convert(html: str, url: str) -> tuple[str, str]:
    try:
        # As bytes, because lxml refuses a str that begins with an XML declaration.
        parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True)
        page = lxml.html.document_fromstring(html.encode(errors="replace"), parser)
    except ParserError:  # The document is empty.
        return "", ""
    title = page.findtext("head/title") or ""
    for element in page.xpath(_CLUTTER):
        element.drop_tree()
    for listing in page.xpath("body/pre[a]"):  # Servers list a folder like this, and a code block would lose its links.
        listing.tag = "div"
    for power in page.xpath("//sup[not(*)][text()]"):  # Or x² would read as x2.
        power.text = f"^{power.text}"
    page.make_links_absolute(url, handle_failures="ignore")
    article = trafilatura.extract(
        _serialised(page), url=url, output_format="markdown", include_links=True, favor_recall=True
    )
    content = _content_of(page)
    if article and _keeps_enough(article, content):
        return title, article
    whole = markdownify(
        _serialised(content), heading_style="ATX", bullets="-", escape_underscores=False, escape_asterisks=False
    )
    return title, whole.strip()


def _content_of(page: lxml.html.HtmlElement) -> lxml.html.HtmlElement:
    """The part that the page calls its main one, else its body, without menus unless it is little else."""
    candidates = page.xpath("//main | //*[@role='main']") + page.xpath("//body")
    content = next((each for each in candidates if each.text_content().strip()), page)
    menus = content.xpath(_NAVIGATION)
    links_in_menus = {link for menu in menus for link in menu.iter("a")}
    if sum(len(link.text_content()) for link in links_in_menus) < len("".join(content.text_content().split())) * 0.8:
        for menu in menus:
            menu.drop_tree()
    return content


def _keeps_enough(article: str, content: lxml.html.HtmlElement) -> bool:
    words = Counter(_WORD.findall(" ".join(content.itertext())))
    kept = words & Counter(_WORD.findall(_LINK_TARGET.sub(" ", article)))
    return (
        kept.total() >= words.total() * _SHARE_OF_WORDS
        and len(_LINK_TARGET.findall(article)) >= len(content.xpath(".//a[@href]")) * _SHARE_OF_LINKS
        and article.count("```") >= 2 * len(content.xpath(".//pre"))
        and ("|---" in article or not content.xpath(".//table//th"))
    )


def _serialised(element: lxml.html.HtmlElement) -> str:
    return str(lxml.html.tostring(element, encoding="unicode", with_tail=False))


if __name__ == "__main__":
    sys.setrecursionlimit(20_000)  # Tags that are never closed nest deeply, and markdownify recurses.
    json.dump(convert(*json.load(sys.stdin)), sys.stdout)
