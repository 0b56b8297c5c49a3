"""A study's figure: mean regret and one standard deviation, a panel at a time."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from jaxduel.plots import style
from jaxduel.plots.base import finish, mark_failures, with_failures
from jaxduel.plots.curves import draw_curve, draw_points

_MOST_TICKS = 6
_MOST_ROWS = 4


class Curve(NamedTuple):
    """One policy in one panel."""

    mean: np.ndarray  # [x]
    sd: np.ndarray  # [x]
    failed: np.ndarray  # [seed, swept value], or [seed, 1] against rounds


class Chart(NamedTuple):
    """What one panel shows."""

    title: str
    reading: str  # empty if the study has none
    x_label: str
    x: np.ndarray
    is_swept: bool  # whether `x` holds the values of an option, or else rounds
    curves: Mapping[str, Curve]  # by policy


def draw(charts: Sequence[Chart], *, logx: bool, logy: bool) -> Figure:
    """A new figure, in which a policy has one style in every panel."""
    policies = list(dict.fromkeys(name for chart in charts for name in chart.curves))
    axes, lines = style.new_panels(len(charts), _n_columns(charts)), {}
    titles = [": ".join(filter(None, [chart.title, chart.reading])) for chart in charts]
    for ax, chart, title in zip(axes, charts, titles, strict=True):
        for name, (mean, sd, failed) in chart.curves.items():
            look, curve = style.line_style(policies.index(name)), (mean, mean - sd, mean + sd)
            if chart.is_swept:
                lines[name] = draw_points(ax, chart.x, curve, look)
                # Caps show where bars end, as those of several policies often overlap.
                ax.scatter([chart.x] * 2, curve[1:], 20, look["color"], marker="_", linewidths=1)
            else:
                alpha = style.band_alpha(len(chart.curves))
                lines[name] = draw_curve(ax, chart.x, curve, look, alpha)
            ends = chart.x if chart.is_swept else chart.x[-1:]
            mark_failures(ax, ends[failed.any(axis=0)], look["color"])
        style.set_title(ax, title, titles)
        _label_axes(ax, chart, logx, logy)

    def label(name: str) -> str:
        failed = [chart.curves[name].failed for chart in charts if name in chart.curves]
        return with_failures(name, np.concatenate(failed, axis=None))

    finish(axes, [(lines[name], label(name)) for name in policies], "Mean ± sd", own_figure=True)
    figure: Any = axes[0].figure
    return figure


def _n_columns(charts: Sequence[Chart]) -> int | None:
    """A row for each reading, or for several if they are many. None leaves it to the style."""
    sizes = Counter(chart.reading for chart in charts)
    if len(sizes) == 1 or max(sizes.values()) == 1:
        return None
    return max(sizes.values()) * math.ceil(len(sizes) / _MOST_ROWS)


def _label_axes(ax: Axes, chart: Chart, logx: bool, logy: bool) -> None:
    y_label = "Final regret" if chart.is_swept else "Cumulative regret"
    style.set_axis_labels(ax, chart.x_label, y_label)
    if logx:
        style.set_log_scale(ax, "x")
    if logy:
        style.set_log_scale(ax, "y")
    else:
        ax.set_ylim(bottom=min(0, ax.get_ylim()[0]))  # so that a flat curve looks flat
    if chart.is_swept and len(chart.x) <= _MOST_TICKS and chart.x[-1] < 10_000:
        ax.set_xticks(chart.x, [f"{value:g}" for value in chart.x])
        ax.set_xticks([], minor=True)
    elif not logx:
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
