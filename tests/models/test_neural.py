import dataclasses
import subprocess
import sys
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
import pytest
from scipy.optimize import approx_fprime

import jaxduel as jd
from jaxduel.config import catalogue
from jaxduel.config.specs import parse_spec
from jaxduel.models import Neural
from tests.policies.contextual.runs import regrets
from tests.reference.neural import NeuralModel

K, D, T = 7, 2, 170  # T passes the end of a history's first block
N_DRAWS = 2000
OPTIONS = {"lengthscale": 0.7, "ridge": 0.5, "anchor": 0.4, "learning_rate": 0.05, "steps": 6}


class Script(NamedTuple):
    features: np.ndarray | None
    arms: np.ndarray
    ranks: np.ndarray
    weights: np.ndarray


def script(spec, weights):
    """Queries with ties and repeated arms, ranked by a score that is not linear."""
    rng = np.random.default_rng(0)
    features = rng.uniform(-1, 1, (T, K, D))
    features = np.broadcast_to(features[0], features.shape) if spec.fixed_arms else features
    utilities = np.round(4 * features[..., 0] ** 2 + rng.gumbel(size=(T, K)))
    arms = rng.integers(K, size=(T, spec.subset_size), dtype=np.int32)
    ahead = [
        [len({b for b in query if utility[b] > utility[a]}) for a in query]
        for query, utility in zip(arms, utilities, strict=True)
    ]
    ranks = np.minimum(ahead, spec.n_ranked).astype(np.int32)
    return Script(features if spec.dim else None, arms, ranks, rng.choice(weights, T))


@partial(jax.jit, static_argnames="start")
def replay(model, spec, start, queries):
    """The first hidden weights, scores and widths before each round, and more before the last."""

    def play(carry, inputs):
        (_, state), (t, query) = carry, inputs
        now = jd.Context(t, query.features)
        learnt = model.update(state, now, query.arms, jd.Feedback(query.ranks), query.weights)
        return (state, learnt), (model.scores(state, now), model.squared_widths(state, now))

    first = getattr(model, start)(jax.random.key(0), spec)
    (last, _), rounds = jax.lax.scan(play, (first, first), (np.arange(T), queries))
    now = jd.Context(T - 1, None if spec.dim is None else queries.features[-1])
    keys = jax.random.split(jax.random.key(1), N_DRAWS)
    return first.initial, rounds, (
        model.gap_variances(last, now, 2),
        model.squared_widths_from(last, now, 2),
        model.squared_arm_widths(last, now),
        jax.vmap(lambda key: model.sample(key, last, now))(keys),
    )  # fmt: skip


def of_gaps(covariance):
    return covariance.diagonal()[:, None] + covariance.diagonal() - 2 * covariance


def assert_follows_the_reference(model, spec, start, weights, tolerance=1e-3):
    queries = script(spec, weights)
    layers, (scores, widths), (variances, row, own, draws) = jax.device_get(
        replay(model, spec, start, queries)
    )
    close = partial(np.testing.assert_allclose, rtol=tolerance, atol=tolerance / 10)
    expected = NeuralModel(model, layers, spec.fixed_arms)
    for t in range(T):
        features = np.eye(K) if spec.dim is None else queries.features[t]
        spread = expected.covariance(features, expected.design)
        posterior = expected.covariance(features, expected.hessian)
        close(scores[t], expected.scores(features), atol=tolerance, err_msg=f"round {t}")
        close(widths[t], of_gaps(spread), err_msg=f"round {t}")
        expected.update(
            features, queries.arms[t], queries.ranks[t], spec.n_ranked, queries.weights[t]
        )
    centring = np.eye(K) - 1 / K
    close(variances, of_gaps(posterior)[2])
    close(row, of_gaps(spread)[2])
    close(own, np.diagonal(centring @ spread @ centring))
    sd = np.sqrt(posterior.diagonal().max())
    np.testing.assert_allclose(draws.mean(axis=0), scores[-1], atol=5 * sd / N_DRAWS**0.5)
    np.testing.assert_allclose(of_gaps(np.cov(draws.T)), of_gaps(posterior), rtol=0.15, atol=1e-6)


