"""What the plots share: finding their Axes, drawing a policy's curve, and naming their lines."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from jaxduel.core.choices import check_among
from jaxduel.plots import style


def chosen_envs(array: xr.DataArray | xr.Dataset, env: str | None) -> list[str]:
    envs = array["env"].values.tolist()
    if env is None:
        return envs
    check_among("env", env, envs)
    return [env]


def for_envs(ax: Any, n_envs: int) -> list[Axes]:
    """The Axes given, or those of a new figure."""
    if ax is None:
        return style.new_panels(n_envs)
    panels = list(np.ravel(ax))
    if not all(isinstance(panel, Axes) for panel in panels):
        raise ValueError(f"ax must be a matplotlib Axes, or a list of them, got {ax!r}")
    if len(panels) != n_envs:
        raise ValueError(
            f"ax holds {len(panels)} Axes for {n_envs} environment{'s' * (n_envs > 1)}; "
            "give one for each, or choose an environment with env="
        )
    return panels


def draw_curve(
    ax: Axes,
    rounds: np.ndarray,
    curve: np.ndarray,
    band: tuple[np.ndarray, np.ndarray] | None,
    policies: list[str],
    number: int,
) -> Line2D:
    """The curve of `policies[number]`, in its style."""
    look = style.line_style(number)
    if len(rounds) == 1:
        look.update(marker=look["marker"] or ".", markersize=8, markevery=None)
    if not np.isfinite(curve).any():
        look.update(markevery=None)  # matplotlib cannot space markers along no curve
        # Nor can it put a panel without any data on a log scale.
        ax.update_datalim([(rounds[0], 0), (rounds[-1], 0)], updatey=False)
    elif band:
        alpha = style.band_alpha(len(policies))
        ax.fill_between(rounds, *band, color=look["color"], alpha=alpha, linewidth=0)
    return ax.plot(rounds, curve, label=policies[number], **look)[0]


def returned(panels: list[Axes]) -> Any:
    return panels[0] if len(panels) == 1 else np.array(panels, dtype=object)


def with_failures(label: str, failed: np.ndarray) -> str:
    return f"{label} ({failed.sum()} of {failed.size} runs failed)" if failed.any() else label


def policy_labels(failed: xr.DataArray) -> list[str]:
    policies = failed["policy"].values.tolist()
    return [with_failures(policy, failed.values[:, i]) for i, policy in enumerate(policies)]
