"""How the contextual policies' regret grows under their defaults. It takes about 45 core-minutes.

The problems and the seed had no part in choosing the defaults; see `tune_contextual`.
"""

import dataclasses
from collections.abc import Iterable

import jax
import numpy as np

import jaxduel as jd
from benchmarks.harness import print_table
from benchmarks.locking import CONSTANT_ETA, play

P = jd.policies
POLICIES = {
    **{name: getattr(P, name)() for name in CONSTANT_ETA},
    "SelfSparring, logistic": P.SelfSparring(model=jd.models.Logistic()),
    "SelfSparring": P.SelfSparring(),
    "DuelingTS": P.DuelingTS(),
}
# K, d, the norm of θ, and whether the arms are fixed.
PROBLEMS = [
    (50, 10, 1, True),
    (16, 4, 5, True),
    (6, 8, 2, True),
    (20, 5, 1, False),
    (20, 5, 10, False),
]
LONG_PROBLEMS = [(5, 10, 1, True), (12, 4, 1, True)]


def run() -> None:
    rates(POLICIES)
    precision(POLICIES)


def rates(names: Iterable[str]) -> None:
    for name in names:
        # Beta posteriors know arms only by index.
        problems = [each for each in PROBLEMS if each[3] or name != "SelfSparring"]
        header = ["K, d, norm, fixed", "10⁴", "10⁵", "Exponent", "Locked", "Over 0.2's at 1,500"]
        print_table(name, header, [_rate(name, problem) for problem in problems])


def _rate(name: str, problem: tuple) -> list[str]:
    env, policy, fixed_arms = {"problem": _env(name, problem)}, POLICIES[name], problem[3]
    (before, _), (after, locked) = (
        play(env, {name: policy}, horizon, n_seeds, seed=0)
        for horizon, n_seeds in [
            (10**4, 64 if fixed_arms else 16),
            (10**5, 64 if fixed_arms else 16),
        ]
    )
    ratio = ""
    if name in CONSTANT_ETA:
        eta = policy.default_constants(env["problem"].spec(1500))["eta"]
        both = {"now": type(policy)(eta), "then": type(policy)(CONSTANT_ETA[name])}
        now, then = play(env, both, 1500, 256 if fixed_arms else 32, seed=0)[0][0].mean(axis=-1)
        ratio = f"{now / then:.2f}"
    return [
        ", ".join(map(str, problem)),
        f"{before.mean():,.0f}",
        f"{after.mean():,.0f}",
        f"{np.log10(after.mean() / before.mean()):.2f}",
        f"{locked.sum()} of {locked.size}" if fixed_arms else "",
        ratio,
    ]


def precision(names: Iterable[str]) -> None:
    """A run that fails has NaN regret."""
    rows = []
    for name in names:
        for problem in LONG_PROBLEMS:
            single, double = (_long_regrets(name, problem, x64) for x64 in (False, True))
            errors = [runs.std(ddof=1) / np.sqrt(len(runs)) for runs in (single, double)]
            means = [
                f"{r.mean():,.0f} ± {e:,.0f}" for r, e in zip((single, double), errors, strict=True)
            ]
            distance = abs(single.mean() - double.mean()) / np.hypot(*errors)
            sizes = f"{problem[0]}, {problem[1]}"
            rows.append(
                [
                    name,
                    sizes,
                    f"{np.isnan(single).sum()} of {len(single)}",
                    *means,
                    f"{distance:.1f}",
                ]
            )
    header = ["Policy", "K, d", "Failed", "float32", "x64", "Standard errors apart"]
    print_table("Mean regret ± its standard error at T=10⁶, on fixed arms", header, rows)


def _long_regrets(name: str, problem: tuple, x64: bool) -> np.ndarray:
    n_seeds = 4 if name in ("StaD", "StaDPlusPlus", "VACDB") else 8  # They keep ten models each.
    with jax.enable_x64(x64):
        env, policy = _env(name, problem), POLICIES[name]
        results = jd.simulate(env, policy, horizon=10**6, n_seeds=n_seeds, tile_size=n_seeds)
    return results.regret.values[0, 0, :, -1]


def _env(name: str, problem: tuple) -> jd.Environment:
    env = jd.envs.Linear(*problem[:2], float(problem[2]), problem[3])
    return dataclasses.replace(env, subset_size=3) if name == "StaDPlusPlus" else env
