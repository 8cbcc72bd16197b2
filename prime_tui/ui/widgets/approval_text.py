"""A cell that waits for approval, as the user is shown it."""

from rich.text import Text

from prime_tui.api import ApprovalAsked
from prime_tui.ui.style import WARNING, literal


def cell_to_approve(asked: ApprovalAsked) -> list[Text]:
    """Every character that will run is shown, also those that a terminal would hide or act on."""
    code = "".join(each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in asked.code)
    return [literal(f"! {asked.why}", WARNING), literal(code)] if asked.why else [literal(code)]
