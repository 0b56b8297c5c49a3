"""Paired comparisons of final regret, with bootstrap intervals."""

import numpy as np
import pandas as pd
import xarray as xr

from jaxduel.core.choices import check_among
from jaxduel.results import parameters, statistics

_RESAMPLES = 10_000
_BATCHES = 20
_PLAIN_UP_TO = 1000
_OUTLIERS = 200
_LEVELS = (0.025, 0.975)


def compare(final: xr.DataArray, baseline: str | None, seed: int) -> pd.DataFrame:
    """See `Results.compare`. `final` is by (env, policy, seed), and NaN without a finished run."""
    envs, policies = final["env"].values.tolist(), final["policy"].values.tolist()
    if len(policies) < 2:
        raise ValueError(f"compare needs two policies or more, and there is only {policies[0]!r}")
    baseline = policies[0] if baseline is None else baseline
    check_among("baseline", baseline, policies)
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise ValueError(f"seed must be a whole number of 0 or more, got {seed!r}")

    rows = {}
    for env, regret in zip(envs, final.values, strict=True):
        reference = regret[policies.index(baseline)].astype(np.float64)
        for policy, runs in zip(policies, regret, strict=True):
            if policy != baseline:
                # A generator for each row, so that adding a policy changes no other's interval.
                row = _row(runs - reference, np.random.default_rng(seed))
                rows[env, policy] = {"baseline": baseline, **row}
    index = pd.MultiIndex.from_tuples(list(rows), names=["env", "policy"])
    return parameters.with_parameters(pd.DataFrame(list(rows.values()), index), final)


def _row(differences: np.ndarray, rng: np.random.Generator) -> dict[str, float]:
    differences = differences[~np.isnan(differences)]
    scores = (1 - np.sign(differences)) / 2
    low = high = p_low = p_high = np.nan
    if len(differences) > 1:
        low, high = np.quantile(_resampled_means(differences, rng), _LEVELS)
        p_low, p_high = np.quantile(_resampled_scores(scores, rng), _LEVELS)
    return {
        "difference": float(statistics.mean(differences)),
        "ci_low": low,
        "ci_high": high,
        "p_improvement": float(statistics.mean(scores)),
        "p_low": p_low,
        "p_high": p_high,
        "n_seeds": len(differences),
    }


def _resampled_means(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    n = len(values)
    if n <= _PLAIN_UP_TO:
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
