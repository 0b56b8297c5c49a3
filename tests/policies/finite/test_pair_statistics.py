import jax
import numpy as np
from scipy import stats
from scipy.special import rel_entr

from jaxduel.core import random
from jaxduel.policies.finite.pair_statistics import (
    PairCoins,
    PairCounts,
    divergence_from_even,
    posterior_bias,
)
from tests.policies.finite.runs import assert_frequencies

K = 4


def test_arms_that_are_level_are_recommended_equally_often():
    # Arms 0 and 3 win each of their duels, which differ only in number from one record to another.
    lead = np.zeros((4000, K, K), np.int32)
    lead[:, 0, 1], lead[:, 3, 2] = np.random.default_rng(0).integers(1, 1000, (2, 4000))
    lead -= lead.transpose(0, 2, 1)
    picks = jax.jit(jax.vmap(PairCounts.copeland_winner))(PairCounts(np.abs(lead), lead))
    assert_frequencies(np.asarray(picks), [1 / 2, 0, 0, 1 / 2])


def test_the_divergence_keeps_its_digits_in_long_close_matches():
    duels = np.array([0, 1, 7, 10, 10, 1e3, 1e3, 1e7, 1e9])
    lead = np.array([0, 1, -7, 2, 0, 198, 900, 3000, -1e5])
    rate = (duels + lead) / 2 / np.maximum(duels, 1)
    expected = duels * (rel_entr(rate, 0.5) + rel_entr(1 - rate, 0.5))
    ours = jax.jit(divergence_from_even)(np.float32(duels), np.float32(lead))
    np.testing.assert_allclose(ours, expected, rtol=1e-5)


def test_a_coins_bias_is_the_posteriors():
    small = [(n, lead) for n in range(200) for lead in range(-n, n + 1)]  # odd sums hold a tie
    large = [(10**e, int(z * 10 ** (e / 2))) for e in range(3, 10) for z in np.arange(-5, 5, 0.3)]
    duels, lead = np.int32(small + large).T
    above_half = stats.beta.sf(0.5, (duels + lead) / 2 + 1, (duels - lead) / 2 + 1)
    bias = jax.jit(posterior_bias)
    np.testing.assert_allclose(bias(duels, lead), 2 * above_half - 1, atol=1e-5)
    np.testing.assert_array_equal(bias(duels, -lead), -np.asarray(bias(duels, lead)))


def test_coins_are_independent_and_give_each_pair_one_winner():
    keys = jax.jit(random.bits, static_argnums=1)(jax.random.key(0), (100_000,))
    beats = np.asarray(jax.jit(jax.vmap(PairCoins.fair(5).toss))(keys))
    assert np.all(beats + beats.transpose(0, 2, 1).astype(int) == 1 - np.eye(5))
    tournaments = beats[:, *np.triu_indices(5, 1)] @ 2 ** np.arange(10)
    assert stats.chisquare(np.bincount(tournaments, minlength=1024)).pvalue > 1e-3
