"""`python -m benchmarks.nonstationary_rates`: how ANACONDA's regret grows, up to 10⁷ rounds.

None of these problems had a part in choosing its constants. It takes about ten minutes.
"""

import math

from scipy import stats

import jaxduel as jd
from benchmarks.harness import print_table
from jaxduel.envs import rotating_winner

_PROBLEMS = {
    "K=5, chance 0.8": rotating_winner(),
    "K=5, chance 0.6": rotating_winner(win_probability=0.6),
    "K=5, chance 0.55": rotating_winner(win_probability=0.55),
    "K=10, chance 0.8": rotating_winner(n_arms=10),
}
_HORIZONS = (10**5, 10**6, 10**7)


def _policies(n_arms: int) -> dict[str, jd.Policy]:
    return {
        "Default": jd.policies.Anaconda(),
        "Printed floor": jd.policies.Anaconda(min_length=n_arms**2),  # release 0.2's default
        "`net_wins`": jd.policies.Anaconda(rule="net_wins"),
    }


def _seeds(is_first_problem: bool, is_default: bool) -> tuple[int, ...]:
    """For each horizon that is played. The longest takes most of the time."""
    if is_first_problem:
        return 192, 16, 8 if is_default else 4
    return (32, 8, 4) if is_default else (32, 8)


def _row(env: jd.Environment, policy: jd.Policy, seeds: tuple[int, ...]) -> list[str]:
    """The regret at each horizon, and its exponent from the first to the last that was played."""
    regrets = []
    for horizon, n_seeds in zip(_HORIZONS, seeds, strict=False):
        runs = {"horizon": horizon, "n_seeds": n_seeds, "tile_size": min(n_seeds, 16)}
        final = jd.simulate(env, policy, **runs).regret.values[0, 0, :, -1]
        regrets.append((final.mean(), stats.sem(final)))
    (first, first_error), *_, (last, last_error) = regrets
    span = math.log(_HORIZONS[len(seeds) - 1] / _HORIZONS[0])
    exponent = math.log(last / first) / span
    error = math.hypot(first_error / first, last_error / last) / span
    cells = [f"{mean:,.0f} ± {sem:,.0f}" for mean, sem in regrets]
    return [*cells, *[""] * (len(_HORIZONS) - len(seeds)), f"{exponent:.2f} ± {error:.2f}"]


def run() -> None:
    for i, (title, env) in enumerate(_PROBLEMS.items()):
        policies = _policies(env.spec(_HORIZONS[0]).n_arms)
        rows = [
            [name, *_row(env, policy, _seeds(i == 0, name == "Default"))]
            for name, policy in policies.items()
        ]
        header = ["Rule", *(f"T={horizon:,}" for horizon in _HORIZONS), "Exponent"]
        print_table(f"Four phases, {title}: mean regret ± standard error", header, rows)


if __name__ == "__main__":
    run()
