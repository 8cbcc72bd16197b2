"""Themes are TOML files: ours, and the user's, which reload as they are saved."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from rich.terminal_theme import TerminalTheme
from textual.color import Color, ColorParseError
from textual.theme import Theme

from prime_tui.support.codec import Rule
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import private_dir
from prime_tui.support.toml_files import load_toml

_PACKAGE = Path(__file__).parent.parent
# In a wheel they are inside the package; in a checkout, beside it.
SHIPPED = next(folder for folder in (_PACKAGE / "themes", _PACKAGE.parent / "themes") if folder.is_dir())


def _is_colour(text: str) -> bool:
    try:
        Color.parse(text)
    except (ColorParseError, ValueError):
        return False
    return True


Colour = Annotated[str, Rule(_is_colour, 'a colour such as "#7aa7f7"')]


@dataclass(frozen=True)
class Palette:
    background: Colour
    foreground: Colour
    accent: Colour
    dark: bool | None = None
    surface: Colour | None = None
    muted: Colour | None = None
    success: Colour = "#4fa65b"
    warning: Colour = "#c9922b"
    error: Colour = "#de5560"
    keyword: Colour | None = None
    literal: Colour | None = None

    def textual_theme(self, name: str) -> Theme:
        muted, surface = self._blend(self.muted, 0.6), self._blend(self.surface, 0.08)
        return Theme(
            name=name,
            primary=self.accent,
            accent=self.accent,
            foreground=self.foreground,
            background=self.background,
            surface=surface,
            panel=surface,
            success=self.success,
            warning=self.warning,
            error=self.error,
            dark=Color.parse(self.background).brightness < 0.5 if self.dark is None else self.dark,
            variables={
                "text-muted": muted,
                "border": muted,
                "scrollbar": muted,
                "scrollbar-background": self.background,
            },
        )

    def terminal_theme(self) -> TerminalTheme:
        extras = (self.accent, self.keyword or self.accent, self.literal or self.accent, self.foreground)
        hues = [Color.parse(each).rgb for each in (self.error, self.success, self.warning, *extras)]
        surface, muted = (Color.parse(self._blend(*each)).rgb for each in ((self.surface, 0.08), (self.muted, 0.6)))
        return TerminalTheme(
            Color.parse(self.background).rgb, Color.parse(self.foreground).rgb, [surface, *hues], [muted, *hues]
        )

    def _blend(self, given: str | None, share: float) -> str:
        return given or Color.parse(self.background).blend(Color.parse(self.foreground), share).hex


def load_palettes(user_folder: Path) -> tuple[dict[str, Palette], list[UsageError]]:
    """By name, which is the file's. A broken file is reported and left out."""
    palettes, problems = {}, []
    for path in (*sorted(SHIPPED.glob("*.toml")), *sorted(user_folder.glob("[!.]*.[tT][oO][mM][lL]"))):
        try:
            palettes[path.stem] = load_toml(Palette, path)
        except UsageError as error:
            problems.append(error)
    return palettes, problems


async def theme_changes(user_folder: Path) -> AsyncIterator[None]:
    from watchfiles import awatch

    async for _ in awatch(private_dir(user_folder), step=100, recursive=False):
        yield
