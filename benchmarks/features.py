"""Regret on features in the user's units, and the defaults that follow the dimension.

The scaling and those defaults were chosen on other problems and seeds.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

import jaxduel as jd
from benchmarks.harness import print_table

_HORIZON, _LIVE_HORIZON, _LIVE_SEEDS = 1500, 500, 12
_POLICIES = {"MaxInP": jd.policies.MaxInP(), "CoLSTIM": jd.policies.CoLSTIM()}
_DIM = 5
_FIRST = np.eye(_DIM)[0]
# The factor and the offset of each column.
_UNITS = {
    "Unit length": (1, 0),
    "Times 0.03": (0.03, 0),
    "Times 1,000": (1000, 0),
    "Plus 5": (1, 5),
    "Prices near 500,000 beside room counts": (4 + 4e5 * _FIRST, 5 + 5e5 * _FIRST),
    "A column of Unix times": (1 + 60 * _FIRST, 1.7e9 * _FIRST),
}


def run() -> None:
    _fixed_arms()
    _queries()
    _fresh_arms()
    _gaussian_process()
    _network()


def _fixed_arms() -> None:
    rng = np.random.default_rng(0)
    problems = [(_in_ball(rng, 40), 3 * _direction(rng)) for _ in range(12)]
    envs = [
        jd.envs.Linear(features=arms * factor + offset, theta=theta / factor)
        for factor, offset in _UNITS.values()
        for arms, theta in problems
    ]
    regret = _final(_simulate(envs, _POLICIES, 16).regret)
    regret = regret.reshape(len(_UNITS), len(problems), len(_POLICIES), -1).mean(axis=(1, 3))
    title = f"Linear on 40 fixed arms, d={_DIM}, T={_HORIZON:,}; 12 problems of 16 seeds"
    _print_ratios(title, list(_POLICIES), dict(zip(_UNITS, regret, strict=True)))


def _queries() -> None:
    rng = np.random.default_rng(1)
    features = _in_ball(rng, 2000)
    labels = np.digitize(3 * features @ _direction(rng) + rng.normal(0, 0.5, 2000), [0, 1, 2])
    wild = np.where(np.arange(2000)[:, None] == 0, 1000, 1)
    cases = {
        "Unit length": features,
        "One row times 1,000": features * wild,
        "Times 100, plus 50, and that row": (100 * features + 50) * wild,
    }
    envs = [jd.envs.Queries(each, labels, np.arange(2000) // 20) for each in cases.values()]
    regret = _final(_simulate(envs, _POLICIES, 32).regret).mean(axis=-1)
    title = f"Queries of 20 documents, d={_DIM}, T={_HORIZON:,}; 32 seeds"
    _print_ratios(title, list(_POLICIES), dict(zip(cases, regret, strict=True)))


def _fresh_arms() -> None:
    rounds = np.arange(_LIVE_HORIZON)[:, None, None]

    def regret(n_arms: int, factor: Any, offset: Any, still_until: int = 0) -> float:
        def one(seed: int) -> float:
            rng = np.random.default_rng(seed)
            arms = _in_ball(rng, _LIVE_HORIZON, n_arms)
            arms[:still_until, :, 0] = 0
            scores = arms @ (3 * _direction(rng))
            return _live(_POLICIES["MaxInP"], arms * factor + offset, scores, seed)

        return float(np.mean([one(seed) for seed in range(_LIVE_SEEDS)]))

    prices = _UNITS["Prices near 500,000 beside room counts"]
    moving = 1 + 60 * _FIRST, (1.7e9 + 3600 * rounds) * _FIRST
    tables = [
        _UNITS | {"Unix times that move on by an hour a round": moving},
        {
            "Unit length, a column constant until round 200": (1, 0, 200),
            "As prices": (*prices, 200),
        },
    ]
    title = f"A Learner with MaxInP on fresh arms, T={_LIVE_HORIZON}; {_LIVE_SEEDS} seeds"
    for cases in tables:
        rows = {name: [regret(n_arms, *case) for n_arms in (2, 10)] for name, case in cases.items()}
        _print_ratios(title, ["K=2", "K=10"], rows)


def _gaussian_process() -> None:
    def on(**options: Any) -> jd.Policy:
        return jd.policies.MaxInP(model=jd.models.GaussianProcess(**options))

    def regret(show: Callable[[np.ndarray], np.ndarray]) -> list[float]:
        def one(seed: int) -> float:
            arms = np.random.default_rng(seed).uniform(-1, 1, (_LIVE_HORIZON, 10, 2))
            return _live(on(), show(arms), -3 * np.sum((arms - [0.3, -0.4]) ** 2, axis=-1), seed)

        return [float(np.mean([one(seed) for seed in range(_LIVE_SEEDS)]))]

    squares = {
        "[−1, 1]²": lambda x: x,
        "[4, 6]²": lambda x: x + 5,
        "[0, 1000]²": lambda x: 500 * (x + 1),
    }
    title = f"A Learner on a GaussianProcess, 10 fresh arms, T={_LIVE_HORIZON}; {_LIVE_SEEDS} seeds"
    _print_ratios(title, ["MaxInP"], {name: regret(show) for name, show in squares.items()})

    envs = {"Linear": jd.envs.Linear(theta_norm=5), "Quadratic": jd.envs.Quadratic(dim=10)}
    policies = {f"Lengthscale {each}": on(lengthscale=each) for each in (2, 0.5)} | {
        "Default": on()
    }
    rows = _final(_simulate(envs, policies, 8).regret).mean(axis=-1).T
    title = f"MaxInP on a GaussianProcess, 50 fresh arms, d=10, T={_HORIZON:,}; 8 seeds"
    _print_ratios(title, list(envs), dict(zip(policies, rows, strict=True)))


def _network() -> None:
    envs = [jd.envs.PlackettLuce(row) for row in np.random.default_rng(2).normal(size=(8, 40))]
    models = {"Logistic": jd.models.Logistic(), "Neural": jd.models.Neural()}
    policies = {name: jd.policies.MaxInP(model=model) for name, model in models.items()}
    results = _simulate(envs, policies, 32)
    regret = _final(results.regret).mean(axis=(0, 2))
    found = (_final(results.simple_regret) == 0).mean(axis=(0, 2))
    print_table(
        f"MaxInP on 40 arms without features, T={_HORIZON:,}; 8 problems of 32 seeds",
        ["Model", "Regret", "Finds the winner"],
        [[name, f"{regret[i]:.0f}", f"{found[i]:.0%}"] for i, name in enumerate(models)],
    )


def _live(policy: jd.Policy, features: np.ndarray, scores: np.ndarray, seed: int) -> float:
    """The regret of a `Learner` that is shown `[T, K, d]` features."""
    horizon, n_arms, dim = features.shape
    learner = jd.Learner(policy, n_arms, horizon=horizon, dim=dim, seed=seed)
    utilities = scores + np.random.default_rng([seed, 1]).gumbel(size=scores.shape)
    regret = 0.0
    for t in range(horizon):
        query = learner.ask(features[t])
        learner.tell(max(query, key=utilities[t].__getitem__))
        regret += scores[t].max() - scores[t, list(query)].mean()
    return regret


def _simulate(envs: Any, policies: Any, n_seeds: int) -> jd.Results:
    options = {"n_seeds": n_seeds, "tile_size": n_seeds, "progress": False}
    return jd.simulate(envs, policies, horizon=_HORIZON, **options)


def _final(curves: Any) -> np.ndarray:
    """`[envs, policies, seeds]`."""
    return np.asarray(curves)[..., -1]


def _print_ratios(title: str, columns: list[str], regrets: dict[str, Any]) -> None:
    """Each mean regret, and its ratio to that of the first row."""
    first = next(iter(regrets.values()))
    rows = [
        [name, *(f"{x:.0f} ({x / base:.2f}×)" for x, base in zip(row, first, strict=True))]
        for name, row in regrets.items()
    ]
    print_table(title, ["", *columns], rows)


def _direction(rng: np.random.Generator, *shape: int) -> np.ndarray:
    draws = rng.normal(size=(*shape, _DIM))
    return draws / np.linalg.norm(draws, axis=-1, keepdims=True)


def _in_ball(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return _direction(rng, *shape) * rng.random((*shape, 1)) ** (1 / _DIM)
