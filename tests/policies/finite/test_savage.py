import numpy as np
import pytest

import jaxduel as jd
from jaxduel.core.winners import copeland_gaps
from tests.policies.finite import matrix_runs
from tests.policies.finite.matrix_runs import (
    ARITHMETIC,
    CERTAIN,
    CYCLE,
    EVEN,
    HORIZON,
    NO_CONDORCET,
    K,
)
from tests.reference import savage as reference
from tests.reference.agreement import assert_agrees


def play(p, winner, delta=1 / HORIZON, tie_rate=0.0):
    return matrix_runs.play(jd.policies.SAVAGE(delta=delta, winner=winner), p, tie_rate=tie_rate)


@pytest.mark.parametrize("winner", ["condorcet", "copeland"])
def test_duels_are_the_references(winner):
    cases = [(NO_CONDORCET, 0.1, 7000), (CERTAIN, 0, 1500), (EVEN, 0, 200)]
    for p, tie_rate, n_rounds in cases:
        theirs = reference.SAVAGE(K, HORIZON, 0.5, winner)
        for _, first, second, score in play(p, winner, 0.5, tie_rate).duels(n_rounds):
            assert (min(first, second), max(first, second)) in theirs.allowed()
            theirs.update(first, second, score)
        assert bool(theirs.explored) == (p is EVEN)


def test_regret_agrees_with_wus_code():
    # From 100 runs of Alg_SAVAGE.cpp in github.com/HuasenWu/DuelingBandits.
    assert_agrees(play(ARITHMETIC, "condorcet").regrets(ARITHMETIC[0] - 0.5), 1097, 70, 100)
    runs = play(NO_CONDORCET, "copeland")
    assert_agrees(runs.regrets(copeland_gaps(NO_CONDORCET)), 1623, 68, 100)
    assert np.all(runs.arms[:, -1] == 0)
    assert np.all(runs.recommended == 0)


@pytest.mark.parametrize("winner", ["condorcet", "copeland"])
def test_it_keeps_to_one_arm_among_equal_winners(winner):
    runs = play(CYCLE, winner)
    assert np.all(np.ptp(runs.arms[:, -1000:], axis=(1, 2)) == 0)
    assert np.all(runs.arms[:, -1, 0] == runs.recommended)
