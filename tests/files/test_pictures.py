import base64
import io

import pytest
from PIL import Image

from prime_tui.core.images import prepare_image
from prime_tui.support.errors import UsageError


def saved(picture, kind, **options):
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def prepared(data):
    return Image.open(io.BytesIO(base64.b64decode(prepare_image(data, "a").data)))


@pytest.mark.parametrize(("mode", "kind", "white"), [("I;16", "PNG", 4095), ("I", "TIFF", 70_000), ("F", "TIFF", 1.0)])
def test_greys_of_more_than_eight_bits_keep_their_shades(mode, kind, white):
    picture = Image.new(mode, (3, 1))
    picture.putdata([0, type(white)(white / 2), white])
    result = prepared(saved(picture, kind))
    assert [result.getpixel((x, 0))[0] for x in range(3)] == pytest.approx([0, 127, 255], abs=1)


def test_a_phones_photo_is_turned_upright_and_stays_a_jpeg():
    photo, exif = Image.new("RGB", (40, 20)), Image.Exif()
    exif[0x0112] = 6
    result = prepared(saved(photo, "MPO", exif=exif, save_all=True, append_images=[photo]))
    assert (result.format, result.size) == ("JPEG", (20, 40))


def test_a_header_with_a_value_of_the_wrong_kind_is_refused():
    offsets = b"\x11\x01\x04\x00"
    data = saved(Image.new("RGB", (8, 8)), "TIFF").replace(offsets, b"\x11\x01\x02\x00")
    with pytest.raises(UsageError, match="cannot be read as an image"):
        prepare_image(data, "a")


@pytest.mark.parametrize("side", [13_300, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    header = bytearray(saved(Image.new("1", (1, 1)), "BMP"))
    header[18:26] = side.to_bytes(4, "little") * 2
    with pytest.raises(UsageError, match="limit of 175 megapixels"):
        prepare_image(bytes(header), "a")
