"""`python -m benchmarks.tune_anaconda` chooses ANACONDA's default constants, in about ten minutes.

No figure or other benchmark uses these problems or this seed.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

import jaxduel as jd
from benchmarks.harness import print_table
from jaxduel.envs import random_switching, rotating_winner
from jaxduel.policies.nonstationary.replays import floor_growth

_SEED = 14_001
_SCHEDULES = list(itertools.product((0.3, 0.45, 0.6), (5_000, 10_000, 20_000, 50_000)))
_FLOORS = (1, 2, 4, 8, 16, 32)  # over K²
_NET_WINS_CS = (0.3, 0.4, 0.5)
# On a run this short, a schedule may cost at most this many times the printed floor's regret.
_SHORT_HORIZON, _MOST_ON_A_SHORT_RUN = 100_000, 1.1


class Problem(NamedTuple):
    env: jd.Environment
    horizon: int
    n_seeds: int

    @property
    def spec(self) -> jd.Spec:
        return self.env.spec(self.horizon)


def _problems() -> dict[str, Problem]:
    def rotating(n_arms: int, n_phases: int, chance: float) -> jd.Environment:
        return rotating_winner(n_arms=n_arms, n_phases=n_phases, win_probability=chance)

    def random(n_arms: int, n_phases: int, min_gap: float) -> jd.Environment:
        return random_switching(n_arms=n_arms, n_phases=n_phases, min_gap=min_gap, seed=_SEED)

    return {
        "Rotating, 0.85, K=7": Problem(rotating(7, 3, 0.85), 100_000, 32),
        "Random, K=4": Problem(random(4, 10, 0.2), 100_000, 32),
        "Rotating, 0.58, K=4": Problem(rotating(4, 2, 0.58), 300_000, 16),
        "Random, K=12": Problem(random(12, 3, 0.15), 1_000_000, 8),
        "Rotating, 0.7, K=3": Problem(rotating(3, 6, 0.7), 1_000_000, 8),
        "Random, K=6": Problem(random(6, 5, 0.05), 6_000_000, 4),
    }


def _mean_regrets(problem: Problem, policies: list[jd.Policy]) -> np.ndarray:
    env, horizon, n_seeds = problem
    runs = {"n_seeds": n_seeds, "seed": _SEED, "tile_size": min(n_seeds, 16)}
    results = jd.simulate(env, policies, horizon=horizon, **runs)
    return results.regret.isel(env=0, round=-1).mean("seed").values


def _schedule_regrets(name: str, problem: Problem) -> np.ndarray:
    """Each schedule's regret, interpolated between fixed floors, so that all share the runs."""
    wanted = [floor_growth(problem.spec, *schedule) for schedule in _SCHEDULES]
    floors = [floor for floor in _FLOORS if min(wanted) / 2 < floor < 2 * max(wanted)]
    policies = [jd.policies.Anaconda(min_length=f * problem.spec.n_arms**2) for f in floors]
    regrets = _mean_regrets(problem, policies)
    cells = ", ".join(f"{regret:,.0f} at {f}·K²" for f, regret in zip(floors, regrets, strict=True))
    print(f"{name}, T={problem.horizon:,}: {cells}", flush=True)
    interpolated = np.exp(np.interp(np.log(wanted), np.log(floors), np.log(regrets)))
    if problem.horizon <= _SHORT_HORIZON:
        interpolated[interpolated > _MOST_ON_A_SHORT_RUN * regrets[0]] = math.inf
    return interpolated


def _print_choice(title: str, settings: list[str], regrets: dict[str, np.ndarray]) -> None:
    """Ranks settings by the geometric mean, over problems, of their regret over the least."""
    ratios = np.array([row / row.min() for row in regrets.values()]).T
    scores = np.exp(np.log(ratios).mean(axis=1))
    rows = [[settings[i], *(f"{x:.3f}" for x in (scores[i], *ratios[i]))] for i in scores.argsort()]
    print_table(f"{title}, best first", ["Setting", "Score", *regrets], rows)


def main() -> None:
    problems = _problems()
    _print_choice(
        "The floor K²·(1 + slope·ln(T / (onset·K)))²",
        [f"slope {slope}, onset {onset:,}" for slope, onset in _SCHEDULES],
        {name: _schedule_regrets(name, problem) for name, problem in problems.items()},
    )
    policies = [jd.policies.Anaconda(c, rule="net_wins") for c in _NET_WINS_CS]
    _print_choice(
        'C for rule="net_wins"',
        [f"c={c}" for c in _NET_WINS_CS],
        {name: _mean_regrets(problem, policies) for name, problem in problems.items()},
    )


if __name__ == "__main__":
    main()
