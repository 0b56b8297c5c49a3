"""Every statistic that a table or a plot shows, and the rule for which runs count.

Axis 0 is the run. Sums are in float64, and a statistic that needs more runs than there are is NaN.
"""

import math
import warnings
from collections.abc import Sequence

import numpy as np
import xarray as xr
from scipy.special import ndtri, stdtrit

from jaxduel.store.parameters import is_number

_LOW, _HIGH = 0.025, 0.975  # the quantiles that bound a 95% interval
_RESAMPLES = 10_000
_BATCHES = 20
_PLAIN_BOOTSTRAP_UP_TO = 1000
_OUTLIERS = 200
# Arms that tie, as Borda winners can, may differ by a few rounding errors in their sums.
_ROUNDING_ERRORS = 4


def finished(runs: np.ndarray) -> np.ndarray:
    """Drops the runs that failed or are missing, from `[runs]` or `[runs, checkpoints]`."""
    return runs[~np.isnan(runs if runs.ndim == 1 else runs[:, -1])]


def mean(runs: np.ndarray) -> np.ndarray:
    """The mean over runs."""
    return runs.mean(axis=0, dtype=np.float64) if len(runs) else _unknown(runs)


def sd(runs: np.ndarray) -> np.ndarray:
    """The standard deviation, dividing by n − 1."""
    return runs.std(axis=0, ddof=1, dtype=np.float64) if len(runs) > 1 else _unknown(runs)


def quantile(runs: np.ndarray, level: float) -> np.ndarray:
    """A quantile, interpolated linearly between runs."""
    return np.quantile(runs.astype(np.float64), level, axis=0) if len(runs) else _unknown(runs)


