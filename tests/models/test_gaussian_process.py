import re
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit

import jaxduel as jd
from jaxduel.models import GaussianProcess, covariance
from tests.reference import gaussian_process as reference
from tests.reference.agreement import assert_agrees

K, D, T = 7, 2, 50
N_DRAWS = 4000
FIXED, FRESH = jd.Spec(K, T + 1, D), jd.Spec(K, T + 1, D, fixed_arms=False)

_rng = np.random.default_rng(0)
# The arms of each round, and last those at which the posterior is compared.
ARMS = _rng.uniform(-1, 1, (T + 1, K, D))
ARMS[-1, 3] = ARMS[-1, 2]
PAIRS = _rng.integers(K, size=(T, 2), dtype=np.int32)
_gaps = 3 * (ARMS[-1, PAIRS[:, 0], 0] - ARMS[-1, PAIRS[:, 1], 0])
FIRST_SCORES = np.where(np.arange(T) % 9 == 8, 0.5, _rng.random(T) < expit(_gaps))
RANKS = np.stack([FIRST_SCORES == 0, FIRST_SCORES == 1], axis=1).astype(np.int32)
STILL = np.broadcast_to(ARMS[-1], ARMS.shape)


class Belief(NamedTuple):
    scores: jax.Array
    squared_widths: jax.Array
    gap_variances: jax.Array
    draws: jax.Array


@jax.jit
def beliefs(model, spec, arms):
    """Before and after the duels."""

    def context(t):
        return jd.Context(t, None if arms is None else arms[t])

    def learn(state, duel):
        t, pair, ranks = duel
        return model.update(state, context(t), pair, jd.Feedback(ranks)), None

    def ask(state, now):
        keys = jax.random.split(jax.random.key(1), N_DRAWS)
        return Belief(
            model.scores(state, now),
            model.squared_widths(state, now),
            jax.vmap(partial(model.gap_variances, state, now))(jnp.arange(K)),
            jax.vmap(lambda key: model.sample(key, state, now))(keys),
        )

    first = model.init(jax.random.key(0), spec)
    last, _ = jax.lax.scan(learn, first, (jnp.arange(T), PAIRS, RANKS))
    return ask(first, context(0)), ask(last, context(T))


def assert_matches(belief, prior, n_duels, tolerance):
    pairs = PAIRS[:n_duels]
    mean, spread = reference.laplace(prior, pairs, FIRST_SCORES[:n_duels])
    widths = reference.gap_variances(reference.regression_covariance(prior, pairs))
    np.testing.assert_allclose(belief.scores, mean, atol=tolerance)
    np.testing.assert_allclose(
        belief.gap_variances, reference.gap_variances(spread), atol=tolerance
    )
    np.testing.assert_allclose(belief.squared_widths, widths, atol=tolerance)
    sd = np.sqrt(spread.diagonal().max())
    np.testing.assert_allclose(belief.draws.mean(axis=0), mean, atol=5 * sd / N_DRAWS**0.5)
    np.testing.assert_allclose(np.cov(belief.draws.T), spread, atol=7 * sd**2 / N_DRAWS**0.5)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lengthscale": 0.1},
        {"lengthscale": 5.0},
        {"variance": 4.0},
        {"kernel": "matern32", "lengthscale": 0.8},
    ],
    ids=str,
)
def test_fixed_arms_give_the_laplace_posterior(options):
    before, after = beliefs(GaussianProcess(exact=True, **options), FIXED, STILL)
    prior = reference.kernel_matrix(STILL[0], **options)
    assert_matches(before, prior, 0, 1e-4)
    assert_matches(after, prior, T, 3e-4)


def test_duplicate_arms_share_one_score():
    _, after = beliefs(GaussianProcess(exact=True), FIXED, STILL)
    np.testing.assert_allclose(after.draws[:, 2], after.draws[:, 3], atol=1e-4)


def test_arms_without_features_are_one_hot_and_online_steps_stay_close():
    _, after = beliefs(GaussianProcess(lengthscale=1.0), jd.Spec(K, T + 1), None)
    assert_matches(after, reference.kernel_matrix(np.eye(K), lengthscale=1.0), T, 0.03)


def test_exact_changes_the_result():
    online, exact = (
        beliefs(GaussianProcess(exact=flag), FIXED, STILL)[1].scores for flag in (False, True)
    )
    assert 1e-5 < np.abs(online - exact).max() < 0.03


def test_fresh_arms_approach_the_laplace_posterior():
    pairs = PAIRS + K * np.arange(T)[:, None]
    prior = reference.kernel_matrix(ARMS.reshape(-1, D))
    mean, spread = reference.laplace(prior, pairs, FIRST_SCORES)
    gap_variances = reference.gap_variances(spread[-K:, -K:])
    errors = []
    for n_inducing in (None, 100):
        _, after = beliefs(GaussianProcess(exact=True, n_inducing=n_inducing), FRESH, ARMS)
        misses = np.append(after.scores - mean[-K:], after.gap_variances - gap_variances)
        errors.append(np.abs(misses).max())
    assert 0.02 > errors[0] > 1e-3 > errors[1]


