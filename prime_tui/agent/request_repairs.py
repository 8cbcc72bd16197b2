"""What to leave out when a provider refuses a request for what it holds."""

from prime_tui.core.events import Block, ContextRepaired, Image, Thinking, ToolCall
from prime_tui.providers.errors import ProviderError
from prime_tui.providers.types import AssistantTurn, Request, images_in

MAX_IMAGES = 40
MAX_IMAGE_BYTES = 16_000_000


def repair_after(error: ProviderError, request: Request) -> ContextRepaired | None:
    """Each repair removes something that the request had, so they cannot go on for ever."""
    replies = [turn for turn in request.turns if isinstance(turn, AssistantTurn)]
    if error.kind == "thinking" and any(map(_is_signed, (block for turn in replies for block in turn.blocks))):
        return ContextRepaired("thinking", str(error))
    if error.kind in ("too_large", "images") and images_in(request.turns):
        return ContextRepaired("old_images" if _old_images(request) else "images", str(error))
    return None


def last_resort(error: ProviderError, request: Request) -> ContextRepaired | None:
    """Servers seldom say what they dislike in a history, so this is tried, and only kept if it helps."""
    has_structure = images_in(request.turns) or any(isinstance(turn, AssistantTurn) for turn in request.turns)
    is_refused = error.kind in ("invalid", "thinking", "images")
    return (
        ContextRepaired("structure", f"The history now goes as plain text, since it was refused: {error.reason}.")
        if is_refused and has_structure
        else None
    )


def repair_before(request: Request) -> ContextRepaired | None:
    images = images_in(request.turns)
    is_over = len(images) > MAX_IMAGES or sum(len(image.data) for image in images) > MAX_IMAGE_BYTES
    if not is_over:
        return None
    return ContextRepaired(
        "old_images" if _old_images(request) else "images", "One request cannot hold so many images."
    )


def _is_signed(block: Block) -> bool:
    return isinstance(block, Thinking) or (isinstance(block, ToolCall) and bool(block.extra))


def _old_images(request: Request) -> list[Image]:
    last_reply = max((i for i, turn in enumerate(request.turns) if isinstance(turn, AssistantTurn)), default=0)
    return images_in(request.turns[:last_reply])
