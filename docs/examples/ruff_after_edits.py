"""Format the Python files that an agent changes, and tell it what ruff finds in them."""

from prime_tui.extensions import AfterEdit, on


@on(AfterEdit, match="*.py")
async def ruff(event: AfterEdit) -> str | None:
    if not event.files:  # Some were only deleted.
        return None
    await event.session.run("ruff", "format", "--", *event.files)
    found = await event.session.run("ruff", "check", "--output-format=concise", "--", *event.files)
    if found.exit_code > 1:
        raise RuntimeError(found.stderr)
    return found.stdout if found.exit_code else None
