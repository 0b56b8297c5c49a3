"""One recorded run over time: the winner, the arms played, replays and restarts."""

from __future__ import annotations

import numbers
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from jaxduel.core.messages import check_choice, listed
from jaxduel.plots import style
from jaxduel.plots.base import Panels, Plottable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLAY_TRACES = ["arms", "winner"]
_REPLAY_TRACES = ["episode", "replay_length"]
_COLUMNS = 400  # Each is a few pixels wide, so that a replay of one round still shows.
_WINNER: dict[str, Any] = {"color": "#E69F00", "linewidth": 1.8}
_RESTARTS: dict[bool, dict[str, Any]] = {
    True: {"label": "Restart after a new winner", "color": "black", "linewidth": 1.1},
    False: {
        "label": "False restart: same winner",
        "color": "#D55E00",
        "linewidth": 1.1,
        "linestyle": (0, (3, 2)),
    },
}
_PLAY_COLOURS, _REPLAY_COLOUR = "Blues", "#009E73"


class TimelinePlot(Plottable):
    """The plot of one run's traces."""

    def plot_timeline(
        self,
        ax: Panels | None = None,
        *,
        env: str | None = None,
        policy: str | None = None,
        seed: int = 0,
        replays: bool | None = None,
    ) -> Any:
        """Draws one run: the true winner, the arms played and the restarts, and below them replays.

        It needs `record=["arms", "winner"]`. For restarts add `"episode"` or `"restarts"`,
        whichever the policy has, and for replays `"episode"` and `"replay_length"`. A restart is
        drawn as false if the winner stayed the same since the last restart, or since round 0.

        Args:
            ax: Two Axes with replays, or else one. By default, a new figure.
            env: The label of the environment, if there are several.
            policy: The label of the policy, if there are several.
            seed: The number of the run.
            replays: Whether to draw the panel of replays; by default, if this policy recorded them.

        Returns:
            An array of the two Axes, or one Axes without replays.
        """
        from matplotlib.lines import Line2D
        from matplotlib.patches import Patch

        env = _one_label("env", env, self._labels("env"))
        policy = _one_label("policy", policy, self._labels("policy"))
        _check_seed(seed, self.regret["seed"].values)
        run = _recorded(self.traces, {"env": env, "policy": policy, "seed": seed}, replays)
        replays = "replay_length" in run if replays is None else replays
        panels = _panels(ax, 1 + replays)

        horizon = len(run["winner"])
        n_columns = min(_COLUMNS, horizon)
        columns = np.arange(horizon, dtype=np.int64) * n_columns // horizon
        _draw_plays(panels[0], run["arms"], run["winner"], columns)
        keys: list[Any] = [Line2D([], [], label="True winner", **_WINNER)]
        if replays:
            _draw_replays(panels[1], run["replay_length"], columns)
        if (restarts := _restart_rounds(run)) is not None:
            followed = _followed_a_change(restarts, run["winner"])
            for kind, line in _RESTARTS.items():
                for panel in panels:
                    full_height = panel.get_xaxis_transform()
                    panel.vlines(restarts[followed == kind], 0, 1, transform=full_height, **line)
                keys += [Line2D([], [], **line)]
        if replays:
            keys += [Patch(color=_REPLAY_COLOUR, label="Replay in charge")]
        for panel in panels:
            panel.set_xlim(0, horizon)
            style.set_round_scale(panel, logx=False)
        panels[-1].set_xlabel("Round")
        # The pad is in font sizes, so the legend clears the axis's label in a panel of any height.
        below: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0)}
        panels[-1].legend(handles=keys, ncols=len(keys), frameon=False, borderaxespad=3.5, **below)
        style.set_title(panels[0], f"{policy} on {env}, seed {seed}")
        return np.array(panels, dtype=object) if replays else panels[0]


def _draw_plays(ax: Axes, arms: np.ndarray, winner: np.ndarray, columns: np.ndarray) -> None:
    arms = arms[:, arms[0] >= 0]  # Drop the padding for another environment's larger queries.
    n_arms = int(max(arms.max(), winner.max())) + 1
    plays = np.zeros((n_arms, columns[-1] + 1))
    np.add.at(plays, (arms, columns[:, None]), 1)
    image = ax.imshow(
        plays / plays.sum(axis=0),
        cmap=_PLAY_COLOURS,
        vmin=0,
        vmax=1,
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        extent=(0, len(winner), -0.5, n_arms - 0.5),
    )
    ax.figure.colorbar(image, cax=ax.inset_axes((1.015, 0, 0.02, 1)), label="Share of plays")
    bounds = np.r_[0, np.flatnonzero(np.diff(winner)) + 1, len(winner)]
    ax.hlines(winner[bounds[:-1]], bounds[:-1], bounds[1:], **_WINNER)
    ax.set_ylabel("Arm")
    style.set_integer_ticks(ax, "y", 10)


