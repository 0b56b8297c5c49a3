"""Final regret against one parameter of a grid."""

import itertools
import math
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from jaxduel.plots import panels, style
from jaxduel.plots.families import family_named, find_families
from jaxduel.results import parameters, statistics


def plot_parameter(
    final: xr.DataArray,
    failed: xr.DataArray,
    name: str,
    ax: Any,
    *,
    env: str | None,
    logx: bool | None,
    logy: bool,
) -> Any:
    """See `Results.plot_parameter`."""
    dim = parameters.dimension_of(final, name)
    values = parameters.values_of(final, name)
    env_families = _env_families(final, [name] if dim == "env" else [], env)
    policy_families = find_families(final, "policy", [name] if dim == "policy" else [])
    outside = [i for i, value in enumerate(values) if value is None and dim == "policy"]
    references = {final["policy"].values.tolist()[i]: [i] for i in outside}
    series = [*policy_families.items(), *references.items()]

    held = [[values[i] for i in envs] if dim == "env" else values for envs in env_families.values()]
    for value in itertools.chain(*held) if logx else ():
        if value is not None and not (_is_finite(value) and value > 0):
            raise ValueError(f"logx needs positive numbers, and {name} holds {value!r}")

    axes = panels.for_envs(ax, len(env_families))
    for panel, (title, envs) in zip(axes, env_families.items(), strict=True):
        levels = _levels_on(panel, axes, held)
        numeric = all(map(_is_finite, levels))
        places = {level: level if numeric else i for i, level in enumerate(levels)}
        x = np.array([places.get(value, np.nan) for value in values], float)
        lines = []
        for number, (label, policies) in enumerate(series):
            cells = [final.values[i, j] for i in envs for j in policies]
            look = style.line_style(number) | {"label": label, "markevery": None}
            at = x[envs if dim == "env" else policies]
            lines.append(_draw(panel, at, cells, look, style.band_alpha(len(series))))
        if not numeric:
            style.set_ticks(panel, "x", [parameters.value_text(level) for level in levels])
            panel.set_xlim(-0.5, len(levels) - 0.5)
        elif _calls_for_log(levels) if logx is None else logx:
            style.set_log_scale(panel, "x")
        elif all(float(level).is_integer() for level in levels):
            panel.locator_params("x", integer=True, nbins=6, min_n_ticks=1)
        if logy:
            style.set_log_scale(panel, "y")
        style.set_axis_labels(panel, name, "Final regret")
        style.set_title(panel, title)

    drawn = [i for envs in env_families.values() for i in envs]
    labels = [panels.with_failures(label, failed.values[np.ix_(drawn, js)]) for label, js in series]
    entries = list(zip(lines, labels, strict=True))
    style.add_legend(axes, entries, "Mean and 95% interval", own_figure=ax is None)
    return panels.returned(axes)


def _env_families(final: xr.DataArray, names: list[str], env: str | None) -> dict[str, list[int]]:
    families = find_families(final, "env", names)
    if env is None:
        return families
    chosen = family_named(final, "env", families, env)
    return {chosen: families[chosen]}


def _levels_on(panel: Axes, axes: list[Axes], held: list[list[Any]]) -> list[Any]:
    """The values that a panel holds, with those of any panel that shares its x axis."""
    sharing = panel.get_shared_x_axes().get_siblings(panel)
    pairs = zip(axes, held, strict=True)
    return parameters.levels(value for ax, values in pairs if ax in sharing for value in values)


def _is_finite(value: Any) -> bool:
    return parameters.is_number(value) and math.isfinite(value)


def _draw(
    ax: Axes, x: np.ndarray, cells: list[np.ndarray], look: dict[str, Any], alpha: float
) -> Line2D:
    """A line with error bars, or a horizontal reference with a band where `x` is NaN."""
    runs = [statistics.finished(cells[i]) for i in np.argsort(x)]
    mean = np.array([statistics.mean(cell) for cell in runs])
    low, high = np.array([statistics.mean_interval(cell) for cell in runs]).T
    if np.isnan(x).all():
        if len(runs[0]) > 1:
            ax.axhspan(low[0], high[0], color=look["color"], alpha=alpha, linewidth=0)
        look.update(marker="", linewidth=1.1)
        return ax.axhline(mean[0], **look)
    ax.vlines(np.sort(x), low, high, color=look["color"], linewidth=1)
    # Every setting gets a marker, and a dot is the one that no later style uses.
    if not look["marker"]:
        look.update(marker=".", markersize=6)
    return ax.plot(np.sort(x), mean, **look)[0]


def _calls_for_log(levels: list[float]) -> bool:
    """Whether the values span a factor of 8, and are more evenly spread in their logarithms."""
    if len(levels) < 3 or levels[0] <= 0 or levels[-1] < 8 * levels[0]:
        return False
    gaps, log_gaps = np.diff(levels), np.diff(np.log(levels))
    return log_gaps.std() / log_gaps.mean() < gaps.std() / gaps.mean()
