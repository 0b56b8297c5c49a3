from collections import Counter

import jax
import numpy as np
import pytest
from scipy import stats

import jaxduel as jd
from jaxduel.core import random
from jaxduel.core.winners import copeland_gaps
from tests.policies.finite import matrix_runs
from tests.policies.finite.matrix_runs import ARITHMETIC, CERTAIN, CYCLE, EVEN, NO_CONDORCET, K
from tests.reference import ccb as reference
from tests.reference.agreement import assert_agrees

CCB = jd.policies.CCB


def _whole(state):
    return state


def play(p, alpha=0.51, tie_rate=0.0):
    return matrix_runs.play(CCB(alpha), p, tie_rate=tie_rate, watch=_whole)


@jax.jit
def select_many(state, t):
    """The next state, and the duels that 4,000 keys choose."""
    keys = random.fold_in(jax.random.key(1), np.arange(4000))
    states, duels = jax.vmap(CCB(0.2).select, (0, None, None))(keys, state, jd.Context(t))
    return jax.tree.map(lambda leaf: leaf[0], states), duels


def replay(runs, alpha, n_rounds):
    """Checks run 0 against the reference, and yields the reference before each duel."""
    theirs, ours = reference.CCB(K, alpha), runs.watched.standing.hypotheses
    for t, first, second, score in runs.duels(n_rounds):
        rivals = [set(np.flatnonzero(row).tolist()) for row in ours.rivals[t - 1]]
        theirs.revise(t, lambda arm, _, rivals=rivals: rivals[arm])
        assert rivals == theirs.rivals
        assert set(np.flatnonzero(ours.best[t - 1])) == theirs.best
        assert ours.max_losses[t - 1] == theirs.max_losses
        chances = theirs.chances()
        assert chances[first, second] > 0
        yield theirs, chances
        theirs.add(first, second, score)


def test_hypotheses_and_duels_are_the_references():
    events = Counter()
    # A small α makes sure pairs wrong, so that hypotheses are disproven.
    cases = [(NO_CONDORCET, 0.51, 0.1), (CERTAIN, 0.51, 0), (CYCLE, 0.12, 0), (EVEN, 0.045, 0)]
    for p, alpha, tie_rate in cases:
        *_, (theirs, _) = replay(play(p, alpha, tie_rate), alpha, 1200)
        events += theirs.events
    assert set(events) == {"disproven", "thinned", "probes"}


def test_each_duel_has_the_references_chance():
    runs = play(NO_CONDORCET, alpha=0.2)
    chances = [chances for _, chances in replay(runs, 0.2, 1500)]
    # One round for each pattern of unequal chances.
    patterns = {tuple(np.unique(each.round(6))): t for t, each in enumerate(chances)}
    rounds = [t for pattern, t in patterns.items() if len(pattern) > 2]
    assert len(rounds) >= 10
    for t in rounds:
        state = jax.tree.map(lambda leaf, t=t: leaf[t], runs.watched)
        duels = np.asarray(select_many(state, np.int32(t))[1])
        seen, expected = np.bincount(duels @ [K, 1], minlength=K * K), 4000 * chances[t].ravel()
        assert not seen[expected == 0].any()
        assert stats.chisquare(seen[expected > 0], expected[expected > 0]).pvalue > 1e-5


def test_regret_agrees_with_wus_code():
    # From 100 runs of Alg_CCB.cpp in github.com/HuasenWu/DuelingBandits.
    assert_agrees(play(ARITHMETIC).regrets(ARITHMETIC[0] - 0.5), 318, 55, 100)
    assert_agrees(play(NO_CONDORCET).regrets(copeland_gaps(NO_CONDORCET)), 384, 41, 100)


def test_it_finds_the_copeland_winner_where_no_condorcet_winner_exists():
    with pytest.raises(ValueError, match="no Condorcet winner"):
        jd.envs.Matrix(NO_CONDORCET)
    env = jd.envs.Matrix(NO_CONDORCET, winner="copeland")
    results = jd.simulate(env, CCB(), horizon=10_000, n_seeds=16, checkpoints=[5000, 10_000])
    halfway, final = results.regret.values[0, 0].T
    assert np.all(final - halfway < 0.2 * halfway)
    assert np.all(results.simple_regret == 0)


def test_absorbed_duels_that_rule_out_all_of_b_reset_the_hypotheses():
    policy, wins = CCB(0.2), jd.Feedback(np.array([0, 1]))
    state, absorb = jax.jit(policy.init)(jax.random.key(0), jd.Spec(K, 100)), jax.jit(policy.absorb)
    held = state.standing.hypotheses._replace(best=np.arange(K) == 0)
    state = state._replace(standing=state.standing._replace(hypotheses=held))
    theirs = reference.CCB(K, 0.2)
    theirs.best = {0}
    for t, duel in enumerate(5 * [(winner, 0) for winner in range(1, K)]):
        state = absorb(state, jd.Context(t), np.array(duel), wins)
        theirs.add(*duel, 1)
    for t, best in [(40, range(K)), (41, range(1, K))]:
        state, _ = select_many(state, np.int32(t))
        theirs.revise(t + 1, None)
        assert set(np.flatnonzero(state.standing.hypotheses.best)) == theirs.best == set(best)
