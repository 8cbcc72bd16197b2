"""Themes are TOML files: ours, and the user's, which reload as they are saved."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from rich.terminal_theme import TerminalTheme
from textual.app import App
from textual.color import Color, ColorParseError
from textual.theme import Theme

from prime_tui.support.codec import Rule
from prime_tui.support.errors import UsageError, suggest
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
        background, foreground = Color.parse(self.background).rgb, Color.parse(self.foreground).rgb
        return TerminalTheme(background, foreground, [surface, *hues], [muted, *hues])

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


class Themes:
    def __init__(self, app: App[Any], user_folder: Path, name: str) -> None:
        self._app = app
        self._user_folder = user_folder
        self.palettes, self.problems = load_palettes(user_folder)
        if name not in self.palettes and self.problems:
            raise self.problems[0]
        self.use(name)

    def use(self, name: str) -> None:
        if name not in self.palettes:
            raise UsageError(f"There is no theme {name!r}.{suggest(name, self.palettes)}")
        self.name, palette = name, self.palettes[name]
        # Textual only repaints when the name changes, and an edited file keeps its name.
        theme = palette.textual_theme(f"{name}-{hash(palette)}")
        self._app.register_theme(theme)
        self._app.ansi_theme_dark = self._app.ansi_theme_light = palette.terminal_theme()
        self._app.theme = theme.name

    async def reload_on_change(self, report: Callable[[UsageError], None]) -> None:
        from watchfiles import awatch

        async for _ in awatch(private_dir(self._user_folder), step=100, recursive=False):
            palettes, problems = load_palettes(self._user_folder)
            # A theme that is saved half edited keeps its last good colours.
            self.palettes = {self.name: self.palettes[self.name]} | palettes
            self.use(self.name)
            for problem in problems:
                report(problem)
