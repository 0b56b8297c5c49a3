"""What a simulation returns."""

import copy
import json
import os
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from jaxduel.plots import Plots
from jaxduel.results import display, markup, statistics, tables
from jaxduel.store import folder
from jaxduel.store.manifest import Manifest
from jaxduel.store.ownership import Outputs, experiment_of
from jaxduel.store.tiles import Failure

_FAILED = [Failure.NON_FINITE, Failure.ARM_OUT_OF_RANGE]


class Results(Plots):
    """The regret of every run at every checkpoint, with its tables and plots.

    `simulate` and `load` make it. It needs no JAX, and imports matplotlib only to draw. Printed,
    or displayed in Jupyter, it shows the first 40 rows of its summary.

    A failed run is the worst outcome in every share, quantile and comparison, and a mean that
    would leave it out is NaN. Runs that a partial sweep lacks do not count.

    Args:
        curves: The arrays `regret` and `simple_regret`, and each run's `failure` code.
        traces: What `record=` kept.
    """

    def __init__(self, curves: xr.Dataset, traces: xr.Dataset) -> None:
        self._curves = curves
        self._traces = traces
        self._drops_failures = False

    @property
    def regret(self) -> xr.DataArray:
        """Cumulative regret by (env, policy, seed, round). The last round is the horizon."""
        return self._curves["regret"]

    @property
    def simple_regret(self) -> xr.DataArray:
        """The regret of the policy's recommended arm at each checkpoint, shaped like `regret`."""
        return self._curves["simple_regret"]

    @property
    def traces(self) -> xr.Dataset:
        """What `record=` kept, by (env, policy, seed, t, ...); -1 or NaN where a run has none."""
        return self._traces

    @property
    def failures(self) -> pd.DataFrame:
        """The env, policy, seed and cause of each run that failed. Its regret is NaN."""
        codes = self._failure_codes.values[self._failed.values]
        return tables.runs_where(self._failed).assign(cause=[Failure(c).cause for c in codes])

    @property
    def missing(self) -> pd.DataFrame:
        """The env, policy and seed of each run that a partial sweep lacks. Its regret is NaN."""
        return tables.runs_where(self._failure_codes == Failure.MISSING)

    def without_failures(self) -> "Results":
        """The same results, whose tables and plots leave the failed runs out and say how many.

        That flatters a policy that fails when it is doing badly. The arrays, `to_dataframe` and
        `save` still hold every run.
        """
        results = copy.copy(self)
        results._drops_failures = True
        return results

    def summary(self) -> pd.DataFrame:
        """Statistics of final cumulative regret, by (env, policy) in the order asked.

        | Column | Meaning |
        |---|---|
        | `mean`, `sd` | In float64, or NaN if a run failed. `sd` divides by n − 1. |
        | `ci_low`, `ci_high` | A 95% interval for the mean: Student's, widened for skew. |
        | `median`, `p95` | Percentiles, interpolated linearly. A failed run is infinite. |
        | `n_seeds`, `n_failed` | The runs that count, failed or not, and the failed runs. |

        The interval is NaN unless two runs differ. Each row's holds on its own; use `compare` to
        tell policies apart.
        Each parameter of a grid is a leading column, which is null in rows outside that grid.
        One that shares a statistic's name gets a prefix, as in `policy.sd`.
        """
        return tables.with_parameters(tables.summary(self._final, self._failed), self._final)

    def compare(self, baseline: str | None = None) -> pd.DataFrame:
        """Each policy's final regret against a baseline's, paired by seed, by (env, policy).

        | Column | Meaning |
        |---|---|
        | `baseline` | Its label. Any grid's parameters come before this column. |
        | `difference` | The mean of policy minus baseline, or NaN if a run of either failed. |
        | `ci_low`, `ci_high` | Its interval, as in `summary`. Negative is better. |
        | `p_improvement` | The share of seeds where the policy has less regret; ties count half. |
        | `p_low`, `p_high` | Its exact (Clopper-Pearson) interval. |
        | `n_seeds` | The seeds that count for both. |
        | `n_failed`, `n_failed_baseline` | The failed runs of each. |

        The intervals of all the differences hold together at 95%, and so do those of all the
        shares, so more rows make each one wider. A failed run loses its seed, and two tie.

        Args:
            baseline: The label of a policy. By default, the first.
        """
        table = tables.comparison(self._final, self._failed, baseline)
        return tables.with_parameters(table, self._final)

    def identification(
        self, level: float = 0.95, *, tolerance: float | None = None
    ) -> pd.DataFrame:
        """How often, and how soon, each policy recommends a true winner, by (env, policy).

        | Column | Meaning |
        |---|---|
        | `share` | The runs that recommend a true winner at the horizon. A failed run never does. |
        | `ci_low`, `ci_high` | Its exact (Clopper-Pearson) 95% interval. |
        | `comparisons_low` | The last checkpoint at which the share is below `level`, or else 0. |
        | `comparisons` | The next checkpoint, or `<NA>` if the share ends below the level. |
        | `n_seeds`, `n_failed` | As in `summary`. |

        So the policy needs more than `comparisons_low` comparisons, and at most `comparisons`.
        Every round counts as one, even if an arm duels itself. Any grid's parameters come first.

        Args:
            level: The share of runs that must be right, above 0 and at most 1.
            tolerance: As in `identification_curve`.
        """
        table = tables.identification(self._identification(level, tolerance), self._failed)
        return tables.with_parameters(table, self._final)

    def identification_curve(self, *, tolerance: float | None = None) -> xr.DataArray:
        """The share of runs that recommend a true winner, by (env, policy, round).

        A true winner is an arm with no simple regret in that round. A von Neumann winner may be
        a mixture, which no single arm is. So in such an environment, if no run of any policy
        ever recommends an unbeaten arm, the share is NaN, with a warning.

        Args:
            tolerance: The most simple regret that counts as none. The default, 4.8 × 10⁻⁷
                (8.9 × 10⁻¹⁶ under x64), allows for rounding between arms that tie. Raise it to
                count any arm within ε of the best, or for ties between scores far above 1. Set
                it to 0 where real gaps are smaller.
        """
        return self._identification(1.0, tolerance)["share"]

    def to_dataframe(self, *, final: bool = False) -> pd.DataFrame:
        """A tidy row for each run and checkpoint.

        The columns are `env`, `policy`, any grid's parameters, `seed`, `round`, `regret` and
        `simple_regret`.

        Args:
            final: Whether to keep only each run's last checkpoint.
        """
        return tables.tidy(self._curves, final=final)

    def to_csv(
        self, path: str | os.PathLike[str] | None = None, *, overwrite: bool = False
    ) -> str | None:
        """The summary as CSV, in full precision.

        Text is quoted, and text that a spreadsheet would run, such as `=1+1`, gets a leading
        apostrophe.

        Args:
            path: The file to write, in UTF-8. Without one, the text is returned.
            overwrite: Whether to replace a file that this experiment did not write, or that has
                been edited since.
        """
        return self._write_or_return(markup.as_csv(self.summary()), path, overwrite)

    def to_markdown(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        columns: Sequence[str] | None = None,
        overwrite: bool = False,
    ) -> str | None:
        """The summary as a Markdown pipe table, with labels escaped and NaN left blank.

        The rows of an environment share their decimals. There are enough to give each row two
        digits of its interval's shorter side or four of its mean, whichever needs fewer.

        Args:
            path: As in `to_csv`.
            columns: The columns to show, in order, `"env"` and `"policy"` among them. By
                default, all.
            overwrite: As in `to_csv`.
        """
        return self._write_or_return(markup.as_markdown(self.summary(), columns), path, overwrite)

    def to_latex(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        columns: Sequence[str] | None = None,
        overwrite: bool = False,
    ) -> str | None:
        """The table of `to_markdown`, as a `tabular` that needs no LaTeX package.

        Lower-case Greek letters become maths, and other non-ASCII text is left as it is.

        Args:
            path: As in `to_csv`.
            columns: As in `to_markdown`.
            overwrite: As in `to_csv`.
        """
        return self._write_or_return(markup.as_latex(self.summary(), columns), path, overwrite)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a folder that `load` opens. One that holds other results is refused."""
        folder.save(self._curves, self._traces, path)

    def __repr__(self) -> str:
        return display.as_text(self._final, self._failed, self._curves)

    def _repr_html_(self) -> str:
        return display.as_html(self._final, self._failed, self._curves)

    def _write_or_return(
        self, text: str, path: str | os.PathLike[str] | None, overwrite: bool
    ) -> str | None:
        if path is None:
            return text
        outputs = Outputs(experiment_of(self._manifest), overwrite)
        outputs.write(Path(path).expanduser(), text.encode())
        return None

    @property
    def _manifest(self) -> Manifest:
        """A fresh copy of the manifest of the call that made these results."""
        return json.loads(self._curves.attrs.get("manifest", "{}"))

    @property
    def _failure_codes(self) -> xr.DataArray:
        """Each run's `Failure`, by (env, policy, seed)."""
        return self._curves["failure"]

    @property
    def _final(self) -> xr.DataArray:
        """Each run's final regret, as `statistics` takes it."""
        final = self.regret.isel(round=-1, drop=True)
        return final if self._drops_failures else final.where(~self._failed.values, np.inf)

    # The rest is what the plots ask for. `jaxduel.plots.base.Plottable` describes it.

    @property
    def _failed(self) -> xr.DataArray:
        return self._failure_codes.isin(_FAILED)

    def _runs(self, env: int, policy: int, metric: str = "regret") -> np.ndarray:
        """`[seed, round]`, as `statistics` takes them."""
        runs = self._curves[metric].values[env, policy]
        failed = np.isin(self._failure_codes.values[env, policy], _FAILED)
        if self._drops_failures or not failed.any():
            return runs
        return np.where(failed[:, None], np.inf, runs)

    def _final_runs(self, env: int, policy: int) -> np.ndarray:
        return statistics.counted(self._runs(env, policy)[:, -1])

    def _mean_and_band(
        self, env: int, policy: int, band: str | None, metric: str = "regret", final: bool = False
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        runs = self._runs(env, policy, metric)
        return statistics.mean_and_band(runs[:, -1] if final else runs, band)

    def _identification(self, level: float, tolerance: float | None) -> dict[str, xr.DataArray]:
        options = {env["label"]: env.get("options", {}) for env in self._manifest.get("envs", [])}
        von_neumann = [env for env in options if options[env].get("winner") == "von_neumann"]
        return statistics.identification(
            self.simple_regret, self._final, level, tolerance, von_neumann
        )


def load(path: str | os.PathLike[str]) -> Results:
    """Opens a folder from `simulate(..., out=)`, `jaxduel sweep` or `Results.save`.

    It needs no JAX, and changes nothing in the folder. The sweep may be partial, or still running.
    Runs that it lacks give a warning and NaN regret, and are listed in `Results.missing`.
    """
    results = Results(*folder.read(path))
    if message := display.describe_missing(results._failure_codes):
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return results
