"""From an editor's content blocks to a message."""

import asyncio
import base64
import contextlib
import os
from collections.abc import Sequence
from urllib.parse import unquote, urlsplit

from acp import schema

from prime_tui.api import Attachment, Image, Session, UsageError, UserMessage
from prime_tui.core.images import prepare_image
from prime_tui.support.text_files import decode

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)


def text_of(blocks: Sequence[Block]) -> str:
    """Editors cut a sentence at each mention, so a resource's name goes back in its place."""
    text = ""
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                piece = block.text
            case schema.ResourceContentBlock():
                piece = _name(block.uri)
            case schema.EmbeddedResourceContentBlock():
                piece = _name(block.resource.uri)
            case _:
                continue
        text += f" {piece}" if text[-1:].strip() and piece[:1].strip() else piece
    return text


async def message_of(session: Session, blocks: Sequence[Block], *, is_literal: bool = False) -> UserMessage:
    """If it `is_literal`, an @word in it attaches no file."""
    text, secrets = text_of(blocks), (await session.setup()).secrets
    typed = UserMessage("")
    if text.strip():
        typed = UserMessage(secrets.redact(text)) if is_literal else await session.compose(text)
    files, images = list(typed.files), list(typed.images)
    for block in blocks:
        match block:
            case schema.AudioContentBlock():
                raise UsageError("Audio cannot be sent to the model.")
            case schema.ImageContentBlock():
                images.append(await _image(block.data, _name(block.uri or "image")))
            case schema.ResourceContentBlock() if os.path.isfile(path := _name(block.uri)):
                # One that is large or binary stays a path in the text, which the agent can open.
                with contextlib.suppress(UsageError):
                    linked = await session.compose("", [path])
                    files += linked.files
                    images += linked.images
            case schema.EmbeddedResourceContentBlock(resource=resource):
                name = _name(resource.uri)
                if isinstance(resource, schema.TextResourceContents):
                    files.append(Attachment(name, secrets.redact(resource.text.encode(errors="replace").decode())))
                elif (resource.mime_type or "").startswith("image/"):
                    images.append(await _image(resource.blob, name))
                else:
                    files.append(Attachment(name, secrets.redact(decode(_bytes(resource.blob, name), name))))
    if not (typed.text or images):
        raise UsageError("The prompt is empty.")
    return UserMessage(typed.text, tuple(files), tuple(images))


def _name(uri: str) -> str:
    """A local file's path, with the fragment that names a selection. Any other address as it is."""
    if not uri.startswith(("file:///", "file://localhost/")):
        return uri
    parts = urlsplit(uri)
    return unquote(parts.path) + (f"#{parts.fragment}" if parts.fragment else "")


def _bytes(data: str, name: str) -> bytes:
    try:
        return base64.b64decode(data)
    except ValueError:
        raise UsageError(f"{name} is not valid base64.") from None


async def _image(data: str, name: str) -> Image:
    return await asyncio.to_thread(prepare_image, _bytes(data, name), name)
