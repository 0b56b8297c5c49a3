"""Mean final regret over two parameters of a grid."""

from collections.abc import Mapping
from typing import Any

import matplotlib as mpl
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.patches import Rectangle

from jaxduel.core.choices import check_among, listed
from jaxduel.plots import panels, style
from jaxduel.plots.families import family_named, find_families
from jaxduel.results import parameters, statistics

_MOST_NUMBERED = (8, 12)  # columns and rows


def plot_heatmap(
    final: xr.DataArray,
    failed: xr.DataArray,
    x: str,
    y: str,
    ax: Axes | None,
    *,
    env: str | None,
    policy: str | None,
    where: Mapping[str, Any],
) -> Axes:
    """See `Results.plot_heatmap`."""
    dims = {name: parameters.dimension_of(final, name) for name in (x, y)}
    if x == y:
        raise ValueError(f"x and y are both {x!r}; for one parameter, use plot_parameter")
    if ax is not None and not isinstance(ax, Axes):
        raise ValueError(f"ax must be one matplotlib Axes, got {type(ax).__name__}")
    env_name, envs = _one_family(final, "env", dims, env, where)
    policy_name, policies = _one_family(final, "policy", dims, policy, where)
    members = {"env": envs, "policy": policies}
    columns, rows = (
        parameters.levels(parameters.values_of(final, name)[i] for i in members[dims[name]])
        for name in (x, y)
    )
    xs, ys = parameters.values_of(final, x), parameters.values_of(final, y)
    means = np.full((len(rows), len(columns)), np.nan)
    for i in envs:
        for j in policies:
            at = {"env": i, "policy": j}
            cell = rows.index(ys[at[dims[y]]]), columns.index(xs[at[dims[x]]])
            means[cell] = statistics.mean(statistics.finished(final.values[i, j]))

    (panel,) = panels.for_envs(ax, 1)
    _draw(panel, means)
    style.set_ticks(panel, "x", _tick_labels(columns))
    style.set_ticks(panel, "y", _tick_labels(rows))
    style.set_axis_labels(panel, x, y)
    title = f"{policy_name} on {env_name}"
    style.set_title(panel, panels.with_failures(title, failed.values[np.ix_(envs, policies)]))
    if ax is None:
        panel.figure.set_size_inches(5.6, 4.2)  # type: ignore[union-attr]
    return panel


def _one_family(
    final: xr.DataArray,
    dim: str,
    dims: Mapping[str, str],
    chosen: str | None,
    where: Mapping[str, Any],
) -> tuple[str, list[int]]:
    """The entries of `dim` to draw, which may differ in nothing but the map's two parameters."""
    names = [name for name in dims if dims[name] == dim]
    families = find_families(final, dim, names)
    if not families:
        raise ValueError(f"no {dim} has both {' and '.join(names)}: they are in different grids")
    if chosen is not None:
        chosen = family_named(final, dim, families, chosen)
        families = {chosen: families[chosen]}

    for name, wanted in where.items():
        if parameters.dimension_of(final, name) != dim:
            continue
        if name in dims:
            raise ValueError(f"where cannot fix {name}, which is an axis of the map")
        values = parameters.values_of(final, name)
        check_among(name, wanted, parameters.levels(values[at[0]] for at in families.values()))
        families = {label: at for label, at in families.items() if values[at[0]] == wanted}

    for name, home in parameters.dimensions(final).items():
        if home == dim and name not in dims:
            values = parameters.values_of(final, name)
            levels = parameters.levels(values[at[0]] for at in families.values())
            if len(levels) > 1:
                raise ValueError(
                    f"{name} still varies, over {listed(levels)}; "
                    f"fix it, as in where={ {name: levels[0]}!r}"
                )
    if len(families) > 1:
        raise ValueError(f"{dim} still varies; choose with {dim}= from {listed(list(families))}")
    return next(iter(families.items()))


def _tick_labels(values: list[Any]) -> list[str]:
    """Fractions get three digits, unless that makes two of them alike."""
    rounded = [float(f"{v:.3g}") if isinstance(v, float) and v % 1 else v for v in values]
    return list(map(parameters.value_text, rounded if len(set(rounded)) == len(values) else values))


def _draw(ax: Axes, means: np.ndarray) -> None:
    n_rows, n_columns = means.shape
    colours = mpl.colormaps["viridis"].with_extremes(bad="0.9")
    ax.grid(visible=False)
    edges = np.arange(n_columns + 1) - 0.5, np.arange(n_rows + 1) - 0.5
    known = means[~np.isnan(means)]
    # On a linear scale, one bad corner would leave all the good settings the same colour.
    wide = len(known) > 0 and 0 < 20 * known.min() < known.max()
    mesh = ax.pcolormesh(*edges, means, cmap=colours, norm="log" if wide else "linear")
    ax.figure.colorbar(mesh, ax=ax, label="Mean final regret")
    if not len(known):
        return
    row, column = divmod(int(np.nanargmin(means)), n_columns)
    frame: dict[str, Any] = {"fill": False, "edgecolor": "white", "linewidth": 1.5}
    ax.add_patch(Rectangle((column - 0.44, row - 0.44), 0.88, 0.88, **frame))
    if n_columns <= _MOST_NUMBERED[0] and n_rows <= _MOST_NUMBERED[1]:
        _write_numbers(ax, mesh, means)


def _write_numbers(ax: Axes, mesh: QuadMesh, means: np.ndarray) -> None:
    for (row, column), mean in np.ndenumerate(means):
        if not np.isnan(mean):
            text = f"{mean:.0f}" if 100 <= abs(mean) < 1e6 else f"{mean:#.3g}"
            colour = "white" if np.less(mesh.norm(mean), 0.55) else "black"
            ax.text(column, row, text, color=colour, ha="center", va="center", fontsize="x-small")
