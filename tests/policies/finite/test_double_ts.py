import jax
import numpy as np
import pytest
from scipy import stats

import jaxduel as jd
from jaxduel.core import random
from jaxduel.policies.finite.posterior import PairCoins, posterior_bias
from tests.reference import double_ts as reference
from tests.reference.agreement import assert_agrees
from tests.reference.matrices import arithmetic

DoubleTS = jd.policies.DoubleTS
KEYS = jax.random.split(jax.random.key(0), 4000)
_update = jax.jit(DoubleTS().update)
_select_many = jax.jit(jax.vmap(DoubleTS.select, (None, 0, None, None), (None, 0)))

# Arms 0, 1 and 2 beat each other in a cycle, by unequal margins; 3 has hardly played.
CYCLE = np.array([[0, 30, 9, 2], [2, 0, 12, 0], [11, 8, 0, 1], [0, 0, 1, 0]])
ORDERED = np.array([[0, 6, 40, 3], [4, 0, 5, 60], [3, 4, 0, 0], [3, 55, 0, 0]])


def state_after(wins):
    state = DoubleTS().init(KEYS[0], jd.Spec(len(wins), 1000))
    for pair in np.repeat(np.argwhere(wins), wins[wins > 0], axis=0):
        state = _update(state, jd.Context(0), np.int32(pair), jd.Feedback(np.int32([0, 1])))
    return state


@pytest.mark.parametrize("plus", [False, True])
@pytest.mark.parametrize("wins", [CYCLE, ORDERED, 0 * CYCLE])
def test_duels_are_as_likely_as_the_references(wins, plus):
    rng, t = np.random.default_rng(0), wins.sum()
    theirs = np.array([reference.select(rng, wins, t + 1, plus=plus) for _ in KEYS])
    ours = _select_many(DoubleTS(plus=plus), KEYS, state_after(wins), jd.Context(np.int32(t)))[1]
    table = np.array([np.bincount(np.dot(duels, [4, 1]), minlength=16) for duels in (ours, theirs)])
    assert stats.chi2_contingency(table[:, table.sum(axis=0) > 0]).pvalue > 1e-3


def test_a_coins_bias_is_the_posteriors():
    small = [(n, lead) for n in range(200) for lead in range(-n, n + 1)]  # odd sums hold a tie
    large = [(10**e, int(z * 10 ** (e / 2))) for e in range(3, 10) for z in np.arange(-5, 5, 0.3)]
    duels, lead = np.int32(small + large).T
    above_half = stats.beta.sf(0.5, (duels + lead) / 2 + 1, (duels - lead) / 2 + 1)
    bias = jax.jit(posterior_bias)
    np.testing.assert_allclose(bias(duels, lead), 2 * above_half - 1, atol=1e-5)
    np.testing.assert_array_equal(bias(duels, -lead), -np.asarray(bias(duels, lead)))


def test_coins_are_independent_and_give_each_pair_one_winner():
    words = random.bits(KEYS[0], (100_000,))
    beats = np.asarray(jax.jit(jax.vmap(PairCoins.fair(5).toss))(words))
    assert np.all(beats + beats.transpose(0, 2, 1).astype(int) == 1 - np.eye(5))
    tournaments = beats[:, *np.triu_indices(5, 1)] @ 2 ** np.arange(10)
    assert stats.chisquare(np.bincount(tournaments, minlength=1024)).pvalue > 1e-3


def simulate(p, **options):
    return jd.simulate(jd.envs.Matrix(p, **options), DoubleTS(), horizon=10_000, n_seeds=64)


def test_regret_on_arxiv(real_data):
    results = simulate(np.loadtxt(real_data / "matrices" / "arxiv6.txt"))
    assert_agrees(results.regret[..., -1], 92, 36, 200)


@pytest.mark.optimised
def test_regret_on_the_arithmetic_matrix():
    assert_agrees(simulate(arithmetic(16)).regret[..., -1], 178, 70, 200)


def test_it_finds_a_copeland_winner_where_no_condorcet_winner_exists():
    p = arithmetic(6)
    p[0, 5], p[5, 0], p[1, 4], p[4, 1] = 0.3, 0.7, 0.3, 0.7  # arm 0 beats four, and no other does
    results = simulate(p, winner="copeland")
    assert np.all(results.simple_regret[..., -1] == 0)
    regret = results.regret.mean("seed").squeeze()
    assert regret.sel(round=10_000) - regret.sel(round=5000) < 0.2 * regret.sel(round=5000)
