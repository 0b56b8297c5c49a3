import jax
import numpy as np
import pytest

import jaxduel as jd
from jaxduel.policies.finite.pair_statistics import PairCounts
from tests.policies.finite.runs import assert_frequencies
from tests.reference import rucb as reference
from tests.reference.agreement import assert_agrees
from tests.reference.matrices import arithmetic

K = 4
HUGE = 1e30  # an `unplayed_bound` that acts as None does, and needs no program of its own
RUCB = jd.policies.RUCB
KEYS = jax.random.split(jax.random.key(0), 4000)
RANKS = {1: [0, 1], 0.5: [0, 0], 0: [1, 0]}
_init = jax.jit(RUCB.init)


def fresh_state():
    return _init(RUCB(), KEYS[0], jd.Spec(K, 100))


@jax.jit
def _select_many(policy, state, t):
    states, arms = jax.vmap(policy.select, (0, None, None))(KEYS, state, jd.Context(t))
    return jax.tree.map(lambda leaf: leaf[0], states), arms


def select(state, t, alpha=0.51, **options):
    """The next state, and the duels that 4,000 keys choose."""
    state, arms = _select_many(RUCB(alpha, **options), state, np.int32(t))
    return state, np.asarray(arms)


_update = jax.jit(RUCB().update)


def learn(state, first, second, first_score, times=1):
    feedback = jd.Feedback(np.array(RANKS[first_score], np.int32))
    for _ in range(times):
        state = _update(state, jd.Context(0), np.array([first, second], np.int32), feedback)
    return state


@pytest.mark.optimised
def test_candidates_best_and_challengers_equal_the_references():
    cycle = 0.5 + 0.45 * (np.roll(np.eye(K), 1, axis=1) - np.roll(np.eye(K), -1, axis=1))
    rng = np.random.default_rng(0)
    met = set()
    for p, alpha in [(arithmetic(K), 0.51), (arithmetic(K).T, 0.1), (cycle, 0.2)]:
        state, theirs = fresh_state(), reference.RUCB(K, alpha)
        for t in range(500):
            bounds = theirs.bounds(t + 1)
            candidates = theirs.candidates(bounds)
            state, duels = select(state, t, alpha)
            best = [] if theirs.best is None else [theirs.best]
            assert np.flatnonzero(state.hypothesised_best).tolist() == best
            expected = {
                champion * K + challenger
                for champion in (candidates if len(candidates) else range(K))
                for challenger in theirs.challengers(bounds, champion)
            }
            assert set(np.flatnonzero(np.bincount(duels @ [K, 1]))) == expected
            met.add((min(len(candidates), 2), len(best)))

            # Mostly its own duels; the others upset the order, so that B is lost at times.
            first, second = duels[t] if rng.random() < 0.7 else rng.integers(K, size=2)
            is_tie = first == second or rng.random() < 0.1
            score = 0.5 if is_tie else int(rng.random() < p[first, second])
            state = learn(state, first, second, score)
            theirs.update(first, second, score)
    assert met == {(0, 0), (1, 1), (2, 0), (2, 1)}


def test_the_hypothesised_best_is_champion_half_of_the_time():
    state = fresh_state()
    for loser in (0, 1, 3):
        state = learn(state, 2, loser, 1, times=10)
    state, duels = select(state, 30)
    assert np.all(duels == 2)
    assert_frequencies(select(state, 10**6)[1][:, 0], [1 / 6, 1 / 6, 1 / 2, 1 / 6])

    state = learn(state, 0, 2, 1, times=200)
    state, duels = select(state, 10**6)
    assert not state.hypothesised_best.any()
    assert_frequencies(duels[:, 0], [1 / 3, 1 / 3, 0, 1 / 3])


def test_unplayed_pairs_can_come_before_any_bound():
    state = learn(learn(fresh_state(), 1, 0, 1), 2, 0, 1)
    _, duels = select(state, 10**8, unplayed_bound=None)
    assert set(duels[duels[:, 0] == 0, 1]) == {3}
    np.testing.assert_array_equal(select(state, 10**8, unplayed_bound=HUGE)[1], duels)


def test_an_arm_that_ties_with_the_champions_own_bound_is_the_challenger():
    state = fresh_state()
    for other in range(1, K):
        state = learn(state, 0, other, 0.5)
    _, duels = select(state, 0)  # ln t = 0, so every bound against arm 0 is ½
    assert set(duels[duels[:, 0] == 0, 1]) == {1, 2, 3}


def test_a_self_duel_teaches_nothing():
    state = learn(fresh_state(), 0, 1, 1)
    jax.tree.map(np.testing.assert_array_equal, learn(state, 1, 1, 0.5), state)


def test_a_tie_counts_half():
    duels, lead = learn(learn(fresh_state(), 0, 1, 1), 1, 0, 0.5).counts
    assert (duels[0, 1] + lead[0, 1]) / 2 / duels[0, 1] == 0.75


def test_counts_do_not_stall():
    others = 1 - np.eye(K, dtype=np.int32)
    counts = PairCounts(2**24 * others, 2**24 * (np.triu(others) - np.tril(others)))
    counts = learn(fresh_state()._replace(counts=counts), 0, 1, 1).counts
    assert int(counts.duels[1, 0]) == int(counts.lead[0, 1]) == 16_777_217


def test_it_recommends_the_arm_that_beats_most_others():
    state = learn(fresh_state(), 0, 1, 1, times=50)
    for loser in (0, 1):
        state = learn(learn(state, 3, loser, 1, times=2), 3, loser, 0)
    assert jax.jit(RUCB().recommend)(state, jd.Context(56)) == 3


def test_alpha_changes_the_duels():
    state = learn(fresh_state(), 0, 1, 1, times=20)
    assert 1 not in select(state, 20, alpha=0.51)[1][:, 0]
    assert 1 in select(state, 20, alpha=2)[1][:, 0]


def test_the_references_regret_on_the_arithmetic_matrix():
    finals = [reference.simulate(arithmetic(16), 10_000, seed)[-1] for seed in range(4)]
    assert_agrees(finals, 955, 51, 200)


@pytest.mark.optimised
def test_regret_on_fixed_linear_arms():
    env = jd.envs.Linear(n_arms=50, dim=10, theta_norm=5.0, fixed_arms=True)

    def final_regrets(**options):
        return jd.simulate(env, RUCB(**options), horizon=1500, n_seeds=128).regret[..., -1]

    assert_agrees(final_regrets(), 3675, 710, 32)
    # With 1,225 pairs and 1,500 rounds, the bound of an unplayed pair decides the regret.
    assert_agrees(final_regrets(unplayed_bound=1), 3675, 710, 32)
    # From 24 runs of tests/reference/rucb.py with an infinite bound.
    assert_agrees(final_regrets(unplayed_bound=HUGE), 4496, 792, 24)
