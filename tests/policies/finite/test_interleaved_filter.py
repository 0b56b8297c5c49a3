import numpy as np
import pytest

import jaxduel as jd
from tests.policies.finite.replayed_runs import (
    BEST,
    EVEN,
    HORIZON,
    ORDERED,
    SURE,
    TWO_ARMS,
    K,
    assert_uniform,
    play,
    regret,
    replay,
)
from tests.reference import interleaved_filter as reference
from tests.reference.agreement import assert_agrees

InterleavedFilter = jd.policies.InterleavedFilter


def replayed(runs, run, radius_scale):
    """The reference after the run, and the open choices of rival and of successor."""
    theirs = reference.InterleavedFilter(K, HORIZON, runs.arms[run, 0, 0], radius_scale)
    active = runs.traces["active"][run]
    successors = []

    def before_round(t):
        def choose(victors):
            successors.append((victors.index(runs.arms[run, t, 0]), len(victors)))
            return runs.arms[run, t, 0]

        theirs.begin_round(choose)
        assert set(active[t].nonzero()[0]) == theirs.rivals | {theirs.incumbent}

    rivals = replay(theirs, runs, run, before_round)
    assert runs.recommended[run] == theirs.incumbent
    return theirs, rivals, successors


@pytest.mark.parametrize(
    ("p", "radius_scale", "tie_chance"),
    [(ORDERED, 2.0, 0.0), (ORDERED, 0.7, 0.3), (EVEN, 0.2, 0.0), (SURE, 2.0, 0.0)],
)
def test_every_duel_is_one_that_the_reference_allows(p, radius_scale, tie_chance):
    runs = play(InterleavedFilter(radius_scale=radius_scale), p, "active", tie_chance=tie_chance)
    results = [replayed(runs, run, radius_scale) for run in range(4)]
    assert_uniform([choice for _, rivals, _ in results for choice in rivals])
    if p is ORDERED:
        assert sum(theirs.n_pruned for theirs, _, _ in results) > 0


def test_the_first_incumbent_and_its_successor_are_uniform():
    runs = play(InterleavedFilter(), SURE, "active")
    incumbents = runs.arms[..., 0]
    assert_uniform([(arm, K) for arm in incumbents[:, 0]])
    choices = []
    for run in incumbents[incumbents[:, 0] != BEST]:
        victors = np.flatnonzero(SURE[:, run[0]] == 1).tolist()
        choices.append((victors.index(run[run != run[0]][0]), len(victors)))
    assert_uniform(choices)


def test_regret_agrees_with_an_independent_implementations():
    # From `policy_if.hpp` in github.com/jkomiyama/duelingbanditlib.
    assert_agrees(regret(play(InterleavedFilter(), ORDERED, "active").arms)[:, -1], 483, 118, 1000)


def test_it_commits_to_the_best_arm():
    runs = play(InterleavedFilter(radius_scale=1.0), ORDERED, "active")
    assert np.all(runs.arms[:, -HORIZON // 4 :] == BEST)


def test_it_never_commits_among_equal_arms():
    assert play(InterleavedFilter(), EVEN, "active").traces["active"].all()


def test_two_arms_with_a_sure_winner():
    runs = play(InterleavedFilter(), TWO_ARMS, horizon=200)
    # The loser is dueled until 2·√(ln(T·K²) / n) < ½.
    assert np.all(np.sum(runs.arms == 0, axis=(1, 2)) == np.ceil(16 * np.log(800)))
    assert np.all(runs.recommended == 1)


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="radius_scale must be above 0"):
        InterleavedFilter(radius_scale=0)
    with pytest.raises(ValueError, match="InterleavedFilter is a pairwise policy"):
        InterleavedFilter().init(None, jd.Spec(K, 10, subset_size=3))
