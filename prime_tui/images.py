"""Checks and shrinks an image on its way in, so that no provider can refuse it for its size or format."""

import base64
import io

from prime_tui.errors import UsageError
from prime_tui.events import Image

SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff"})
MAX_FILE_BYTES = 50_000_000
MAX_BYTES = 1_000_000
MAX_SIDE = 1568
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")


def prepare_image(data: bytes, name: str) -> Image:
    from PIL import Image as Pillow
    from PIL import ImageOps, UnidentifiedImageError

    try:
        with Pillow.open(io.BytesIO(data), formats=_FORMATS) as source:
            is_photo = source.format == "JPEG"
            upright = ImageOps.exif_transpose(source).convert("RGBA")
    except UnidentifiedImageError:
        raise UsageError(f"{name} is not a PNG, JPEG, GIF, WebP, BMP or TIFF image.") from None
    except (OSError, ValueError, SyntaxError, Pillow.DecompressionBombError) as error:
        raise UsageError(f"{name} cannot be read as an image: {error}.") from None

    upright.thumbnail((MAX_SIDE, MAX_SIDE))
    picture = Pillow.alpha_composite(Pillow.new("RGBA", upright.size, "white"), upright).convert("RGB")
    encoding = "jpeg" if is_photo else "png"
    while True:
        encoded = io.BytesIO()
        picture.save(encoded, encoding, quality=85)
        if encoded.tell() <= MAX_BYTES:
            return Image(f"image/{encoding}", base64.b64encode(encoded.getvalue()).decode(), name)
        if encoding == "jpeg":
            picture.thumbnail((picture.width * 0.75, picture.height * 0.75))
        encoding = "jpeg"
