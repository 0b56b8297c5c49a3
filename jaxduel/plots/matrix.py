"""A picture of who beats whom."""

import math
import os
from collections.abc import Sequence
from typing import Any, Protocol

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from jaxduel.plots.base import check_one_panel

_MOST_NAMED, _MOST_NUMBERED = 60, 13
_NAME_CHARACTERS = 36
_UNSEEN = "0.72"
_VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}


class Comparisons(Protocol):
    """What the picture needs of the data. `met` and `rates` are `[K, K]`."""

    @property
    def source(self) -> str: ...
    @property
    def names(self) -> Sequence[str]: ...
    @property
    def met(self) -> np.ndarray: ...
    @property
    def rates(self) -> np.ndarray: ...


def plot_matrix(data: Comparisons, arms: np.ndarray, ax: Axes | None) -> Axes:
    """Draws `PairwiseData.plot`, with `arms` in the order given."""
    check_one_panel(ax)
    step = math.ceil(len(arms) / _MOST_NAMED)
    labels = [_shortened(data.names[arm]) for arm in arms[::step]]
    ax = ax or _new_axes(labels)
    cells = np.ix_(arms, arms)
    unseen = ~data.met[cells] & ~np.eye(len(arms), dtype=bool)
    p = np.ma.masked_where(unseen, data.rates[cells])
    max_gap = max(0.05, float(np.abs(p - 0.5).max()))
    colours = mpl.colormaps["RdBu"].with_extremes(bad=_UNSEEN)
    image = ax.imshow(p, colours, vmin=0.5 - max_gap, vmax=0.5 + max_gap, interpolation="none")
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label="Chance that the row beats the column")

    text: dict[str, Any] = _VERBATIM | {"fontsize": "small" if len(labels) <= 20 else "x-small"}
    places = range(0, len(arms), step)
    ax.set_yticks(places, labels, **text)
    ax.set_xticks(places, labels, rotation=90 * (max(map(len, labels)) > 2), **text)
    thinned = f"\n{len(arms):,} arms, of which one in {step} is named" * (step > 1)
    ax.set_title(os.path.basename(data.source) + thinned, fontsize="medium", **_VERBATIM)
    if len(arms) <= _MOST_NUMBERED:
        _write_numbers(ax, p, max_gap)
    if unseen.any():
        key = Patch(color=_UNSEEN, label="Never met")
        ax.legend(handles=[key], loc="upper left", bbox_to_anchor=(1, 0), frameon=False)
    return ax


def _new_axes(labels: list[str]) -> Axes:
    side = float(np.clip(0.4 * len(labels), 3, max(5.2, 0.14 * len(labels))))
    margin = 0.07 * max(map(len, labels))
    size = (side + margin + 1.7, side + margin + 0.6)
    return plt.figure(figsize=size, layout="compressed").add_subplot()


def _shortened(name: str) -> str:
    """Cuts out the middle, since long names often differ only at one end."""
    name, half = " ".join(name.split()), _NAME_CHARACTERS // 2
    return name if len(name) <= _NAME_CHARACTERS else f"{name[:half]}…{name[-half:]}"


def _write_numbers(ax: Axes, p: np.ma.MaskedArray, max_gap: float) -> None:
    for (row, column), chance in np.ma.ndenumerate(p):
        if row != column:
            colour = "white" if abs(chance - 0.5) > 0.6 * max_gap else "black"
            text = f"{chance:.2f}"
            ax.text(column, row, text, color=colour, ha="center", va="center", fontsize="x-small")
