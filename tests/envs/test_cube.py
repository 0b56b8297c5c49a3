import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

import jaxduel as jd
from jaxduel.envs import ScoreFunction
from jaxduel.envs.scores import FeatureState
from tests.envs.playing import key_data, observed


def wave(x):
    return jnp.sin(3 * x[0]) * x[2]


def test_fresh_arms_are_uniform_in_the_cube_and_scored_as_given():
    features, scores = observed(ScoreFunction(wave, 7, 3), n_rounds=300)
    np.testing.assert_allclose(scores, np.sin(3 * features[..., 0]) * features[..., 2], atol=1e-6)
    columns = features.reshape(-1, 3).T
    assert min(stats.kstest(column, stats.uniform(-1, 2).cdf).pvalue for column in columns) > 1e-3
    np.testing.assert_allclose(np.corrcoef(columns), np.eye(3), atol=0.08)


def test_fixed_arms_differ_between_runs_only():
    features, scores = observed(ScoreFunction(wave, 7, 3, fixed_arms=True), n_runs=2)
    np.testing.assert_allclose(scores, np.sin(3 * features[..., 0]) * features[..., 2], atol=1e-6)
    np.testing.assert_array_equal(features[:, 0], features[:, 1])
    assert not np.array_equal(features[0], features[1])


@pytest.mark.parametrize(
    ("link", "chance"), [("logistic", special.expit), ("probit", special.ndtr)]
)
def test_the_link_sets_the_chance_of_winning(link, chance):
    env = ScoreFunction(wave, 2, 3, link=link)
    state, keys = FeatureState(None, None, np.array([1.0, 0.0])), key_data(10_000)
    duels = jax.jit(jax.vmap(env.respond, (0, None, None)))
    ranks = np.asarray(duels(jax.random.wrap_key_data(keys), state, np.arange(2)).ranks)
    assert np.mean(ranks[:, 0] == 0) == pytest.approx(chance(1), abs=0.02)


@dataclasses.dataclass
class Unhashable:
    def __call__(self, x):
        return x[0]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: jnp.sqrt(x[0]), r"returns nan at x=\[-0\."),
        (lambda x: 1 / (x[0] > 0), "returns inf"),
        (lambda x: x, r"one real number, got float\d\d\[2\]"),
        (lambda x: x[:1], r"one real number, got float\d\d\[1\]"),
        (lambda x: x[0] * 1j, "one real number, got complex"),
        (lambda x: None, "one real number, got NoneType"),
        (lambda x: np.sin(x[0]), "cannot trace"),
        (lambda x: x[0] if x[1] > 0 else 0.0, "cannot trace"),
        (lambda x, y: x + y, "cannot trace.*missing 1 required"),
        (lambda x: 1e8 + x[0] / 10, r"near 1e\+08, where float32 rounds away their gaps"),
        (wave, "is dim=2 too small"),
        ("sin", "must be callable"),
        (Unhashable(), "must be hashable"),
    ],
)
def test_a_bad_function_is_refused_in_one_line(function, message):
    with pytest.raises(ValueError, match=message) as refusal:
        ScoreFunction(function)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("function", [lambda x: x[0] > 0, lambda x: x.at[0].set(1).sum()])
def test_booleans_and_jax_only_code_are_accepted(function):
    features, scores = observed(ScoreFunction(function, 5))
    np.testing.assert_allclose(scores[0, 0], jax.jit(jax.vmap(function))(features[0, 0]), atol=1e-6)


def test_a_nan_that_the_probes_miss_fails_the_run():
    env = ScoreFunction(lambda x: jnp.where(jnp.abs(x[0] - 0.3) < 2e-4, jnp.nan, x[1]))
    with pytest.warns(RuntimeWarning, match="non-finite"):
        results = jd.simulate(env, jd.policies.Uniform(), horizon=70, n_seeds=16, record="scores")
    met_nan = np.isnan(results.traces["scores"].values[0, 0]).any(axis=(1, 2))
    assert 0 < met_nan.sum() < 16
    np.testing.assert_array_equal(np.isnan(results.regret.values[0, 0, :, -1]), met_nan)
