"""`python -m benchmarks.tune_mdb` compares MDB's windows on long runs, in about two minutes.

No figure or other benchmark uses these problems or this seed.
"""

import math

import jaxduel as jd
from benchmarks.harness import print_table
from jaxduel.envs import random_switching, rotating_winner
from jaxduel.policies.nonstationary.change_detection import even_ceiling

_SEED, _N_ARMS, _HORIZON, _N_SEEDS = 14_002, 4, 3_000_000, 4


def main() -> None:
    envs = {
        "Rotating, 0.75": rotating_winner(n_arms=_N_ARMS, win_probability=0.75),
        "Rotating, 0.58": rotating_winner(n_arms=_N_ARMS, win_probability=0.58),
        "Random": random_switching(n_arms=_N_ARMS, seed=_SEED),
        "Random, close": random_switching(n_arms=_N_ARMS, max_gap=0.15, seed=_SEED + 1),
    }
    windows = {f"{c}·ln²T": c * math.log(_HORIZON) ** 2 for c in (1, 2)}
    windows["√(T / P)"] = math.sqrt(_HORIZON / math.comb(_N_ARMS, 2))
    policies = {
        name: jd.policies.MDB(switches=3, window=even_ceiling(w)) for name, w in windows.items()
    }
    runs = {"n_seeds": _N_SEEDS, "tile_size": _N_SEEDS, "seed": _SEED}
    regret = jd.simulate(envs, policies, horizon=_HORIZON, **runs).regret.isel(round=-1)
    rows = [
        [name, *(f"{mean:,.0f}" for mean in regret.sel(policy=name).mean("seed").values)]
        for name in policies
    ]
    print_table(f"Mean regret at T={_HORIZON:,}", ["Window", *envs], rows)


if __name__ == "__main__":
    main()
