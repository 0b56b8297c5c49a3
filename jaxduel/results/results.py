"""What a simulation returns."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from jaxduel.results import comparison, display, identification, parameters, statistics, tables
from jaxduel.results.failures import describe_missing
from jaxduel.results.tidy import tidy
from jaxduel.store import folder
from jaxduel.store.tiles import Failure

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Results:
    """The regret of every run at every checkpoint. `simulate` makes it; you never need to."""

    def __init__(self, curves: xr.Dataset, traces: xr.Dataset) -> None:
        self._curves = curves
        self._traces = traces

    @property
    def regret(self) -> xr.DataArray:
        """Cumulative regret after `round` rounds, by (env, policy, seed, round)."""
        return self._curves["regret"]

    @property
    def simple_regret(self) -> xr.DataArray:
        """The regret of the policy's recommended arm at each checkpoint; shaped like `regret`."""
        return self._curves["simple_regret"]

    @property
    def traces(self) -> xr.Dataset:
        """What `record=` kept, by (env, policy, seed, t, ...); -1 or NaN where a run has none."""
        return self._traces

    @property
    def failures(self) -> pd.DataFrame:
        """The env, policy, seed and cause of each run that failed. Its regret is NaN."""
        codes = self._curves["failure"].values[self._failed.values]
        return _listed(self._failed).assign(cause=[Failure(code).cause for code in codes])

    @property
    def missing(self) -> pd.DataFrame:
        """The env, policy and seed of each run that a partial sweep lacks. Its regret is NaN."""
        return _listed(self._curves["failure"] == Failure.MISSING)

    def summary(self) -> pd.DataFrame:
        """Final cumulative regret, indexed by (env, policy) in the order asked.

        The columns are `mean`, `sd`, `ci_low` and `ci_high` (Student's 95% interval for the
        mean), `median` and `p95`, all over the `n_seeds` runs that finished, and `n_failed`.
        A column for each parameter of a grid comes before them.
        """
        table = statistics.summarise(self._final, self._failed)
        return parameters.with_parameters(table, self._final)

    def compare(self, baseline: str | None = None, *, seed: int = 0) -> pd.DataFrame:
        """Each policy's final regret against a baseline's, paired by seed, by (env, policy).

        `difference` is the mean of policy minus baseline, so negative is better. `p_improvement`
        is the share of seeds on which the policy has less regret; a tie counts half. `ci_low`,
        `ci_high`, `p_low` and `p_high` are their 95% percentile-bootstrap intervals, over the
        `n_seeds` seeds that both finished.

        Args:
            baseline: The label of a policy. By default, the first.
            seed: The seed of the bootstrap.
        """
        return comparison.compare(self._final, baseline, seed)

    def identification(
        self, level: float = 0.95, *, tolerance: float | None = None
    ) -> pd.DataFrame:
        """How often, and how soon, each policy recommends a true winner, by (env, policy).

        `share` is of the `n_seeds` runs that finished, at the horizon, and `ci_low` and `ci_high`
        are Wilson's 95% interval for it. `comparisons` is the first checkpoint from which the
        share stays at `level` or above, and <NA> if there is none. Every round counts as a
        comparison, even one in which an arm duels itself. See `identification_curve`.
        """
        share = identification.shares(self._curves, tolerance)
        return identification.summarise(share, self._n_finished, self._failed, level)

    def identification_curve(self, *, tolerance: float | None = None) -> xr.DataArray:
        """The share of finished runs that recommend a true winner, by (env, policy, round).

        That is any arm whose simple regret in that round is at most `tolerance`, by default the
        rounding error. No arm is a von Neumann winner that is a mixture: where the winner may be
        one, the share is NaN, with a warning.
        """
        return identification.shares(self._curves, tolerance)

    def to_dataframe(self, *, final: bool = False) -> pd.DataFrame:
        """A tidy row for each run and checkpoint, or with `final` for each run's last only.

        The columns are `env`, `policy`, any grid's parameters, `seed`, `round`, `regret` and
        `simple_regret`.
        """
        return tidy(self._curves, final=final)

    def to_csv(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """Writes the summary in full precision, or returns it. No label can run as a formula."""
        return tables.deliver(tables.as_csv(self.summary()), path)

    def to_markdown(
        self, path: str | os.PathLike[str] | None = None, *, columns: Sequence[str] | None = None
    ) -> str | None:
        """Writes the summary as a Markdown table, rounded to suit its intervals, or returns it.

        `columns` picks and orders the columns, "env" and "policy" among them.
        """
        return tables.deliver(tables.as_markdown(self.summary(), columns), path)

    def to_latex(
        self, path: str | os.PathLike[str] | None = None, *, columns: Sequence[str] | None = None
    ) -> str | None:
        """As `to_markdown`, as a `tabular` that needs no LaTeX package."""
        return tables.deliver(tables.as_latex(self.summary(), columns), path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a folder that `load` opens. A folder that holds other results is refused."""
        folder.save(self._curves, self._traces, path)

    def plot(
        self,
        ax: "Axes | Sequence[Axes] | np.ndarray | None" = None,
        *,
        env: str | None = None,
        metric: str = "regret",
        band: str | None = "ci",
        logx: bool = False,
        logy: bool = False,
        overlay: Mapping[str, Callable[[np.ndarray], Any]] | None = None,
    ) -> Any:
        """Draws mean regret against rounds, in one panel for each environment.

        Args:
            ax: Where to draw: one Axes for each environment. By default, a new figure.
            env: The label of the only environment to draw.
            metric: "regret", which is cumulative, or "simple_regret".
            band: "ci" for the 95% interval of the mean, "sd" for one standard deviation either
                side, "quantile" for the 5th to the 95th percentile of runs, or None.
            logx: Whether rounds are on a log scale; `checkpoints="log"` suits it.
            logy: Whether regret is.
            overlay: Curves to draw in grey, by label: functions of an array of rounds, such as
                the bounds in `jaxduel.theory`. The legend says when one is off the scale.

        Returns:
            The Axes, or a flat array of them for several environments.
        """
        from jaxduel.plots.regret import plot_regret  # matplotlib is slow to import

        return plot_regret(
            self._curves,
            self._failed,
            ax,
            env=env,
            metric=metric,
            band=band,
            logx=logx,
            logy=logy,
            overlay=overlay,
        )

    def plot_parameter(
        self,
        name: str,
        ax: "Axes | Sequence[Axes] | np.ndarray | None" = None,
        *,
        env: str | None = None,
        logx: bool | None = None,
        logy: bool = False,
    ) -> Any:
        """Draws mean final regret, with 95% intervals, against a parameter of a grid.

        Settings that differ only in `name` share a line, and policies outside its grid are
        horizontal. `logx=None` picks the scale that suits the values. The rest is as in `plot`.
        """
        from jaxduel.plots.parameter import plot_parameter

        return plot_parameter(self._final, self._failed, name, ax, env=env, logx=logx, logy=logy)

    def plot_heatmap(
        self,
        x: str,
        y: str,
        ax: "Axes | None" = None,
        *,
        env: str | None = None,
        policy: str | None = None,
        where: Mapping[str, Any] | None = None,
    ) -> "Axes":
        """Draws mean final regret over two parameters, each of the environment or the policy.

        Nothing else may vary: `env` and `policy` choose by label, and `where` fixes other
        parameters, as in `{"model.ridge": 1.0}`. The lowest cell is framed.
        """
        from jaxduel.plots.heatmap import plot_heatmap

        return plot_heatmap(
            self._final, self._failed, x, y, ax, env=env, policy=policy, where=where or {}
        )

    def plot_distribution(
        self,
        ax: "Axes | Sequence[Axes] | np.ndarray | None" = None,
        *,
        env: str | None = None,
        logx: bool = False,
    ) -> Any:
        """Draws the share of runs whose final regret reaches each value, down to the worst run.

        The share is on a log scale, to show the tail that a mean hides. The rest is as in `plot`.
        """
        from jaxduel.plots.distribution import plot_distribution

        return plot_distribution(self._final, self._failed, ax, env=env, logx=logx)

    def plot_identification(
        self,
        ax: "Axes | Sequence[Axes] | np.ndarray | None" = None,
        *,
        env: str | None = None,
        level: float = 0.95,
        tolerance: float | None = None,
        logx: bool = False,
    ) -> Any:
        """Draws `identification_curve` with 95% intervals, and a line at `level`, as in `plot`."""
        from jaxduel.plots.identification import plot_identification

        share = identification.shares(self._curves, tolerance)
        return plot_identification(
            share, self._n_finished, self._failed, ax, env=env, level=level, logx=logx
        )

    def plot_timeline(
        self,
        ax: "Axes | Sequence[Axes] | np.ndarray | None" = None,
        *,
        env: str | None = None,
        policy: str | None = None,
        seed: int = 0,
        replays: bool = True,
    ) -> Any:
        """Draws one run: the true winner and the arms played, and below them its replays.

        It needs `record=["arms", "winner", "episode", "replay_length"]`, and returns two Axes.
        With `replays=False` it needs the first two, suits any policy, and returns one.
        """
        from jaxduel.plots.timeline import plot_timeline

        return plot_timeline(
            self._traces, self.regret, ax, env=env, policy=policy, seed=seed, replays=replays
        )

    def __repr__(self) -> str:
        return display.as_text(self._final, self._failed, self._curves)

    def _repr_html_(self) -> str:
        return display.as_html(self._final, self._failed, self._curves)

    @property
    def _final(self) -> xr.DataArray:
        return self.regret.isel(round=-1, drop=True)

    @property
    def _n_finished(self) -> xr.DataArray:
        return identification.n_finished(self._curves)

    @property
    def _failed(self) -> xr.DataArray:
        # A run that a partial sweep lacks is NaN too, but did not fail.
        return self._curves["failure"].isin([Failure.NON_FINITE, Failure.ARM_OUT_OF_RANGE])


def load(path: str | os.PathLike[str]) -> Results:
    """Opens a folder from `simulate(..., out=)`, `jaxduel sweep` or `Results.save`.

    The sweep may be partial, or still running. Runs that it lacks give a warning and NaN regret,
    and are listed in `Results.missing`. Nothing in the folder changes.
    """
    results = Results(*folder.read(path))
    if message := describe_missing(results._curves["failure"]):
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return results


def _listed(chosen: xr.DataArray) -> pd.DataFrame:
    cells = zip(chosen.dims, np.nonzero(chosen.values), strict=True)
    return pd.DataFrame({dim: chosen[dim].values[at] for dim, at in cells})
