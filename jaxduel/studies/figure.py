"""A study's figure: mean regret and one standard deviation, a panel at a time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from jaxduel.plots import style
from jaxduel.results import statistics
from jaxduel.studies.panels import Panel, Regrets
from jaxduel.studies.study import Study

_MOST_TICKS = 6


def draw(study: Study, regrets: Regrets) -> Figure:
    """A new figure, in which a policy has one style in every panel."""
    policies = list(dict.fromkeys(name for panel in study.panels for name in panel.cases))
    axes = style.new_panels(len(study.panels))
    lines, n_failed = {}, dict.fromkeys(policies, 0)
    for ax, panel in zip(axes, study.panels, strict=True):
        for name, runs in regrets[panel.label].items():
            lines[name] = _draw_policy(ax, panel, runs, style.line_style(policies.index(name)))
            n_failed[name] += int(np.isnan(runs[:, panel.final_indices]).sum())
        _label_axes(ax, panel, study.logx, study.logy)
    entries = [(lines[name], f"{name} ({n} failed)" if n else name) for name, n in n_failed.items()]
    style.add_legend(axes, entries, "Mean ± sd", own_figure=True)
    figure: Any = axes[0].figure
    return figure


def _draw_policy(ax: Axes, panel: Panel, runs: np.ndarray, look: dict[str, Any]) -> Line2D:
    finished = [statistics.finished(at_x) for at_x in runs.T]
    mean = np.array([statistics.mean(at_x) for at_x in finished])
    sd = np.array([statistics.sd(at_x) for at_x in finished])
    if panel.symbol:
        look.update(marker=look["marker"] or ".", markersize=6, markevery=None)
        ax.errorbar(panel.x, mean, sd, fmt="none", ecolor=look["color"], elinewidth=0.8, capsize=2)
    elif np.isfinite(mean).any():
        alpha = style.band_alpha(len(panel.cases))
        ax.fill_between(
            panel.x, mean - sd, mean + sd, color=look["color"], alpha=alpha, linewidth=0
        )
    else:
        look.update(markevery=None)  # matplotlib cannot space markers along no curve
    return ax.plot(panel.x, mean, **look)[0]


def _label_axes(ax: Axes, panel: Panel, logx: bool, logy: bool) -> None:
    style.set_title(ax, panel.label)
    style.set_axis_labels(
        ax, panel.x_label, "Final regret" if panel.symbol else "Cumulative regret"
    )
    if logx:
        style.set_log_scale(ax, "x")
    if logy:
        style.set_log_scale(ax, "y")
    else:
        ax.set_ylim(bottom=min(0, ax.get_ylim()[0]))  # so that a flat curve looks flat
    if panel.symbol and len(panel.x) <= _MOST_TICKS and panel.x[-1] < 10_000:
        ax.set_xticks(panel.x, [f"{value:g}" for value in panel.x])
        ax.set_xticks([], minor=True)
    elif not logx:
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
