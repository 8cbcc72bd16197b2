import pytest
from textual import events
from textual.drivers import linux_driver

import prime_tui.ui.app  # noqa: F401  It installs the parser.

TYPED = "a\x1b[200~one\r\ntwo \x1b[31mred\x1b[0m\0\x1b[201~b\x1b[200~\x1b[201~"


def parsed(*reads):
    parser = linux_driver.XTermParser()
    messages = [message for data in reads for message in parser.feed(data)]
    return [(each.text,) if isinstance(each, events.Paste) else each.key for each in messages]


@pytest.mark.parametrize("cut", range(TYPED.index("one"), TYPED.index("b") + 1))
def test_a_paste_arrives_whole_and_in_order_wherever_a_read_ends(cut):
    assert parsed(TYPED[:cut], TYPED[cut:]) == ["a", ("one\r\ntwo \x1b[31mred\x1b[0m",), "b", ("",)]


def test_an_opening_mark_that_two_reads_share_still_opens_a_paste():
    assert parsed("\x1b[20", "0~text\x1b[201~b") == [("text",), "b"]
