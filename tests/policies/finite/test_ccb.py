from collections import Counter
from functools import partial

import jax
import numpy as np
import pytest
from scipy import stats

import jaxduel as jd
from jaxduel.core import random
from jaxduel.core.matrices import copeland_gaps
from tests.policies.finite.runs import (
    ARITHMETIC,
    CERTAIN_9,
    CYCLE,
    EVEN_9,
    NO_CONDORCET,
    play,
    regret,
)
from tests.reference import ccb as reference
from tests.reference.agreement import assert_agrees

K, HORIZON = 9, 10_000
CCB = jd.policies.CCB
play_with_states = partial(play, horizon=HORIZON, keep_states=True)  # one program for every test


@pytest.fixture(scope="module")
def without_condorcet_winner():
    return play_with_states(CCB(), NO_CONDORCET)


@jax.jit
def select_many(state, t):
    """The next state, and the duels that 4,000 keys choose."""
    keys = random.fold_in(jax.random.key(1), np.arange(4000))
    states, duels = jax.vmap(CCB(0.2).select, (0, None, None))(keys, state, jd.Context(t))
    return jax.tree.map(lambda leaf: leaf[0], states), duels


def replay(runs, alpha):
    """Checks run 0 against the reference, and yields the reference before each duel."""
    theirs, ours = reference.CCB(K, alpha), runs.states.sets.hypotheses
    for t, first, second, score in runs.duels():
        shortlists = [set(np.flatnonzero(row).tolist()) for row in ours.shortlists[t - 1]]
        theirs.revise(t, lambda arm, _, shortlists=shortlists: shortlists[arm])
        assert shortlists == theirs.shortlists
        assert set(np.flatnonzero(ours.best[t - 1])) == theirs.best
        assert ours.max_losses[t - 1] == theirs.max_losses
        chances = theirs.chances()
        assert chances[first, second] > 0
        yield theirs, chances
        theirs.add(first, second, score)


def test_hypotheses_and_duels_are_the_references():
    events = Counter()
    # A small α makes sure pairs wrong, so that hypotheses are disproven.
    cases = [(NO_CONDORCET, 0.51, 0.1), (CERTAIN_9, 0.51, 0), (CYCLE, 0.12, 0), (EVEN_9, 0.045, 0)]
    for p, alpha, tie_rate in cases:
        runs = play_with_states(CCB(alpha), p, n_rounds=1200, tie_rate=tie_rate)
        *_, (theirs, _) = replay(runs, alpha)
        events += theirs.events
    assert set(events) == {"disproven", "thinned", "open pairs"}


def test_each_duel_has_the_references_chance():
    runs = play_with_states(CCB(0.2), NO_CONDORCET, n_rounds=1500)
    chances = [chances for _, chances in replay(runs, 0.2)]
    # One round for each pattern of unequal chances.
    patterns = {tuple(np.unique(each.round(6))): t for t, each in enumerate(chances)}
    rounds = [t for pattern, t in patterns.items() if len(pattern) > 2]
    assert len(rounds) >= 10
    for t in rounds:
        state = jax.tree.map(lambda leaf, t=t: leaf[t], runs.states)
        duels = np.asarray(select_many(state, np.int32(t))[1])
        seen, expected = np.bincount(duels @ [K, 1], minlength=K * K), 4000 * chances[t].ravel()
        assert not seen[expected == 0].any()
        assert stats.chisquare(seen[expected > 0], expected[expected > 0]).pvalue > 1e-5


def test_regret_agrees_with_wus_code(without_condorcet_winner):
    # From 100 runs of Alg_CCB.cpp in github.com/HuasenWu/DuelingBandits.
    arms = play_with_states(CCB(), ARITHMETIC).arms
    assert_agrees(regret(arms, ARITHMETIC[0] - 0.5)[:, -1], 318, 55, 100)
    arms = without_condorcet_winner.arms
    assert_agrees(regret(arms, copeland_gaps(NO_CONDORCET))[:, -1], 384, 41, 100)


def test_it_finds_the_copeland_winner_where_no_condorcet_winner_exists(without_condorcet_winner):
    with pytest.raises(ValueError, match="no Condorcet winner"):
        jd.envs.Matrix(NO_CONDORCET)
    regrets = regret(without_condorcet_winner.arms, copeland_gaps(NO_CONDORCET))
    halfway, final = regrets[:, HORIZON // 2 - 1], regrets[:, -1]
    assert np.all(final - halfway < 0.2 * halfway)
    assert np.all(without_condorcet_winner.recommended == 0)
    assert np.all(play_with_states(CCB(), NO_CONDORCET, n_rounds=HORIZON // 2).recommended == 0)


def test_absorbed_duels_that_rule_out_all_of_b_reset_the_hypotheses():
    policy, wins = CCB(0.2), jd.Feedback(np.array([0, 1]))
    state, absorb = jax.jit(policy.init)(jax.random.key(0), jd.Spec(K, 100)), jax.jit(policy.absorb)
    held = state.sets.hypotheses._replace(best=np.arange(K) == 0)
    state = state._replace(sets=state.sets._replace(hypotheses=held))
    theirs = reference.CCB(K, 0.2)
    theirs.best = {0}
    for t, duel in enumerate(5 * [(winner, 0) for winner in range(1, K)]):
        state = absorb(state, jd.Context(t), np.array(duel), wins)
        theirs.add(*duel, 1)
    for t, best in [(40, range(K)), (41, range(1, K))]:
        state, _ = select_many(state, np.int32(t))
        theirs.revise(t + 1, None)
        assert set(np.flatnonzero(state.sets.hypotheses.best)) == theirs.best == set(best)
