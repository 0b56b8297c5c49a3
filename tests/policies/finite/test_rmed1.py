import jax
import numpy as np
import pytest
from scipy.special import rel_entr

import jaxduel as jd
from jaxduel.core import random
from jaxduel.policies.finite.counts import divergence_from_even
from tests.reference import rmed as reference
from tests.reference.agreement import assert_agrees
from tests.reference.matrices import arithmetic

RMED1 = jd.policies.RMED1
KEY = jax.random.key(0)
RANKS = {1: [0, 1], 0.5: [0, 0], 0: [1, 0]}
CYCLE = 0.5 + 0.3 * (np.roll(np.eye(5), 1, axis=1) - np.roll(np.eye(5), -1, axis=1))
_select, _update, _absorb = map(jax.jit, (RMED1.select, RMED1.update, RMED1.absorb))


@pytest.mark.parametrize(
    ("p", "slack"),
    [(arithmetic(5).T, 0.3), (CYCLE, 0.0), (np.full((5, 5), 0.5), 1.0), (np.tri(5), 0.3)],
)
def test_every_duel_is_the_references(p, slack):
    rng, policy = np.random.default_rng(0), RMED1(slack)
    state = policy.init(KEY, jd.Spec(5, 600))
    order = np.argsort(random.spread(state.order, np.arange(5)))[::-1]
    theirs = reference.RMED1(order.tolist(), slack)
    for t in range(600):
        state, arms = _select(policy, None, state, jd.Context(t))
        first, second = arms.tolist()
        assert (first, second) in theirs.allowed_duels()
        is_tie = first == second or rng.random() < 0.1
        score = 0.5 if is_tie else int(rng.random() < p[first, second])
        state = _update(policy, state, jd.Context(t), arms, jd.Feedback(np.int32(RANKS[score])))
        theirs.update(t + 1, first, second, score)
    np.testing.assert_allclose(state.divergences, theirs.divergences(), rtol=1e-5, atol=1e-6)


def test_a_pair_that_was_absorbed_is_left_out_of_the_first_duels():
    state, won = RMED1().init(KEY, jd.Spec(5, 600)), jd.Feedback(np.int32([0, 1]))
    for t, pair in enumerate([(1, 0), (0, 3), (0, 2), (0, 2), (4, 0), (2, 1)]):
        state = _absorb(RMED1(), state, jd.Context(t), np.int32(pair), won)
    first_duels = set()
    for t in range(6, 11):
        state, arms = _select(RMED1(), None, state, jd.Context(t))
        state = _update(RMED1(), state, jd.Context(t), arms, won)
        first_duels.add(tuple(sorted(arms.tolist())))
    assert first_duels == {(1, 3), (1, 4), (2, 3), (2, 4), (3, 4)}


def test_the_divergence_keeps_its_digits_in_long_close_matches():
    duels = np.array([0, 1, 7, 10, 10, 1e3, 1e3, 1e7, 1e9])
    lead = np.array([0, 1, -7, 2, 0, 198, 900, 3000, -1e5])
    rate = (duels + lead) / 2 / np.maximum(duels, 1)
    expected = duels * (rel_entr(rate, 0.5) + rel_entr(1 - rate, 0.5))
    ours = jax.jit(divergence_from_even)(np.float32(duels), np.float32(lead))
    np.testing.assert_allclose(ours, expected, rtol=1e-5)


def final_regrets(p):
    return jd.simulate(jd.envs.Matrix(p), RMED1(), horizon=10_000, n_seeds=64).regret[..., -1]


def test_regret_on_arxiv(real_data):
    assert_agrees(final_regrets(np.loadtxt(real_data / "matrices" / "arxiv6.txt")), 198, 36, 200)


@pytest.mark.optimised
def test_regret_on_the_arithmetic_matrix():
    assert_agrees(final_regrets(arithmetic(16)), 329, 50, 200)
