import jax
import numpy as np
import pytest
from scipy.special import softmax

from jaxduel.envs import LowerBound
from tests.envs.playing import key_data, rankings, regrets, uniform_regrets


def test_arms_are_the_basis_and_each_run_draws_the_best():
    env = LowerBound(4, epsilon=0.1)

    def first_round(key):
        state, context = env.observe(key, env.init(key, env.spec(1)), 0)
        return context.features, env.diagnostics(state)["scores"]

    keys = jax.random.wrap_key_data(key_data(4000))
    features, scores = jax.device_get(jax.jit(jax.vmap(first_round))(keys))
    assert np.all(features == np.eye(4))
    np.testing.assert_allclose(np.sort(scores) - [0.5, 0.5, 0.5, 0.6], 0, atol=1e-6)
    np.testing.assert_allclose(np.bincount(scores.argmax(axis=1)), 1000, atol=110)


@pytest.mark.parametrize(
    ("dim", "horizon", "epsilon"), [(10, 100, 1 / 120), (10, 10**8, 1 / 120_000), (100, 1, 0.2)]
)
def test_epsilon_is_the_theorems_for_the_horizon(dim, horizon, epsilon):
    env = LowerBound(dim, best_arm=3)
    found = regrets(env, [[0, 1], [3, 1], [3, 3]], horizon=horizon)
    np.testing.assert_allclose(found, [epsilon, epsilon / 2, 0], rtol=1e-6)


def test_the_winner_of_a_subset_is_plackett_luce():
    env = LowerBound(5, epsilon=1.0, best_arm=4, subset_size=3)
    wins = np.mean(rankings(env, [0, 4, 2], 10_000) == 0, axis=0)
    np.testing.assert_allclose(wins, softmax([0.5, 1.5, 0.5]), atol=0.02)


def test_uniform_play_misses_the_best_arm_in_all_but_one_slot_of_d():
    finals = uniform_regrets(LowerBound(10), horizon=900, n_runs=16)
    assert finals.mean() == pytest.approx(900 * 0.9 / 360, rel=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dim": 1}, "dim must be at least 2"),
        ({"epsilon": -0.1}, "epsilon must be at least 0"),
        ({"dim": 4, "best_arm": 4}, "best_arm=4 is past the limit of 3"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        LowerBound(**options)
