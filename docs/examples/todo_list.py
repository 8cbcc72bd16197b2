"""A to-do list in TODO.txt, which agents add to and you read with /todo."""

from prime_tui.extensions import Prompt, Refuse, Session, command, kernel_call


def items_of(session: Session) -> list[str]:
    path = session.project / "TODO.txt"
    return path.read_text().splitlines() if path.exists() else []


@kernel_call
def add_todo(session: Session, text: str) -> int:
    """Note something for the user to decide on later. Returns its number."""
    items = [*items_of(session), " ".join(text.split())]
    (session.project / "TODO.txt").write_text("\n".join(items) + "\n")
    return len(items)


@command
def todo(session: Session, argument: str) -> str | Prompt:
    """List the to-dos, or give the agent one by its number."""
    items = {str(number): text for number, text in enumerate(items_of(session), 1)}
    if not argument:
        return "\n".join(f"{number}. {text}" for number, text in items.items()) or "There are none."
    if argument not in items:
        raise Refuse(f"There is no item {argument}.")
    return Prompt(f"Do this now: {items[argument]}")
