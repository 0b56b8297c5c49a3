"""Users' names in a figure: as typed, distinct, of bounded length, and in a font that has them."""

from __future__ import annotations

import functools
import unicodedata
import warnings
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from jaxduel.core.messages import printable, readable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WARNED: weakref.WeakSet[Any] = weakref.WeakSet()  # Each figure gives one message at most.


def lettering(ax: Axes, names: Sequence[str], width: int) -> tuple[list[str], dict[str, Any]]:
    """A label for each name, and the properties of matplotlib's `Text` to draw them with.

    A character that no font has becomes an escape, since empty boxes all look alike. The fonts
    belong to the text, so the figure may be saved in any way.
    """
    import matplotlib as mpl
    from matplotlib.font_manager import fontManager

    characters = set(printable("".join(set().union(*names))))
    own = tuple(mpl.rcParams["font.family"])
    unusual = frozenset(char for char in characters if not char.isascii())
    others, missing = _find_fonts(unusual, own, len(fontManager.ttflist))
    advice = None
    if missing:
        advice = (
            f"no font that matplotlib knows has {min(missing)!r}, so the figure writes such "
            f"characters as escapes, like {min(missing)!a}. Install a font that has them, such as "
            "Noto Sans CJK for Chinese, Japanese and Korean, or Symbola for emoji. Then delete "
            f"fontlist-*.json in {mpl.get_cachedir()}, so that matplotlib looks again"
        )
    elif mpl.__version_info__ < (3, 11) and any(map(_needs_new_matplotlib, characters)):
        advice = "matplotlib draws Arabic, Hebrew and emoji properly only from 3.11; upgrade it"
    if mpl.__version_info__ < (3, 11):  # Its PDFs would draw all of these as the same glyph.
        missing |= {char for char in characters if ord(char) > 0xFFFF}
    if advice and ax.figure not in _WARNED:
        _WARNED.add(ax.figure)
        warnings.warn(advice, stacklevel=2)
    labels = readable(names, width, missing)
    fonts = {"fontfamily": [*own, *others]} if others else {}
    return [labels[name] for name in names], {"parse_math": False, "usetex": False, **fonts}


def _needs_new_matplotlib(char: str) -> bool:
    return ord(char) > 0xFFFF or unicodedata.bidirectional(char) in ("R", "AL")


@functools.lru_cache
def _find_fonts(
    characters: frozenset[str], own: tuple[str, ...], n_fonts: int
) -> tuple[list[str], frozenset[str]]:
    """The families needed beside the user's `own`, and the characters that none has.

    It opens every font, so it is cached, until the user adds one and `n_fonts` changes.
    """
    from matplotlib import font_manager
    from matplotlib.ft2font import FT2Font

    def found_in(path: str) -> set[str]:
        try:
            font = FT2Font(path)
        except (OSError, RuntimeError):  # The font has gone since matplotlib listed it.
            return set()
        return {char for char in missing if font.get_char_index(ord(char))}

    def path_of(family: str) -> str:
        return font_manager.findfont(font_manager.FontProperties(family=[family]))

    families: list[str] = []
    missing = characters
    for family in own if missing else ():
        missing -= found_in(path_of(family))
    if not missing:
        return families, missing
    # Last Resort has a box for every character, and matplotlib cannot draw colour fonts.
    fonts = [
        font
        for font in font_manager.fontManager.ttflist
        if not any(word in font.name for word in ("Last Resort", "LastResort", "Color"))
    ]
    counts = {path: len(found_in(path)) for path in {font.fname for font in fonts}}
    # The font that has most comes first, so that a name is seldom drawn in a mixture.
    fonts.sort(key=lambda f: (-counts[f.fname], f.weight != 400, "Sans" not in f.name, f.name))
    for font in fonts:
        # A family's regular face, which is what matplotlib draws, may lack what this one has.
        if counts[font.fname] and found_in(font.fname) and (found := found_in(path_of(font.name))):
            families.append(font.name)
            missing -= found
    return families, missing
