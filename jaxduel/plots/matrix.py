"""A picture of who beats whom."""

import math
import os
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from jaxduel.plots import style
from jaxduel.plots.base import check_one_panel

_MOST_NAMED, _MOST_NUMBERED = 60, 13
_NAME_CHARACTERS = 36
_UNSEEN = "0.72"


def plot_matrix(
    ax: Axes | None, source: str, names: Sequence[str], rates: np.ndarray, met: np.ndarray
) -> Axes:
    """Draws `PairwiseData.plot`. `rates` and `met` are `[K, K]`, in the order of `names`."""
    check_one_panel(ax)
    n_arms = len(names)
    step = math.ceil(n_arms / _MOST_NAMED)
    labels = [_shortened(name) for name in names[::step]]
    ax = ax or _new_axes(labels)
    unseen = ~met & ~np.eye(n_arms, dtype=bool)
    p = np.ma.masked_where(unseen, rates)
    max_gap = max(0.05, float(np.abs(p - 0.5).max()))
    colours = mpl.colormaps["RdBu"].with_extremes(bad=_UNSEEN)
    image = ax.imshow(p, colours, vmin=0.5 - max_gap, vmax=0.5 + max_gap, interpolation="none")
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label="Chance that the row beats the column")

    text: dict[str, Any] = style.VERBATIM | {
        "fontsize": "small" if len(labels) <= 20 else "x-small"
    }
    places = range(0, n_arms, step)
    ax.set_yticks(places, labels, **text)
    ax.set_xticks(places, labels, rotation=90 * (max(map(len, labels)) > 2), **text)
    thinned = f"\n{n_arms:,} arms, of which one in {step} is named" * (step > 1)
    ax.set_title(os.path.basename(source) + thinned, fontsize="medium", **style.VERBATIM)
    if n_arms <= _MOST_NUMBERED:
        for (row, column), chance in np.ma.ndenumerate(p):
            if row != column:
                is_dark = abs(chance - 0.5) > 0.6 * max_gap
                style.write_in_cell(ax, row, column, f"{chance:.2f}", is_dark=is_dark)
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
