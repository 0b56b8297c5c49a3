import numpy as np
from scipy import stats

import jaxduel as jd
from tests.policies.finite import matrix_runs
from tests.policies.finite.matrix_runs import ARITHMETIC, CERTAIN, CYCLE, EVEN, K
from tests.reference import rcs as reference
from tests.reference.agreement import assert_agrees


def _sweep_chances(state):
    return state.sweep_chances


def play(p, alpha=0.501, tie_rate=0.0):
    return matrix_runs.play(jd.policies.RCS(alpha), p, tie_rate=tie_rate, watch=_sweep_chances)


def test_tournaments_and_challengers_are_the_references():
    for p, alpha, tie_rate in [(ARITHMETIC, 0.501, 0.2), (CERTAIN, 2, 0), (EVEN, 0.501, 0)]:
        runs, theirs = play(p, alpha, tie_rate), reference.RCS(K, alpha)
        for t, first, second, score in runs.duels(2000):
            assert second in theirs.challengers(first, t)
            if t % 20 == 1:
                beats = stats.beta.sf(0.5, theirs.wins + 1, theirs.wins.T + 1)
                np.fill_diagonal(beats, 1)
                np.testing.assert_allclose(runs.watched[t - 1], beats.prod(axis=1), atol=1e-4)
            theirs.update(first, second, score)


def test_champions_are_drawn_as_often_as_by_beta_draws():
    runs, theirs, rng = play(ARITHMETIC), reference.RCS(K), np.random.default_rng(0)
    surplus, variance = np.zeros(K), np.zeros(K)
    for _, first, second, score in runs.duels(2000):
        difference = np.eye(K)[first] - np.eye(K)[theirs.champion(rng)]
        surplus += difference
        variance += difference**2
        theirs.update(first, second, score)
    assert np.all(np.abs(surplus) <= 4 * np.sqrt(variance))


def test_arms_take_turns_when_none_wins_the_tournament():
    for champions in play(CYCLE).arms[:, :, 0]:
        assert np.ptp(np.bincount(champions)) <= 1


def test_regret_agrees_with_wus_code():
    runs = play(ARITHMETIC)
    # From 100 runs of Alg_RCS.cpp in github.com/HuasenWu/DuelingBandits.
    assert_agrees(runs.regrets(ARITHMETIC[0] - 0.5), 208, 51, 100)
    assert np.all(runs.recommended == 0)
