"""Mean regret against rounds, with a band."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from jaxduel.core.choices import check_among
from jaxduel.plots import overlays, style
from jaxduel.plots.panels import chosen_envs, draw_curve, for_envs, policy_labels, returned
from jaxduel.results import statistics

_Edges = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def _within_sd(runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean, sd = statistics.mean(runs), statistics.sd(runs)
    return mean - sd, mean + sd


def _middle_runs(runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return statistics.quantile(runs, 0.05), statistics.quantile(runs, 0.95)


_BANDS: dict[str | None, tuple[str, _Edges | None]] = {
    "ci": ("Mean and 95% interval", statistics.mean_interval),
    "sd": ("Mean ± sd", _within_sd),
    "quantile": ("Mean and 5–95% of runs", _middle_runs),
    "none": ("Mean", None),
    None: ("Mean", None),
}
_Y_LABELS = {"regret": "Cumulative regret", "simple_regret": "Simple regret"}


def plot_regret(
    curves: xr.Dataset,
    failed: xr.DataArray,
    ax: Axes | Sequence[Axes] | np.ndarray | None,
    *,
    env: str | None,
    metric: str,
    band: str | None,
    logx: bool,
    logy: bool,
    overlay: Any,
) -> Any:
    """See `Results.plot`."""
    envs = chosen_envs(curves, env)
    check_among("metric", metric, list(_Y_LABELS))
    check_among("band", band, list(_BANDS))
    rounds = curves["round"].values
    heights = overlays.evaluate(overlay, rounds)
    panels = for_envs(ax, len(envs))
    title, edges = _BANDS[band]

    for panel, name in zip(panels, envs, strict=True):
        lines = _draw(panel, curves[metric].sel(env=name), edges)
        panel.set(xlabel="Round", ylabel=_Y_LABELS[metric])
        style.set_round_scale(panel, logx)
        if logy:
            panel.set_yscale("log")
        style.set_title(panel, name)
    entries = list(zip(lines, policy_labels(failed.sel(env=envs)), strict=True))
    entries += overlays.draw(panels, rounds, heights)
    style.add_legend(panels, entries, title, own_figure=ax is None)
    return returned(panels)


def _draw(ax: Axes, regret: xr.DataArray, edges: _Edges | None) -> list[Line2D]:
    rounds, policies = regret["round"].values, regret["policy"].values.tolist()
    lines = []
    for number, curves in enumerate(regret.values):
        runs = curves[~np.isnan(curves[:, -1])]
        band = edges(runs) if edges and len(runs) > 1 else None
        lines.append(draw_curve(ax, rounds, statistics.mean(runs), band, policies, number))
    return lines