def mean_interval(runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Student's 95% interval for the mean."""
    if len(runs) < 2:
        return _unknown(runs), _unknown(runs)
    centre, radius = mean(runs), stdtrit(len(runs) - 1, _HIGH) * sd(runs) / np.sqrt(len(runs))
    return centre - radius, centre + radius


def wilson_interval(share: np.ndarray, n_runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's 95% interval for a share. Unlike Student's, it keeps a width at 0 and 1."""
    weight = ndtri(_HIGH) ** 2 / np.maximum(n_runs, 1)
    radius = np.sqrt(weight * share * (1 - share) + weight**2 / 4)
    low, high = ((share + weight / 2 + side * radius) / (1 + weight) for side in (-1, 1))
    return low.clip(0, share), high.clip(share, 1)


def mean_and_band(runs: np.ndarray, band: str | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean of the finished runs, and the edges of a `band` of `Results.plot`."""
    runs = finished(runs)
    centre, low, high = mean(runs), _unknown(runs), _unknown(runs)
    if band == "ci":
        low, high = mean_interval(runs)
    elif band == "sd":
        spread = sd(runs)
        low, high = centre - spread, centre + spread
    elif band == "quantile" and len(runs) > 1:
        low, high = quantile(runs, 0.05), quantile(runs, 0.95)
    return centre, low, high


def describe(final: np.ndarray) -> dict[str, float]:
    """The statistics of a row of `Results.summary`, from each run's final regret."""
    runs = finished(final)
    low, high = mean_interval(runs)
    return {
        "mean": float(mean(runs)),
        "sd": float(sd(runs)),
        "ci_low": float(low),
        "ci_high": float(high),
        "median": float(quantile(runs, 0.5)),
        "p95": float(quantile(runs, 0.95)),
        "n_seeds": len(runs),
    }


def compare(final: np.ndarray, baseline: np.ndarray, seed: int) -> dict[str, float]:
    """The statistics of a row of `Results.compare`, from two policies' final regrets by seed."""
    # Each row has its own generator, so that adding a policy changes no other's interval.
    rng = np.random.default_rng(seed)
    differences = finished(final - baseline.astype(np.float64))
    scores = (1 - np.sign(differences)) / 2
    low = high = p_low = p_high = np.nan
    if len(differences) > 1:
        low, high = np.quantile(_resampled_means(differences, rng), (_LOW, _HIGH))
        p_low, p_high = np.quantile(_resampled_scores(scores, rng), (_LOW, _HIGH))
    return {
        "difference": float(mean(differences)),
        "ci_low": low,
        "ci_high": high,
        "p_improvement": float(mean(scores)),
        "p_low": p_low,
        "p_high": p_high,
        "n_seeds": len(differences),
    }


def identification(
    simple_regret: xr.DataArray,
    level: float,
    tolerance: float | None,
    von_neumann_envs: Sequence[str],
) -> dict[str, xr.DataArray]:
    """The statistics of `Results.identification`, with the share and its interval by round."""
    if tolerance is None:
        tolerance = _ROUNDING_ERRORS * float(np.finfo(simple_regret.dtype).eps)
    if not (is_number(tolerance) and 0 <= tolerance < math.inf):
        raise ValueError(f"tolerance must be a regret of 0 or more, got {tolerance!r}")
    if not (is_number(level) and 0 < level <= 1):
        raise ValueError(
            f"level must be a share above 0 and at most 1, such as 0.95, got {level!r}"
        )

    n_seeds = simple_regret.isel(round=-1, drop=True).count("seed")
    share = (simple_regret <= tolerance).sum("seed") / n_seeds.where(n_seeds > 0)
    for env in von_neumann_envs:
        if share.sel(env=env).max() == 0:
            share.loc[{"env": env}] = np.nan
            warnings.warn(
                f"identification is undefined on {env}: no run ever recommends an unbeaten arm, "
                "so its von Neumann winner may be a mixture, which no single arm is; "
                "use winner='copeland' or 'borda', or judge by regret",
                RuntimeWarning,
                stacklevel=4,
            )
    low, high = wilson_interval(share.values, n_seeds.values[..., None])
    # Counting back from the horizon, the share holds the level at this many checkpoints.
    n_held = np.logical_and.accumulate(share.values[..., ::-1] >= level, axis=-1).sum(axis=-1)
    comparisons = np.where(n_held > 0, share["round"].values[-n_held], np.nan)
    # This is no Dataset, because a grid's parameter may have one of these names.
    return {
        "share": share.rename("share"),
        "ci_low": share.copy(data=low),
        "ci_high": share.copy(data=high),
        "comparisons": n_seeds.copy(data=comparisons),
        "n_seeds": n_seeds,
    }


def _resampled_means(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    n = len(values)
    if n <= _PLAIN_BOOTSTRAP_UP_TO:
        shape = (_RESAMPLES // _BATCHES, n)
        return np.concatenate([rng.choice(values, shape).mean(axis=1) for _ in range(_BATCHES)])

    # Only outliers can skew a mean of so many, so they alone are resampled one by one. The sum
    # of the draws from the rest is taken as normal, and the cost stops growing with n.
    order = np.argpartition(np.abs(values - np.median(values)), -_OUTLIERS)
    bulk, outliers = values[order[:-_OUTLIERS]], values[order[-_OUTLIERS:]]
    counts = rng.multinomial(n, [1 / n] * _OUTLIERS + [len(bulk) / n], _RESAMPLES)
    n_bulk = counts[:, -1]
    bulk_sums = rng.normal(n_bulk * bulk.mean(), np.sqrt(n_bulk) * bulk.std())
    return (counts[:, :-1] @ outliers + bulk_sums) / n


def _resampled_scores(scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Scores take three values, so a resample is just their three counts."""
    outcomes, counts = np.unique(scores, return_counts=True)
    return rng.multinomial(len(scores), counts / len(scores), _RESAMPLES) @ outcomes / len(scores)


def _unknown(runs: np.ndarray) -> np.ndarray:
    return np.full(runs.shape[1:], np.nan)
