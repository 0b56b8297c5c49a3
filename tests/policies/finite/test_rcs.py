from functools import partial

import numpy as np
from scipy import stats

import jaxduel as jd
from tests.policies.finite.runs import (
    ARITHMETIC,
    CERTAIN_9,
    CYCLE,
    EVEN_9,
    play,
    regret,
)
from tests.reference import rcs as reference
from tests.reference.agreement import assert_agrees

K, HORIZON = 9, 10_000
RCS = jd.policies.RCS
play_with_states = partial(play, horizon=HORIZON, keep_states=True)  # one program for every test


def test_tournaments_and_challengers_are_the_references():
    for p, alpha, tie_rate in [(ARITHMETIC, 0.501, 0.2), (CERTAIN_9, 2, 0), (EVEN_9, 0.501, 0)]:
        runs = play_with_states(RCS(alpha), p, n_rounds=2000, tie_rate=tie_rate)
        ours, theirs = runs.states.tournament_chances, reference.RCS(K, alpha)
        for t, first, second, score in runs.duels():
            assert second in theirs.challengers(first, t)
            if t % 20 == 1:
                beats = stats.beta.sf(0.5, theirs.wins + 1, theirs.wins.T + 1)
                np.fill_diagonal(beats, 1)
                np.testing.assert_allclose(ours[t - 1], beats.prod(axis=1), atol=1e-4)
            theirs.update(first, second, score)


def test_champions_are_drawn_as_often_as_by_beta_draws():
    runs = play_with_states(RCS(), ARITHMETIC, n_rounds=2000)
    theirs, rng = reference.RCS(K), np.random.default_rng(0)
    surplus, variance = np.zeros(K), np.zeros(K)
    for _, first, second, score in runs.duels():
        difference = np.eye(K)[first] - np.eye(K)[theirs.champion(rng)]
        surplus += difference
        variance += difference**2
        theirs.update(first, second, score)
    assert np.all(np.abs(surplus) <= 4 * np.sqrt(variance))


def test_arms_take_turns_when_none_wins_the_tournament():
    for champions in play_with_states(RCS(), CYCLE).arms[:, :, 0]:
        assert np.ptp(np.bincount(champions)) <= 1


def test_regret_agrees_with_wus_code():
    runs = play_with_states(RCS(), ARITHMETIC)
    # From 100 runs of Alg_RCS.cpp in github.com/HuasenWu/DuelingBandits.
    assert_agrees(regret(runs.arms, ARITHMETIC[0] - 0.5)[:, -1], 208, 51, 100)
    assert np.all(runs.recommended == 0)
