"""Reference curves over a regret plot, which never squash the data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from jaxduel.plots import style

# How many times the data's height an axis may grow to take in a curve.
_HEADROOM = {"linear": 3.0, "log": 1e4}


def evaluate(overlay: Any, rounds: np.ndarray) -> dict[str, np.ndarray]:
    """Each curve's height at each round; NaN where it has none."""
    if overlay is None:
        return {}
    if not isinstance(overlay, Mapping) or not all(map(callable, overlay.values())):
        raise ValueError("overlay must be a dict from labels to functions of an array of rounds")
    heights = {}
    for label, curve in overlay.items():
        values = np.asarray(curve(rounds.astype(float)), float)
        if values.shape not in ((), rounds.shape):
            raise ValueError(
                f"overlay {label!r} gave shape {list(values.shape)} for {len(rounds)} rounds"
            )
        heights[str(label)] = np.broadcast_to(values, rounds.shape)
    return heights


def draw(
    panels: Sequence[Axes], rounds: np.ndarray, heights: Mapping[str, np.ndarray]
) -> list[tuple[Line2D, str]]:
    """Draws every curve in every panel, and returns the legend's entries."""
    ceilings = [ax.dataLim.ymax * _HEADROOM.get(ax.get_yscale(), np.inf) for ax in panels]
    peaks = {label: np.fmax.reduce(values) for label, values in heights.items()}
    lines = {}
    for ax, ceiling in zip(panels, ceilings, strict=True):
        too_high = {label: peak > ceiling for label, peak in peaks.items()}
        for label in sorted(heights, key=too_high.__getitem__):
            if too_high[label]:
                ax.set_ylim(ax.get_ylim())  # the scale is settled by what came before
            look = style.line_style(list(heights).index(label) + 1)
            look.update(color="0.5", linewidth=1.0, markevery=max(1, len(rounds) // 8))
            (lines[label],) = ax.plot(rounds, heights[label], label=label, **look)
    return [(lines[label], _caption(label, peak, min(ceilings))) for label, peak in peaks.items()]


def _caption(label: str, peak: float, ceiling: float) -> str:
    if np.isnan(peak):
        return f"{label} (not defined at these rounds)"
    return f"{label} (off the scale: reaches {peak:.3g})" if peak > ceiling else label
