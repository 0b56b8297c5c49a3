"""`python -m benchmarks.nonstationary_rates`: how ANACONDA's regret grows, up to 10⁷ rounds.

None of these problems had a part in choosing its constants. It takes about twelve minutes.
"""

import math

import numpy as np

import jaxduel as jd
from benchmarks.harness import print_table
from jaxduel.envs import rotating_winner

_PROBLEMS = {
    "K=5, chance 0.8": rotating_winner(),
    "K=5, chance 0.6": rotating_winner(win_probability=0.6),
    "K=5, chance 0.55": rotating_winner(win_probability=0.55),
    "K=10, chance 0.8": rotating_winner(n_arms=10),
}
_N_SEEDS = {10**5: 48, 10**6: 8, 10**7: 4}
_MORE_SEEDS = 2  # the default's factor on the first problem, which has a target


def _policies(n_arms: int) -> dict[str, jd.Policy]:
    return {
        "Default": jd.policies.Anaconda(),
        "Printed floor": jd.policies.Anaconda(min_length=n_arms**2),  # release 0.2's default
        "`net_wins`": jd.policies.Anaconda(rule="net_wins"),
    }


def mean_and_error(final: np.ndarray) -> tuple[float, float]:
    return final.mean(), final.std(ddof=1) / math.sqrt(final.size)


def _row(env: jd.Environment, policy: jd.Policy, factor: int) -> list[str]:
    regrets = []
    for horizon, n_seeds in _N_SEEDS.items():
        runs = {"n_seeds": factor * n_seeds, "tile_size": min(factor * n_seeds, 16)}
        results = jd.simulate(env, policy, horizon=horizon, **runs)
        regrets.append(mean_and_error(results.regret.values[0, 0, :, -1]))
    (first, first_error), *_, (last, last_error) = regrets
    span = math.log(max(_N_SEEDS) / min(_N_SEEDS))
    exponent = math.log(last / first) / span
    error = math.hypot(first_error / first, last_error / last) / span
    return [*(f"{m:,.0f} ± {e:,.0f}" for m, e in regrets), f"{exponent:.2f} ± {error:.2f}"]


def main() -> None:
    for i, (title, env) in enumerate(_PROBLEMS.items()):
        rows = [
            [name, *_row(env, policy, _MORE_SEEDS if (i, name) == (0, "Default") else 1)]
            for name, policy in _policies(env.spec(min(_N_SEEDS)).n_arms).items()
        ]
        header = ["Rule", *(f"T={horizon:,}" for horizon in _N_SEEDS), "Exponent"]
        print_table(f"Four phases, {title}: mean regret ± standard error", header, rows)


if __name__ == "__main__":
    main()
