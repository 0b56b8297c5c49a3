"""The distribution of final regret over seeds, as the share of runs that reach each value."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from jaxduel.plots import panels, style
from jaxduel.results import statistics

_STEPS = 500


def plot_distribution(
    final: xr.DataArray, failed: xr.DataArray, ax: Any, *, env: str | None, logx: bool
) -> Any:
    """See `Results.plot_distribution`."""
    envs = panels.chosen_envs(final, env)
    axes = panels.for_envs(ax, len(envs))
    policies = final["policy"].values.tolist()
    for panel, name in zip(axes, envs, strict=True):
        regret = final.sel(env=name).values
        lines = [_draw(panel, regret[i], policy, i) for i, policy in enumerate(policies)]
        panel.set(xlabel="Final regret", ylabel="Share of runs with at least this regret")
        panel.set_ylim(0.6 / final.sizes["seed"], 1.3)
        style.set_log_scale(panel, "y")
        if logx:
            style.set_log_scale(panel, "x")
        style.set_title(panel, name)
    entries = list(zip(lines, panels.policy_labels(failed.sel(env=envs)), strict=True))
    style.add_legend(axes, entries, "A ring marks the mean", own_figure=ax is None)
    return panels.returned(axes)


def _draw(ax: Axes, regret: np.ndarray, label: str, number: int) -> Line2D:
    runs = np.sort(statistics.finished(regret))[::-1]
    look = style.line_style(number)
    if not len(runs):
        look.update(markevery=None)  # matplotlib cannot space markers along no curve
        return ax.plot([], [], label=label, **look)[0]
    ranks = _ranks(len(runs))
    # Steps from the worst run up, starting below the axis so that its last drop shows.
    x = np.repeat(runs[ranks - 1], 2)
    y = np.concatenate([[0.1 / len(regret)], np.repeat(ranks / len(runs), 2)[:-1]])
    (line,) = ax.plot(x, y, label=label, **look)
    mean = statistics.mean(runs)
    ring = {"color": look["color"], "markerfacecolor": "white", "markersize": 6, "zorder": 3}
    ax.plot(mean, max(int(np.sum(runs >= mean)), 1) / len(runs), "o", **ring)
    return line


def _ranks(n_runs: int) -> np.ndarray:
    """Which runs get a step, counting from the worst: all, or as many as a page can resolve."""
    evenly = np.linspace(1, n_runs, _STEPS), np.geomspace(1, n_runs, _STEPS)
    return np.unique(np.rint(evenly).astype(int))
