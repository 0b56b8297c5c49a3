"""Final regret at d=10, K=50, T=1500 against 32 runs of independent implementations."""

import jax
import numpy as np
import pytest

import jaxduel as jd
from tests.policies.contextual.runs import regrets
from tests.reference.agreement import assert_agrees

POLICIES = {
    "Uniform": jd.policies.Uniform(),
    "MaxInP": jd.policies.MaxInP(eta=2.5),
    "StaD": jd.policies.StaD(eta=1.0),
    "SelfSparring-logistic": jd.policies.SelfSparring(model=jd.models.Logistic()),
    "DuelingTS": jd.policies.DuelingTS(),
    "SelfSparring": jd.policies.SelfSparring(),
}
# By (fixed_arms, theta_norm), in the order above.
REFERENCE = {
    (False, 1): [(914, 9), (244, 57), (337, 79), (282, 59), (520, 47)],
    (False, 5): [(4569, 46), (327, 36), (480, 49), (351, 39), (781, 44)],
    (True, 5): [(4608, 757), (162, 76), (259, 161), (248, 66), (1132, 289), (458, 406)],
}


def simulated(env, policy, horizon, n_seeds):
    return jd.simulate(env, policy, horizon=horizon, n_seeds=n_seeds).regret.values[0, 0]


@pytest.mark.parametrize(
    ("name", "play"),
    [
        # One policy goes through the engine, compiled as a user's programs are.
        pytest.param("MaxInP", simulated, marks=pytest.mark.optimised),
        *((name, regrets) for name in POLICIES if name != "MaxInP"),
    ],
)
def test_agrees_with_the_reference_regrets(name, play):
    for (fixed_arms, norm), row in REFERENCE.items():
        if expected := dict(zip(POLICIES, row, strict=False)).get(name):
            env = jd.envs.Linear(theta_norm=norm, fixed_arms=fixed_arms)
            ours = play(env, POLICIES[name], horizon=1500, n_seeds=64)[:, -1]
            assert_agrees(ours, *expected, n_reference_runs=32)


def test_larger_subsets_neither_help_nor_hurt_stad_plus_plus():
    env = jd.envs.Linear(theta_norm=5, subset_size=4)
    ours = regrets(env, jd.policies.StaDPlusPlus(eta=1.0), horizon=1500, n_seeds=16)[:, -1]
    assert ours.mean() == pytest.approx(446, rel=0.15)


def test_discounted_maxinp_beats_plain_maxinp_after_theta_flips():
    env = jd.envs.DriftingLinear(n_arms=10, dim=3, theta_norm=3.0, drift="flip")
    policies = [jd.policies.MaxInP(model=jd.models.Logistic(discount=g)) for g in (1.0, 0.99)]
    curves = np.array([regrets(env, policy, horizon=2000, n_seeds=32) for policy in policies])
    plain, discounted = curves[..., -1] - curves[..., 999]
    assert discounted.mean() < plain.mean() / 2
    assert (discounted < plain).all()


@pytest.mark.parametrize("name", ["StaD", "SelfSparring", "DuelingTS"])
def test_every_rule_learns_on_the_gaussian_process_under_x64(name):
    env = jd.envs.SixHumpCamel(n_arms=8, fixed_arms=True)
    policies = [getattr(jd.policies, name)(model=jd.models.GaussianProcess()), POLICIES["Uniform"]]
    with jax.enable_x64(True):
        ours, uniform = jd.simulate(env, policies, horizon=250, n_seeds=16).summary()["mean"]
    assert ours < 0.7 * uniform
