import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from jaxduel.core import random

KEY = jax.random.key(0)
N = 50_000
uint32s = st.integers(0, 2**32 - 1)


def assert_follows(draws, distribution):
    assert stats.kstest(np.asarray(draws, np.float64), distribution.cdf).pvalue > 1e-3


@given(uint32s, uint32s, uint32s)
def test_the_hash_is_jaxs(high, low, index):
    key, index = jax.random.wrap_key_data(np.uint32([high, low])), np.uint32(index)
    assert random.fold_in(key, index) == jax.random.fold_in(key, index)
    assert np.array_equal(random.bits(key, (3, 5)), jax.random.bits(key, (3, 5), jnp.uint32))


@pytest.mark.parametrize(
    ("sampler", "distribution"),
    [(random.uniform, stats.uniform), (random.normal, stats.norm), (random.gumbel, stats.gumbel_r)],
)
def test_continuous_samplers(sampler, distribution):
    assert_follows(jax.jit(sampler, static_argnums=1)(KEY, (N,)), distribution)


@pytest.mark.parametrize("dim", [1, 10, 19])
@pytest.mark.optimised
def test_the_ball_is_uniform(dim):
    points = np.asarray(jax.jit(random.unit_ball, static_argnums=(1, 2))(KEY, 10 * N, dim))
    assert_follows(np.linalg.norm(points, axis=0) ** dim, stats.uniform)
    direction = np.random.default_rng(0).normal(size=dim)
    along = direction @ points / np.linalg.norm(direction)
    assert_follows((along + 1) / 2, stats.beta((dim + 1) / 2, (dim + 1) / 2))
    np.testing.assert_allclose(points @ points.T / (10 * N) * (dim + 2), np.eye(dim), atol=0.01)


@pytest.mark.parametrize("size", [2, 3, 4])
def test_every_ordered_choice_is_equally_likely(size):
    draws = jax.jit(jax.vmap(lambda key: random.distinct(key, 4, size)))(jax.random.split(KEY, N))
    choices, counts = np.unique(draws, axis=0, return_counts=True)
    assert list(map(tuple, choices)) == list(itertools.permutations(range(4), size))
    assert stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize(
    ("a", "b"), [(2, 5), (1, 1), (1.01, 1.5), (1, 1e7), (4.5, 1), (300, 1e5), (1e7, 1e7)]
)
def test_beta_follows_scipy(a, b):
    draws = np.asarray(jax.jit(random.beta)(KEY, *np.float32([[a] * N, [b] * N])), np.float64)
    assert_follows(draws, stats.beta(a, b))
    assert draws.var() == pytest.approx(stats.beta(a, b).var(), rel=0.04)


def test_beta_ends_on_a_nan_parameter():
    assert np.isnan(jax.jit(random.beta)(KEY, *np.float32([[np.nan] * N, [2] * N]))).all()


@pytest.fixture(scope="module")
def choice_keys():
    return jax.jit(random.choice_keys, static_argnums=1)(KEY, 200_000)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1.0, 3.0, -np.inf, 3.0, 3.0], [0, 1 / 3, 0, 1 / 3, 1 / 3]),
        ([-np.inf] * 5, [1 / 5] * 5),
        ([False] * 5, [1 / 5] * 5),
        (np.arange(100) % 3 == 0, (np.arange(100) % 3 == 0) / 34),
        (np.arange(300) % 2.0, np.arange(300) % 2 / 150),
    ],
)
def test_random_argmax_is_uniform_among_ties(values, expected, choice_keys):
    values = np.array(values)
    choose = random.member if values.dtype == bool else random.argmax
    picks = jax.jit(jax.vmap(choose, (0, None)))(choice_keys, values)
    counts, expected = np.bincount(picks, minlength=len(values)), len(picks) * np.array(expected)
    assert np.all(counts[expected == 0] == 0)
    assert stats.chisquare(counts[expected > 0], expected[expected > 0]).pvalue > 1e-3
