"""Checks and shrinks an image on its way in, so that no provider can refuse it for its size or format."""

import base64
import io
import warnings
from typing import TYPE_CHECKING, cast

from prime_tui.core.events import Image
from prime_tui.support.errors import UsageError

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff"})
MAX_FILE_BYTES = 50_000_000
MAX_PIXELS = 175_000_000
MAX_BYTES = 1_000_000
MAX_SIDE = 1568
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")


def prepare_image(data: bytes, name: str) -> Image:
    from PIL import Image as Pillow
    from PIL import ImageOps, UnidentifiedImageError

    # Pillow would warn on the terminal from half of our limit, and itself refuses just above it.
    warnings.filterwarnings("ignore", category=Pillow.DecompressionBombWarning)
    try:
        with Pillow.open(io.BytesIO(data), formats=_FORMATS) as source:
            if source.width * source.height > MAX_PIXELS:
                raise Pillow.DecompressionBombError
            is_photo = source.format in ("JPEG", "MPO")  # Phones add a second picture, which makes it MPO.
            source.draft(None, (MAX_SIDE, MAX_SIDE))
            upright = _in_eight_bits(ImageOps.exif_transpose(source)).convert("RGBA")
    except UnidentifiedImageError:
        raise UsageError(f"{name} is not a PNG, JPEG, GIF, WebP, BMP or TIFF image.") from None
    except Pillow.DecompressionBombError:
        raise UsageError(f"{name} is larger than the limit of {MAX_PIXELS // 10**6} megapixels.") from None
    except Exception as error:  # Pillow's decoders raise whatever a damaged header leads them to.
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


def _in_eight_bits(picture: "Picture") -> "Picture":
    """Instruments save greys of 16 or 32 bits, which Pillow would clip to white rather than scale."""
    if not picture.mode.startswith(("I", "F")):
        return picture
    picture = picture.convert("F")
    low, high = cast(tuple[float, float], picture.getextrema())
    black = min(low, 0)
    return picture.point(lambda grey: (grey - black) * (255 / (high - black or 1))).convert("L")