@pytest.mark.parametrize("options", [{}, OPTIONS, {"steps": 0}])
def test_on_fixed_arms_it_follows_the_reference(options):
    model, spec = Neural(4, kept_rounds=20, **options), jd.Spec(K, T, D)  # which fixed arms ignore
    model = dataclasses.replace(model, **model.default_constants(spec))
    assert_follows_the_reference(model, spec, "init", [0.0, 1.0, 1.0])


def test_without_features_it_follows_the_reference_with_any_weights():
    model = Neural(3, **OPTIONS)
    assert_follows_the_reference(model, jd.Spec(K, T), "init_weighted", [0.0, 0.3, 2.5])


def test_a_deep_network_follows_the_reference_on_fresh_subsets_past_its_kept_rounds_under_x64():
    spec = jd.Spec(K, T, D, subset_size=4, n_ranked=2, fixed_arms=False)
    model = Neural(3, depth=2, kept_rounds=150, **OPTIONS)
    with jax.enable_x64(True):
        assert_follows_the_reference(model, spec, "init_weighted", [0.0, 0.3, 2.5], 1e-6)


def test_the_references_gradient_is_that_of_the_stated_loss():
    rng = np.random.default_rng(0)
    shapes = [(D + 1, 3), (4, 3), (3,)]
    model = NeuralModel(Neural(3, **OPTIONS), [rng.normal(size=s) for s in shapes[:2]], True)
    for _ in range(5):
        model.update(rng.normal(size=(2, D)), [0, 1], [0, rng.integers(2)], 1, rng.random())

    def unpacked(flat):
        return list(map(np.reshape, np.split(flat, [9, 21]), shapes))

    point = rng.normal(size=24)
    gradient = np.concatenate([part.ravel() for part in model.gradient(unpacked(point))])
    slopes = approx_fprime(point, lambda flat: model.loss(unpacked(flat)))
    np.testing.assert_allclose(gradient, slopes, atol=1e-5)


def test_maxinp_does_better_on_it_than_on_linear_scores_when_scores_are_quadratic():
    env = jd.envs.Quadratic(n_arms=10)
    policies = jd.policies.MaxInP(model=Neural()), jd.policies.MaxInP()
    neural, linear = (regrets(env, policy, horizon=2000, n_seeds=16)[:, -1] for policy in policies)
    gains = np.log(linear / neural)  # some instances are nearly linear, and some far from it
    assert gains.mean() > 3 * gains.std(ddof=1) / np.sqrt(gains.size)


@pytest.mark.parametrize(("n_arms", "dim"), [(40, None), (41, 40)])
def test_a_duel_that_was_never_seen_stays_wide_among_many_inputs(n_arms, dim):
    """With too few units, the other arms' duels would seem to settle it."""
    spec, features = jd.Spec(n_arms, 400, dim), dim and np.eye(n_arms, dim)

    def duel(state, t):
        arms, context = t % 37 + np.arange(2), jd.Context(t, features)
        return Neural().update(state, context, arms, jd.Feedback(np.zeros(2, int))), None

    @jax.jit
    def share_left():
        first = Neural().init(jax.random.key(0), spec)
        last, _ = jax.lax.scan(duel, first, np.arange(400))
        before, after = (
            Neural().squared_widths(state, jd.Context(t, features))[0, 39]
            for state, t in ((first, 0), (last, 400))
        )
        return after / before

    assert share_left() > 0.1


def test_it_trains_unless_its_first_features_can_give_any_scores():
    def constants(*problem, fixed_arms=True, **options):
        found = Neural(**options).default_constants(jd.Spec(*problem, fixed_arms=fixed_arms))
        return tuple(found.values())

    assert constants(40, 9) == constants(30, 9, 40) == (80, 1, 0)
    assert constants(41, 9, 40) == constants(30, 9, 40, fixed_arms=False) == (80, 0.3, 10)
    assert constants(40, 9, 3) == (16, *constants(40, 9, hidden=16)) == (16, 0.3, 10)


def test_the_command_line_reaches_it():
    name, options = parse_spec("maxinp:model=neural,model.hidden=8,model.steps=1e2")
    model = catalogue.build(jd.Policy, name, options).model
    assert dataclasses.asdict(model) == dataclasses.asdict(Neural(8, steps=100))


def test_optax_waits_until_a_network_is_trained():
    code = "import sys, jaxduel as jd; jd.models.Neural(); assert 'optax' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
