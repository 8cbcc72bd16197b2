"""A cell that waits for approval, as the user is shown it."""

from rich.text import Text

from prime_tui.api import ApprovalAsked
from prime_tui.support.text import revealed
from prime_tui.ui.style import WARNING, literal


def cell_to_approve(asked: ApprovalAsked) -> list[Text]:
    code = revealed(asked.code)
    return [literal(f"! {asked.why}", WARNING), literal(code)] if asked.why else [literal(code)]
