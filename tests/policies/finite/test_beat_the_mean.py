import numpy as np
import pytest

import jaxduel as jd
from tests.policies.finite.runs import (
    BEST,
    CERTAIN_5,
    EVEN_5,
    ORDERED,
    PLACES,
    TWO_ARMS,
    assert_uniform,
    play,
    replay,
)
from tests.reference import beat_the_mean as reference

K, HORIZON = 5, 4000
BeatTheMean = jd.policies.BeatTheMean


def replayed(runs, run, gamma, radius_scale):
    theirs = reference.BeatTheMean(K, HORIZON, gamma, radius_scale)
    active = runs.traces["active"][run]

    def before_round(t):
        theirs.begin_round(lambda worst: min(worst, key=lambda arm: active[t, arm]))
        assert active[t].nonzero()[0].tolist() == theirs.active

    choices = replay(theirs, runs, run, before_round)
    shares = np.asarray(theirs.totals()[1])
    assert runs.recommended[run] in np.asarray(theirs.active)[shares == shares.max()]
    return choices


@pytest.mark.parametrize(
    ("p", "gamma", "radius_scale", "tie_rate"),
    [(CERTAIN_5, 1.0, 3.0, 0.0), (ORDERED, 1.3, 0.3, 0.3), (EVEN_5, 1.0, 0.1, 0.0)],
)
def test_every_duel_is_one_that_the_reference_allows(p, gamma, radius_scale, tie_rate):
    runs = play(BeatTheMean(gamma, radius_scale=radius_scale), p, HORIZON, tie_rate=tie_rate)
    assert not runs.traces["active"][:2, -1].all(axis=-1).any()
    assert_uniform([c for run in range(2) for c in replayed(runs, run, gamma, radius_scale)])


def test_equally_bad_arms_are_as_likely_to_go():
    runs = play(BeatTheMean(radius_scale=0.01), EVEN_5, HORIZON, n_runs=64)
    assert_uniform([(arm, K) for arm in np.argmin(runs.traces["active"].sum(axis=1), axis=1)])


def test_it_drops_arms_from_the_worst_up_and_commits_to_the_best():
    runs = play(BeatTheMean(radius_scale=1.0), CERTAIN_5, HORIZON, n_runs=64)
    lifetimes = runs.traces["active"].sum(axis=1)
    assert np.all(np.argsort(-lifetimes, axis=1) == np.argsort(PLACES))
    assert np.all(runs.arms[:, -HORIZON // 4 :] == BEST)


def test_it_finds_a_winner_that_the_mean_of_all_arms_hides():
    p = CERTAIN_5.copy()
    others = np.arange(K) != BEST
    p[BEST, others], p[others, BEST] = 0.75, 0.25
    assert np.argmax(p.mean(axis=1)) != BEST
    runs = play(BeatTheMean(radius_scale=0.6), p, HORIZON, n_runs=64)
    assert np.all(runs.arms[:, -1] == BEST)


def test_it_never_commits_among_equal_arms():
    assert play(BeatTheMean(radius_scale=1.0), EVEN_5, HORIZON, n_runs=64).traces["active"].all()


def test_two_arms_with_a_sure_winner():
    runs = play(BeatTheMean(radius_scale=1.0), TWO_ARMS, 500, n_runs=64)
    # The shares are near ¾ and ¼, so each arm plays until √(ln(2·T·K) / n) < ¼.
    last_rounds = np.max(np.arange(500) * np.any(runs.arms == 0, axis=-1), axis=1)
    assert np.mean(last_rounds) == pytest.approx(2 * 16 * np.log(2000), rel=0.06)
    assert np.all(runs.arms[:, -1] == 1)
