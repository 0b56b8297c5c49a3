"""Chooses the contextual policies' default η: `python -m benchmarks.tune_contextual [POLICY ...]`.

No figure reports these problems or this seed. Sta'D++ takes Sta'D's numbers. It runs for about 20
minutes on one core.
"""

import sys

import numpy as np

import jaxduel as jd
from benchmarks.harness import print_table
from benchmarks.locking import CONSTANT_ETA, play
from jaxduel.policies.contextual.rules import GrowingEta

SEED = 1401
SHORT_PROBLEMS = {
    f"{sizes}, norm {norm}": jd.envs.Linear(*sizes[:2], theta_norm=norm, fixed_arms=sizes[2])
    for sizes in [(9, 3, True), (24, 7, True), (14, 5, False)]
    for norm in (0.7, 2.0, 6.0)
}
SHORT_FACTORS, LARGEST_RATIO = (1, 1.1, 1.2, 1.3, 1.4, 1.6, 1.8), 1.4
# Close arms are what a run locks onto, so the norms are small.
LONG_PROBLEMS = [
    jd.envs.Linear(*sizes, fixed_arms=True) for sizes in [(9, 3, 0.7), (5, 6, 1.0), (24, 7, 1.5)]
]
LONG_HORIZON, MOST_LOCKED, FEW_LOCKED = 100_000, 0.06, 0.04
GROWTHS = {
    "MaxInP": (0.1, 0.15, 0.2, 0.25),
    "StaD": (0.22, 0.28),
    "MaxPairUCB": (0.1, 0.15, 0.2, 0.25),
    "VACDB": (0.1, 0.15, 0.2),
    "CoLSTIM": (0.1, 0.15, 0.2, 0.25),
}


def choose_short(name: str) -> float:
    """The largest η whose regret at T=1,500 is on no problem far above that of the constant η."""
    etas = (CONSTANT_ETA[name] * np.array(SHORT_FACTORS)).round(2).tolist()
    policies = {str(eta): getattr(jd.policies, name)(eta) for eta in etas}
    means = play(SHORT_PROBLEMS, policies, 1500, 192, SEED)[0].mean(axis=-1)
    worst = (means / means[:, :1]).max(axis=0)
    print_table(
        f"{name}, T=1,500", ["η", *policies], [["Worst ratio", *map("{:.2f}".format, worst)]]
    )
    return etas[np.flatnonzero(np.maximum.accumulate(worst) <= LARGEST_RATIO)[-1]]


def choose_growth(name: str, short: float) -> float:
    """The growth of least regret among those that seldom lock. It stops once few runs lock."""
    rows, log_regrets = [], {}
    for growth in GROWTHS[name]:
        regrets, locked = [], []
        for env in LONG_PROBLEMS:
            eta = GrowingEta(short, growth).on(env.spec(LONG_HORIZON))
            policies = {name: getattr(jd.policies, name)(eta)}
            regret, is_locked = play({"problem": env}, policies, LONG_HORIZON, 48, SEED)
            regrets.append(regret.mean())
            locked.append(is_locked.mean())
        rows.append(
            [str(growth), f"{np.mean(locked):.1%}", "; ".join(map("{:,.0f}".format, regrets))]
        )
        if np.mean(locked) <= MOST_LOCKED:
            log_regrets[growth] = np.mean(np.log(regrets))
        if np.mean(locked) <= FEW_LOCKED:
            break
    print_table(f"{name}, T={LONG_HORIZON:,}", ["Growth", "Locked", "Regrets"], rows)
    return min(log_regrets, key=log_regrets.get, default=growth)


if __name__ == "__main__":
    for name in sys.argv[1:] or GROWTHS:
        short = choose_short(name)
        print(f"\n{name}: {GrowingEta(short, choose_growth(name, short))}", flush=True)
