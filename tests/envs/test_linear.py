import numpy as np
import pytest

import jaxduel as jd
from jaxduel.envs import DriftingLinear, Linear
from tests.envs.playing import play, random_arms


@pytest.mark.parametrize("fixed_arms", [False, True])
def test_scores_are_linear_in_what_the_policy_sees(fixed_arms):
    env = Linear(n_arms=7, dim=3, theta_norm=4, fixed_arms=fixed_arms)
    run = play(env, random_arms(7, 40))
    features, theta = np.asarray(run.traces["features"]), np.asarray(run.env_state.theta)
    assert np.linalg.norm(theta) == pytest.approx(4)
    assert np.array_equal(features[0], features[-1]) == fixed_arms
    np.testing.assert_allclose(run.traces["scores"], features @ theta, atol=1e-5)


def test_the_users_arrays_set_the_sizes_and_are_copied():
    features = np.ones((4, 3))
    env = Linear(features=features)
    features[0, 0] = 7
    assert env.spec(9) == jd.Spec(4, 9, 3, fixed_arms=True)
    assert env.features[0, 0] == 1
    assert Linear(theta=[1, 2]).spec(9) == jd.Spec(50, 9, 2, fixed_arms=False)


@pytest.mark.parametrize("kind", [Linear, DriftingLinear])
def test_the_units_of_your_features_change_neither_regret_nor_what_the_policy_sees(kind):
    unit, theta = np.random.default_rng(0).uniform(-1, 1, (7, 3)), np.array([1.0, -2.0, 0.5])
    factors, arms = np.array([1e5, 1e-3, 60]), random_arms(7, 40)
    features = unit * factors + [5e5, 0, 1.7e9]
    plain = play(kind(features=unit, theta=theta), arms)
    np.testing.assert_array_equal(plain.traces["features"][0], unit.astype(np.float32))
    scaled = play(kind(features=1000 * unit, theta=theta / 1000), arms).traces["features"][0]
    for rescale, seen in [(True, scaled), (False, features)]:
        run = play(kind(features=features, theta=theta / factors, rescale=rescale), arms)
        np.testing.assert_allclose(run.regret, plain.regret, rtol=1e-5)
        np.testing.assert_allclose(run.traces["features"][0], seen, rtol=1e-5)
        np.testing.assert_allclose(run.traces["scores"][0], features @ (theta / factors), rtol=1e-6)
    assert np.linalg.norm(scaled) == pytest.approx(np.sqrt(7))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_arms": 1}, "n_arms must be at least 2"),
        ({"n_arms": 10**6}, "past the limit of 4,096"),
        ({"dim": 2.5}, "dim must be a whole number"),
        ({"features": [[0, 1], [np.inf, 0]]}, r"features\[1, 0\] is inf; column 0"),
        ({"rescale": "no"}, "rescale must be true or false"),
        ({"features": [[1, 2], [3]]}, r"features must be an array of numbers, \[K, d\]"),
        ({"features": [1, 2]}, r"features must have shape \[K, d\]"),
        ({"features": np.ones((4, 3)), "theta": [1, 2]}, "theta implies dim=2, but dim=3"),
        ({"theta": [1, 2], "theta_norm": 3}, "not both"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        Linear(**options)
