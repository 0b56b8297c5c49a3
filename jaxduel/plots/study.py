"""A study's figure: mean regret and one standard deviation, a panel at a time."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from jaxduel.plots import style

_MOST_TICKS = 6


class Curves(NamedTuple):
    """What one panel shows."""

    title: str
    x: Sequence[float]
    x_label: str
    runs: Mapping[str, np.ndarray]  # by policy: `[seed, x]`, with NaN for a run that failed
    is_swept: bool  # final regret against an option, or else cumulative regret against rounds


def plot_study(panels: Sequence[Curves], *, logx: bool, logy: bool) -> Figure:
    """A new figure, in which a policy has one style in every panel."""
    policies = list(dict.fromkeys(name for panel in panels for name in panel.runs))
    axes = style.new_panels(len(panels))
    lines, n_failed = {}, dict.fromkeys(policies, 0)
    for ax, panel in zip(axes, panels, strict=True):
        for name, runs in panel.runs.items():
            lines[name] = _draw_policy(ax, panel, runs, style.line_style(policies.index(name)))
            n_failed[name] += int(np.isnan(runs if panel.is_swept else runs[:, -1]).sum())
        _label_axes(ax, panel, logx, logy)
    entries = [(lines[name], f"{name} ({n} failed)" if n else name) for name, n in n_failed.items()]
    style.add_legend(axes, entries, "Mean ± sd", own_figure=True)
    figure: Any = axes[0].figure
    return figure


def _draw_policy(ax: Axes, panel: Curves, runs: np.ndarray, look: dict[str, Any]) -> Line2D:
    finished = np.ma.masked_invalid(runs.astype(float))
    mean, sd = finished.mean(axis=0).filled(np.nan), finished.std(axis=0, ddof=1).filled(np.nan)
    if panel.is_swept:
        look.update(marker=look["marker"] or ".", markersize=6, markevery=None)
        ax.errorbar(panel.x, mean, sd, fmt="none", ecolor=look["color"], elinewidth=0.8, capsize=2)
    elif np.isfinite(mean).any():
        alpha = style.band_alpha(len(panel.runs))
        ax.fill_between(
            panel.x, mean - sd, mean + sd, color=look["color"], alpha=alpha, linewidth=0
        )
    else:
        look.update(markevery=None)  # matplotlib cannot space markers along no curve
    return ax.plot(panel.x, mean, **look)[0]


def _label_axes(ax: Axes, panel: Curves, logx: bool, logy: bool) -> None:
    style.set_title(ax, panel.title)
    style.set_axis_labels(
        ax, panel.x_label, "Final regret" if panel.is_swept else "Cumulative regret"
    )
    if logx:
        style.set_log_scale(ax, "x")
    if logy:
        style.set_log_scale(ax, "y")
    else:
        ax.set_ylim(bottom=min(0, ax.get_ylim()[0]))  # so that a flat curve looks flat
    if panel.is_swept and len(panel.x) <= _MOST_TICKS and panel.x[-1] < 10_000:
        ax.set_xticks(panel.x, [f"{value:g}" for value in panel.x])
        ax.set_xticks([], minor=True)
    elif not logx:
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
