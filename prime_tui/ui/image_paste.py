"""Puts the clipboard's image in a prompt, as a mention."""

import asyncio

from prime_tui.api.attachments import save_pasted_image
from prime_tui.ui import clipboard
from prime_tui.ui.context import UiContext
from prime_tui.ui.widgets.prompt import Prompt


async def paste_image(ui: UiContext, prompt: Prompt) -> None:
    """With no image there, the text that was last copied in this app is pasted."""
    try:
        data = await clipboard.read_image()
    except clipboard.NoImage:
        if not ui.app.clipboard:
            raise
        prompt.action_paste()
    else:
        prompt.add_word(await asyncio.to_thread(save_pasted_image, ui.client.home, data))
