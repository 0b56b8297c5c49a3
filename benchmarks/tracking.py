"""MaxInP on `AdaptiveLogistic()` against the best fixed discount, in regret and in time."""

import numpy as np

import jaxduel as jd
from benchmarks.harness import Case, measure, print_table

HORIZON, N_SEEDS = 20_000, 16
DISCOUNTS = (1.0, 0.9995, 0.999, 0.998, 0.996, 0.99)
DRIFTS = {
    "1 phase": {"drift": "redraw", "n_phases": 1},
    "3 phases": {"drift": "redraw", "n_phases": 3},
    "20 phases": {"drift": "redraw", "n_phases": 20},
    "Half a turn": {"drift": "rotate"},
}


def _maxinp(model: jd.Model) -> jd.Policy:
    return jd.policies.MaxInP(model=model)


def run() -> None:
    regrets(fixed_arms=False)
    regrets(fixed_arms=True)
    cost()


def regrets(fixed_arms: bool) -> None:
    envs = {
        name: jd.envs.DriftingLinear(theta_norm=3.0, fixed_arms=fixed_arms, **drift)
        for name, drift in DRIFTS.items()
    }
    policies = {str(each): _maxinp(jd.models.Logistic(discount=each)) for each in DISCOUNTS}
    policies["Adaptive"] = _maxinp(jd.models.AdaptiveLogistic())
    results = jd.simulate(envs, policies, horizon=HORIZON, n_seeds=N_SEEDS)
    means = results.regret.values[..., -1].mean(axis=-1)
    ratios = means[:, -1] / np.min(means[:, :-1], axis=1)
    rows = [
        [name, *(f"{mean:,.0f}" for mean in row), f"{ratio:.2f}"]
        for name, row, ratio in zip(envs, means, ratios, strict=True)
    ]
    title = f"Mean regret on {'fixed' if fixed_arms else 'fresh'} arms, by discount"
    print_table(title, ["θ", *policies, "Over the best"], rows)


def cost() -> None:
    rows = []
    for fixed_arms in (False, True):
        env = jd.envs.DriftingLinear(theta_norm=3.0, fixed_arms=fixed_arms)
        models = (
            jd.models.Logistic(),
            jd.models.Logistic(discount=0.998),
            jd.models.AdaptiveLogistic(),
        )
        cases = (Case(env, _maxinp(model), HORIZON, N_SEEDS) for model in models)
        *others, ours = (timing.micros_a_round for timing in measure(*cases, repeats=3))
        rows.append(
            ["Fixed" if fixed_arms else "Fresh", *(f"{ours / each:.1f}×" for each in others)]
        )
    print_table("A round's time", ["Arms", "Over no discount", "Over a discount of 0.998"], rows)
