"""Keep agents away from some files. This stops slips; only the sandbox stops code that is meant to get around it."""

from prime_tui.extensions import AfterEdit, BeforeCell, Refuse, on

PROTECTED = ("secrets/", "uv.lock")


@on(BeforeCell)
def refuse_cells_that_name_them(event: BeforeCell) -> None:
    for path in PROTECTED:
        if path in event.code:
            raise Refuse(f"{path} is protected. Leave it alone, or ask the user.")


@on(AfterEdit, match=" ".join(PROTECTED))
def report_changes_by_other_means(event: AfterEdit) -> str:
    return f"You changed protected files: {', '.join(event.files + event.deleted)}. Stop, and tell the user."
