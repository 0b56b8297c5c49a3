"""What the choice of the contextual defaults and their benchmark share."""

from collections.abc import Mapping

import numpy as np

import jaxduel as jd

# The η of release 0.2, which was the same at every horizon.
CONSTANT_ETA = {
    "MaxInP": 2.5,
    "StaD": 1.0,
    "StaDPlusPlus": 1.0,
    "MaxPairUCB": 3.0,
    "VACDB": 0.5,
    "CoLSTIM": 3.0,
}


def play(
    envs: Mapping[str, jd.Environment],
    policies: Mapping[str, jd.Policy],
    horizon: int,
    n_seeds: int,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """`[envs, policies, seeds]`: each run's final regret, and whether it ended locked.

    A locked run recommends a wrong arm, and in its last twentieth it pays that arm's gap in every
    round. That is, it no longer plays anything else.
    """
    last = horizon // 20
    results = jd.simulate(
        envs, policies, horizon=horizon, n_seeds=n_seeds, seed=seed, checkpoints=[horizon - last]
    )
    regret, gap = results.regret.values, results.simple_regret.values[..., -1]
    paid = (regret[..., -1] - regret[..., 0]) / last
    return regret[..., -1], (gap > 0) & np.isclose(paid, gap, rtol=0.01, atol=1e-7)
