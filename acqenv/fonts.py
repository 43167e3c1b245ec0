"""Fonts for users' names in pictures. Matplotlib's own has no Chinese, Japanese or Korean characters."""

from __future__ import annotations

from functools import cache
from typing import Any


def fit_fonts(figure: Any) -> set[str]:
    """Let the figure's text fall back on installed fonts that have its characters. Return those that none has."""
    from matplotlib import font_manager, rcParams
    from matplotlib.text import Text

    texts = [text for text in figure.findobj(Text) if not text.get_text().isascii()]
    lacking = {char for text in texts for char in text.get_text() if char.isprintable()}
    lacking -= _characters_in(font_manager.findfont(font_manager.FontProperties()), lacking)
    families = list(rcParams["font.family"])
    for path in _installed() if lacking else ():
        if found := _characters_in(path, lacking):
            families.append(_family(path))
            if not (lacking := lacking - found):
                break
    for text in texts:
        text.set_fontfamily(families)
    return lacking


def make_legible(figure: Any) -> None:
    """:func:`fit_fonts`, and write a character that no font has as its code, so that names can still be told apart."""
    from matplotlib.text import Text

    if not (codes := {ord(char): f"<{ord(char):X}>" for char in fit_fonts(figure)}):
        return
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if (spelled := [text.get_text().translate(codes) for text in axis.get_ticklabels()]) != [
            text.get_text() for text in axis.get_ticklabels()
        ]:
            axis.set_ticks(axis.get_ticklocs(), spelled)
    for text in figure.findobj(Text):
        text.set_text(text.get_text().translate(codes))
    figure.supxlabel("Characters in <> are codes. To see them, install a font that has them.", fontsize=7, color="gray")


@cache
def _installed() -> list[str]:
    """Plain faces without serifs first."""
    from matplotlib import font_manager

    return sorted(font_manager.findSystemFonts(), key=lambda path: ("Regular" not in path, "Serif" in path, path))


@cache
def _family(path: str) -> str:
    from matplotlib import font_manager

    font_manager.fontManager.addfont(path)  # matplotlib's own list may be older than the font
    return font_manager.get_font(path).family_name


def _characters_in(path: str, characters: set[str]) -> set[str]:
    from matplotlib.ft2font import FT2Font

    try:
        font = FT2Font(path)
    except (OSError, RuntimeError):  # not a font that matplotlib can draw with
        return set()
    return {char for char in characters if font.scalable and font.get_char_index(ord(char))}
