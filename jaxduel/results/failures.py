"""Why a run was set aside."""

import pandas as pd
import xarray as xr

from jaxduel.store.tiles import Failure

_SEEDS_NAMED = 10
_JOBS_NAMED = 5


def describe_failures(failures: pd.DataFrame) -> list[str]:
    """One line for each environment, policy and cause in `Results.failures`."""
    lines = []
    for (env, policy, cause), runs in failures.groupby(["env", "policy", "cause"], sort=False):
        seeds = ", ".join(map(str, runs["seed"].head(_SEEDS_NAMED)))
        more = f" and {len(runs) - _SEEDS_NAMED} more" if len(runs) > _SEEDS_NAMED else ""
        lines.append(
            f"{policy} on {env} {cause} in seed{'s' * (len(runs) > 1)} {seeds}{more}; "
            "failed runs are NaN, and are left out of summaries and plots"
        )
    return lines


def count_missing(codes: xr.DataArray) -> pd.Series:
    """How many runs each unfinished (env, policy) lacks, from each run's `Failure`."""
    counts = (codes == Failure.MISSING).sum("seed").to_series().rename("n_missing")
    return counts[counts > 0]


def describe_missing(codes: xr.DataArray) -> str | None:
    """`count_missing` as one line, or None for a finished sweep."""
    counts = count_missing(codes)
    if counts.empty:
        return None
    named = [f"{n:,} of {policy} on {env}" for (env, policy), n in counts.head(_JOBS_NAMED).items()]
    if len(counts) > _JOBS_NAMED:
        named.append(f"{counts.iloc[_JOBS_NAMED:].sum():,} others")
    return f"{counts.sum():,} of {codes.size:,} runs are missing: {'; '.join(named)}"