def _draw_replays(ax: Axes, lengths: np.ndarray, columns: np.ndarray) -> None:
    """A row for each length, marked in every column where a replay of it was in charge."""
    rounds = np.flatnonzero(lengths > 0)
    powers = np.log2(lengths[rounds]).astype(int)
    top = max(1, (len(lengths) - 1).bit_length())
    marked = np.zeros((top + 1, columns[-1] + 1), bool)
    marked[powers, columns[rounds]] = True
    width = len(lengths) / marked.shape[1]
    for power in np.unique(powers):
        spans = np.flatnonzero(np.diff(marked[power], prepend=False, append=False)) * width
        bars = list(zip(spans[::2], spans[1::2] - spans[::2], strict=True))
        ax.broken_barh(bars, (power - 0.4, 0.8), color=_REPLAY_COLOUR, linewidth=0)
    ax.set(ylim=(0.3, top + 0.7), ylabel="Replay length")
    style.set_integer_ticks(ax, "y", 4)
    ax.yaxis.set_major_formatter(lambda power, _: f"{2**power:,.0f}")


def _restart_rounds(run: dict[str, np.ndarray]) -> np.ndarray | None:
    """The first round after each restart, or None if the run has no trace of them."""
    if "episode" in run:  # the number of the round's own episode
        return np.flatnonzero(np.diff(run["episode"])) + 1
    if "restarts" in run:  # a count taken after the round
        return np.flatnonzero(np.diff(run["restarts"], prepend=0)) + 1
    return None


def _followed_a_change(restarts: np.ndarray, winner: np.ndarray) -> np.ndarray:
    """Whether the rounds that each restart ended had more than one winner."""
    n_changes = np.r_[0, np.cumsum(np.diff(winner) != 0)]
    return n_changes[restarts - 1] > n_changes[np.r_[0, restarts][:-1]]


def _recorded(
    traces: xr.Dataset, run: dict[str, Any], replays: bool | None
) -> dict[str, np.ndarray]:
    """The run's traces, without those that only other policies or environments have."""
    names = _PLAY_TRACES + _REPLAY_TRACES * bool(replays)
    way_out = "for a policy without replays, pass replays=False"
    if missing := [name for name in names if name not in traces]:
        hint = f"; {way_out}" if replays else ", and 'episode' or 'restarts' to see restarts"
        raise ValueError(
            f"the timeline needs {listed(missing)}: simulate with record={names}{hint}"
        )
    drawn = [name for name in (*_PLAY_TRACES, *_REPLAY_TRACES, "restarts") if name in traces]
    values = {name: traces[name].sel(run).values for name in drawn}
    values = {name: trace for name, trace in values.items() if name == "arms" or trace.max() >= 0}
    if "winner" not in values:
        raise ValueError(f"env {run['env']!r} has no 'winner' trace, which the timeline needs")
    if replays and "replay_length" not in values:
        raise ValueError(f"policy {run['policy']!r} has no 'replay_length' trace; {way_out}")
    return values


def _one_label(dim: str, label: str | None, labels: list[str]) -> str:
    if label is None and len(labels) > 1:
        raise ValueError(f"a timeline shows one run: choose {dim}= from {listed(labels)}")
    label = labels[0] if label is None else label
    check_choice(dim, label, labels)
    return label


def _check_seed(seed: Any, seeds: np.ndarray) -> None:
    if not isinstance(seed, numbers.Integral) or isinstance(seed, bool) or seed not in seeds:
        raise ValueError(f"seed must number a run, from {seeds[0]} to {seeds[-1]}, got {seed!r}")


def _panels(ax: Any, count: int) -> list[Axes]:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes

    if ax is None:
        figure = plt.figure(figsize=(8, 2 + 1.4 * count), layout="constrained")
        ax = figure.subplots(count, sharex=True, height_ratios=[5, 3][:count])
    panels = list(np.ravel(ax))
    if len(panels) != count or not all(isinstance(panel, Axes) for panel in panels):
        if count == 1:
            raise ValueError("ax must be one matplotlib Axes, since no replays are drawn")
        raise ValueError("ax must be two matplotlib Axes, or one with replays=False")
    return panels
