import numpy as np
import pytest

import jaxduel as jd
from tests.policies.finite.runs import (
    BEST,
    CERTAIN_5,
    EVEN_5,
    ORDERED,
    ORDERED_GAPS,
    assert_uniform,
    play,
    regret,
    replay,
)
from tests.reference import interleaved_filter as reference
from tests.reference.agreement import assert_agrees

K, HORIZON = 5, 4000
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
    ("p", "radius_scale", "tie_rate"),
    [(ORDERED, 2.0, 0.0), (ORDERED, 0.7, 0.3), (EVEN_5, 0.2, 0.0), (CERTAIN_5, 2.0, 0.0)],
)
def test_every_duel_is_one_that_the_reference_allows(p, radius_scale, tie_rate):
    runs = play(InterleavedFilter(radius_scale=radius_scale), p, HORIZON, tie_rate=tie_rate)
    results = [replayed(runs, run, radius_scale) for run in range(4)]
    assert_uniform([choice for _, rivals, _ in results for choice in rivals])
    if p is ORDERED:
        assert sum(theirs.n_pruned for theirs, _, _ in results) > 0


def test_the_successor_is_uniform_among_the_arms_that_beat_the_incumbent():
    runs = play(InterleavedFilter(), CERTAIN_5, HORIZON, n_rounds=1000, n_runs=64)
    incumbents = runs.arms[..., 0]
    choices = []
    for run in incumbents[incumbents[:, 0] != BEST]:
        victors = np.flatnonzero(CERTAIN_5[:, run[0]] == 1).tolist()
        choices.append((victors.index(run[run != run[0]][0]), len(victors)))
    assert_uniform(choices)


def test_regret_agrees_with_an_independent_implementations():
    # From `policy_if.hpp` in github.com/jkomiyama/duelingbanditlib.
    runs = play(InterleavedFilter(), ORDERED, HORIZON, n_runs=64)
    assert_agrees(regret(runs.arms, ORDERED_GAPS)[:, -1], 483, 118, 1000)


def test_it_commits_to_the_best_arm():
    runs = play(InterleavedFilter(radius_scale=1.0), ORDERED, HORIZON, n_runs=64)
    assert np.all(runs.arms[:, -HORIZON // 4 :] == BEST)


def test_it_never_commits_among_equal_arms():
    assert play(InterleavedFilter(), EVEN_5, HORIZON, n_runs=64).traces["active"].all()
