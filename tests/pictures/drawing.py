"""Draws a screen's character cells as an image, as a terminal would."""

import functools
from pathlib import Path

import matplotlib
from matplotlib.ft2font import FT2Font
from PIL import Image, ImageDraw, ImageFont
from rich.cells import cell_len
from rich.style import Style

_FONTS = Path(matplotlib.get_data_path(), "fonts/ttf")
_FACES = {(False, False): "", (True, False): "-Bold", (False, True): "-Oblique", (True, True): "-BoldOblique"}
_PICTURE_FONT_SIZE = 20
_ANIMATION_FONT_SIZE = 15
_ANIMATION_COLOURS = 255  # The last entry of the palette stands for a pixel that has not changed.


def save_picture(strips, theme, path):
    _draw(strips, theme, _PICTURE_FONT_SIZE).quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def save_animation(frames, theme, path):
    """Each frame is (strips, seconds). They share one palette, so the file stores only the pixels that change."""
    images = [_draw(strips, theme, _ANIMATION_FONT_SIZE) for strips, _ in frames]
    width, height = images[0].size
    sheet = Image.new("RGB", (width, height * len(images)))
    for number, image in enumerate(images):
        sheet.paste(image, (0, number * height))
    sheet = sheet.quantize(_ANIMATION_COLOURS, Image.Quantize.MAXCOVERAGE)
    first, *rest = (sheet.crop((0, top, width, top + height)) for top in range(0, sheet.height, height))
    first.save(path, save_all=True, append_images=rest, duration=[seconds * 1000 for _, seconds in frames], loop=0)


def _draw(strips, theme, size):
    regular = _font("DejaVuSansMono", size)
    width, height = round(regular.getlength("M")), sum(regular.getmetrics())
    margin = width
    area = (strips[0].cell_length * width + 2 * margin, len(strips) * height + 2 * margin)
    image = Image.new("RGB", area, theme.background_color)
    pen = ImageDraw.Draw(image)
    for row, strip in enumerate(strips):
        x, y = margin, margin + row * height
        for segment in strip:
            text, style = segment.text, segment.style or Style()
            ink, paper = _colours(style, theme)
            right = x + cell_len(text) * width - 1
            if text:
                pen.rectangle((x, y, right, y + height - 1), paper)
            for character in text:
                if character != " ":
                    font = _font(_font_with(character, bool(style.bold), bool(style.italic)), size)
                    pen.text((x + width / 2, y + regular.getmetrics()[0]), character, ink, font, anchor="ms")
                if style.strike:
                    pen.line((x, y + height // 2, x + width, y + height // 2), ink)
                if style.underline:
                    pen.line((x, y + height - 2, x + width, y + height - 2), ink)
                x += cell_len(character) * width
    return image


def _colours(style, theme):
    ink = style.color.get_truecolor(theme) if style.color else theme.foreground_color
    paper = style.bgcolor.get_truecolor(theme, foreground=False) if style.bgcolor else theme.background_color
    if style.dim:
        ink = tuple((2 * a + b) // 3 for a, b in zip(ink, paper, strict=True))
    return (paper, ink) if style.reverse else (ink, paper)


@functools.cache
def _font_with(character, is_bold, is_italic):
    """DejaVu Sans has the few glyphs that its monospaced sibling lacks, such as the spinner's."""
    for name in (f"DejaVuSansMono{_FACES[is_bold, is_italic]}", "DejaVuSansMono", "DejaVuSans"):
        if FT2Font(str(_FONTS / f"{name}.ttf")).get_char_index(ord(character)):
            return name
    raise LookupError(f"No font has a glyph for {character!r}.")


@functools.cache
def _font(name, size):
    return ImageFont.truetype(_FONTS / f"{name}.ttf", size)
