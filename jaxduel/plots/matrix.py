"""A picture of who beats whom."""

import math
import os
from collections.abc import Sequence

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from jaxduel.core.messages import text_width
from jaxduel.plots import style
from jaxduel.plots.base import check_one_panel
from jaxduel.plots.lettering import lettering

_MOST_NAMED, _MOST_NUMBERED = 60, 13
_NAME_WIDTH, _TITLE_WIDTH = 36, 60
_UNSEEN = "0.72"


def plot_matrix(
    ax: Axes | None, source: str, names: Sequence[str], rates: np.ndarray, met: np.ndarray
) -> Axes:
    """Draws `PairwiseData.plot`. `rates` and `met` are `[K, K]`, in the order of `names`."""
    check_one_panel(ax)
    n_arms = len(names)
    step = math.ceil(n_arms / _MOST_NAMED)
    is_own = ax is None
    ax = ax or plt.figure(layout="compressed").add_subplot()
    labels, text = lettering(ax, names[::step], _NAME_WIDTH)
    widest = max(map(text_width, labels))
    if is_own:
        side = float(np.clip(0.4 * len(labels), 3, max(5.2, 0.14 * len(labels)))) + 0.07 * widest
        ax.figure.set_size_inches(side + 1.7, side + 0.6)  # type: ignore[union-attr]
    unseen = ~met & ~np.eye(n_arms, dtype=bool)
    p = np.ma.masked_where(unseen, rates)
    max_gap = max(0.05, float(np.abs(p - 0.5).max()))
    colours = mpl.colormaps["RdBu"].with_extremes(bad=_UNSEEN)
    image = ax.imshow(p, colours, vmin=0.5 - max_gap, vmax=0.5 + max_gap, interpolation="none")
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label="Chance that the row beats the column")

    text["fontsize"] = "small" if len(labels) <= 20 else "x-small"
    places = range(0, n_arms, step)
    ax.set_yticks(places, labels, **text)
    ax.set_xticks(places, labels, rotation=90 * (widest > 2), **text)
    thinned = f"\n{n_arms:,} arms, of which one in {step} is named" * (step > 1)
    (title,), font = lettering(ax, [os.path.basename(source)], _TITLE_WIDTH)
    ax.set_title(title + thinned, fontsize="medium", **font)
    if n_arms <= _MOST_NUMBERED:
        for (row, column), chance in np.ma.ndenumerate(p):
            if row != column:
                is_dark = abs(chance - 0.5) > 0.6 * max_gap
                style.write_in_cell(ax, row, column, f"{chance:.2f}", is_dark=is_dark)
    if unseen.any():
        key = Patch(color=_UNSEEN, label="Never met")
        ax.legend(handles=[key], loc="upper left", bbox_to_anchor=(1, 0), frameon=False)
    return ax
