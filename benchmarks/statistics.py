"""How often the intervals of `summary` and `compare` miss, on normal data and on real regrets.

A large pool of runs stands for the truth, and each repeat draws a few seeds from it. The method was
chosen on other problems and seeds than these.
"""

import numpy as np
import xarray as xr

import jaxduel as jd
from benchmarks.harness import print_table

_POOL, _REPEATS, _N_POLICIES = 4000, 2000, 20
_SEED_COUNTS = (5, 10, 50)


def _pools() -> dict[str, np.ndarray]:
    """The final regrets of a policy and of a rival, as `[2, run]`."""
    policies = jd.policies
    linear = jd.envs.Linear(n_arms=20, dim=5, theta_norm=3.0, fixed_arms=True)
    locking = policies.MaxInP(eta=2.5)  # This η is small enough to give a heavy tail.
    problems = {
        "DoubleTS, RUCB": (jd.envs.RandomMatrix(8), [policies.DoubleTS(), policies.RUCB()]),
        "MaxInP, DuelingTS": (linear, [locking, policies.DuelingTS()]),
        "SelfSparring, MaxInP": (linear, [policies.SelfSparring(), locking]),
    }
    pools = {"Normal": np.random.default_rng(0).normal(100, 10, (2, _POOL))}
    for name, problem in problems.items():
        results = jd.simulate(*problem, horizon=1000, n_seeds=_POOL, progress=False)
        pools[name] = results.regret.values[0, :, :, -1].astype(float)
    return pools


def _results(final: np.ndarray) -> jd.Results:
    """Results with these final regrets, by (env, policy, seed)."""
    dims = ("env", "policy", "seed", "round")
    regret = (dims, final[..., None])
    failure = (dims[:3], np.zeros(final.shape, np.int8))
    labels = {dim: np.arange(n).astype(str) for dim, n in zip(dims[:2], final.shape, strict=False)}
    curves = xr.Dataset({"regret": regret, "simple_regret": regret, "failure": failure}, labels)
    return jd.Results(curves, xr.Dataset())


def _tells_apart(final: np.ndarray) -> bool:
    table = _results(final[None]).compare()
    return bool(((table["ci_low"] > 0) | (table["ci_high"] < 0)).any())


def _rates(pool: np.ndarray, n_seeds: int) -> list[float]:
    rng, ours = np.random.default_rng(n_seeds), pool[0]
    summary = _results(rng.choice(ours, (_REPEATS, 1, n_seeds))).summary()
    covered = (summary["ci_low"] <= ours.mean()) & (ours.mean() <= summary["ci_high"])
    rates = [covered.mean()]
    for n_policies in (1, _N_POLICIES):
        copies = rng.choice(ours, (_REPEATS, 1 + n_policies, n_seeds))
        rates.append(np.mean(list(map(_tells_apart, copies))))
    # The rival keeps its own shape and its pairing by seed, and is moved to the same mean.
    rivals = pool - pool.mean(axis=1, keepdims=True)
    seeds = rng.integers(_POOL, size=(_REPEATS, n_seeds))
    return [*rates, np.mean([_tells_apart(rivals[:, each]) for each in seeds])]


def run() -> None:
    """Prints the table of docs/results.md."""
    rows = [
        [name, str(n_seeds), *(f"{rate:.1%}" for rate in _rates(pool, n_seeds))]
        for name, pool in _pools().items()
        for n_seeds in _SEED_COUNTS
    ]
    header = ["Regrets", "Seeds", "Mean covered", "One copy", "Twenty copies", "Rival"]
    print_table(f"Coverage, and three false-alarm rates, of {_REPEATS:,} repeats", header, rows)