def test_inducing_points_at_the_arms_are_exact():
    options = {"kernel": "matern52", "lengthscale": 0.7, "variance": 2.0}
    model = GaussianProcess(exact=True, inducing_points=STILL[0].tolist(), **options)
    _, after = beliefs(model, FRESH, STILL)
    assert_matches(after, reference.kernel_matrix(STILL[0], **options), T, 3e-4)


@pytest.mark.parametrize("lengthscale", [1e-25, 1e-4, 1e4])
@pytest.mark.parametrize(("spec", "kernel"), [(FIXED, "matern32"), (FRESH, "rbf")])
def test_extreme_scales_stay_finite(spec, kernel, lengthscale):
    model = GaussianProcess(lengthscale, kernel, exact=True)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(beliefs(model, spec, STILL)))


@pytest.mark.parametrize(
    ("dim", "n_points", "lengthscale", "most_lost"),
    [(1, 16, 0.5, 1e-4), (2, 32, 0.5, 0.003), (3, 64, 0.5, 0.05), (3, 64, 20.0, 1e-4)],
)
def test_inducing_points_keep_the_prior_variance(dim, n_points, lengthscale, most_lost):
    @jax.jit
    def features(points, arms):
        correlations = covariance.cross_correlations("rbf", points, arms)
        return covariance.whitening("rbf", points) @ correlations

    arms = np.random.default_rng(1).uniform(-1, 1, (dim, 500))
    points = covariance.spread_points(n_points, dim)
    lost = 1 - np.square(features(points / lengthscale, arms / lengthscale)).sum(axis=0)
    assert lost.min() > -5e-4  # float32 rounding, magnified by the whitening
    assert lost.mean() < most_lost


def test_the_default_lengthscale_grows_with_the_dimension():
    specs = [jd.Spec(K, T, dim) for dim in (None, 1, 2, 3, 4, 10, 300)]
    found = [GaussianProcess().default_constants(spec)["lengthscale"] for spec in specs]
    assert found == [0.5, 0.5, 0.5, 0.5, 1, 2, 2]


@pytest.mark.parametrize("dim", [10, 46, 136])
def test_the_defaults_see_gaps_between_fresh_arms_in_many_dimensions(dim):
    """The share of the gaps' prior variance that the projection keeps."""
    arms = np.random.default_rng(0).normal(size=(K, dim)) / np.sqrt(dim)
    model, spec = GaussianProcess(), jd.Spec(K, 1, dim, fixed_arms=False)

    @jax.jit
    def widths():
        return model.squared_widths(model.init(jax.random.key(0), spec), jd.Context(0, arms))

    exact = reference.gap_variances(reference.kernel_matrix(arms, lengthscale=2))
    assert 0.6 < widths().sum() / exact.sum() < 1


def test_lengthscale_and_variance_are_traced():
    usual, other = GaussianProcess(0.5), GaussianProcess(2, variance=3)
    assert jax.tree.structure(usual) == jax.tree.structure(other)
    assert jax.tree.leaves(other) == [2.0, 3.0]
    batch = jax.vmap(lambda scale: beliefs(GaussianProcess(scale), FRESH, ARMS)[1].scores)
    assert jax.eval_shape(batch, np.array([0.3, 0.6])).shape == (2, K)


@pytest.mark.optimised
def test_a_round_computes_the_kernel_features_once():
    def play(policy, keys):
        env = jd.envs.Quadratic(n_arms=K, dim=D)
        return jax.vmap(lambda key: jd.rollout(env, policy, key, 20).regret)(keys)

    policy = jd.policies.MaxInP(model=GaussianProcess(n_inducing=5))
    lowered = jax.jit(play).lower(policy, jax.random.split(jax.random.key(0), 3))
    # Only XLA's passes decide this, so LLVM's are turned off.
    program = lowered.compile(compiler_options={"xla_backend_optimization_level": 0})
    assert len(re.findall(rf"\[3,(?:1,)?5,{K}\]\S* exponential\(", program.as_text())) == 1


@pytest.mark.optimised
def test_maxinp_reaches_the_guide_regret():
    policy = jd.policies.MaxInP(model=GaussianProcess())
    results = jd.simulate(jd.envs.SixHumpCamel(), policy, horizon=1500, n_seeds=16)
    ours = results.regret.values[0, 0, :, -1]
    # The guide is a mean of 32 runs, without a spread; ours stands in for it.
    assert_agrees(ours, 614, ours.std(ddof=1), 32)


def test_specs_that_do_not_suit_are_refused():
    key = jax.random.key(0)
    with pytest.raises(ValueError, match="have 3 features, and the arms 2"):
        GaussianProcess(inducing_points=np.zeros((4, 3))).init(key, FRESH)
    with pytest.raises(ValueError, match="at most 1,024 fixed arms"):
        GaussianProcess().init(key, jd.Spec(2000, 10, D))
