"""The share of runs that recommend a true winner, against comparisons."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.ticker import PercentFormatter

from jaxduel.plots import panels, style
from jaxduel.results import identification


def plot_identification(
    share: xr.DataArray,
    counts: xr.DataArray,
    failed: xr.DataArray,
    ax: Any,
    *,
    env: str | None,
    level: float,
    logx: bool,
) -> Any:
    """See `Results.plot_identification`."""
    envs = panels.chosen_envs(share, env)
    identification.check_level(level)
    rounds, policies = share["round"].values, share["policy"].values.tolist()
    axes = panels.for_envs(ax, len(envs))
    for panel, name in zip(axes, envs, strict=True):
        curves, n_runs = share.sel(env=name).values, counts.sel(env=name).values
        lines = []
        for number, curve in enumerate(curves):
            band = identification.wilson_interval(curve, n_runs[number])
            lines.append(panels.draw_curve(panel, rounds, curve, band, policies, number))
        if np.isnan(curves).all() and n_runs.any():
            note = "Undefined: the winner\nmay be a mixture of arms"
            panel.text(0.5, 0.5, note, ha="center", va="center", transform=panel.transAxes)
        target = panel.axhline(level, color="0.45", linewidth=0.8, zorder=1.5)
        panel.set(xlabel="Comparisons", ylabel="Runs that recommend a true winner")
        panel.set_ylim(-0.02, 1.02)
        panel.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        style.set_round_scale(panel, logx)
        style.set_title(panel, name)
    entries = list(zip(lines, panels.policy_labels(failed.sel(env=envs)), strict=True))
    entries.append((target, f"{100 * level:g}% of runs"))
    style.add_legend(axes, entries, "Share and 95% interval", own_figure=ax is None)
    return panels.returned(axes)
