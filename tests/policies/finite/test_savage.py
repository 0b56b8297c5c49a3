import numpy as np
import pytest

import jaxduel as jd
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
from tests.reference import savage as reference
from tests.reference.agreement import assert_agrees

K, HORIZON = 9, 10_000


def savage(winner, delta=1 / HORIZON):
    return jd.policies.SAVAGE(delta=delta, winner=winner)


@pytest.mark.parametrize("winner", ["condorcet", "copeland"])
def test_duels_are_the_references(winner):
    cases = [(NO_CONDORCET, 0.1, 7000), (CERTAIN_9, 0, 1500), (EVEN_9, 0, 200)]
    for p, tie_rate, n_rounds in cases:
        theirs = reference.SAVAGE(K, HORIZON, 0.5, winner)
        runs = play(savage(winner, 0.5), p, HORIZON, n_rounds=n_rounds, tie_rate=tie_rate)
        for _, first, second, score in runs.duels():
            assert (min(first, second), max(first, second)) in theirs.allowed()
            theirs.update(first, second, score)
        assert bool(theirs.explored) == (p is EVEN_9)


def test_regret_agrees_with_wus_code():
    # From 100 runs of Alg_SAVAGE.cpp in github.com/HuasenWu/DuelingBandits.
    runs = play(savage("condorcet"), ARITHMETIC, HORIZON)
    assert_agrees(regret(runs.arms, ARITHMETIC[0] - 0.5)[:, -1], 1097, 70, 100)
    runs = play(savage("copeland"), NO_CONDORCET, HORIZON)
    assert_agrees(regret(runs.arms, copeland_gaps(NO_CONDORCET))[:, -1], 1623, 68, 100)
    assert np.all(runs.arms[:, -1] == 0)
    assert np.all(runs.recommended == 0)


@pytest.mark.parametrize("winner", ["condorcet", "copeland"])
def test_it_keeps_to_one_arm_among_equal_winners(winner):
    runs = play(savage(winner), CYCLE, HORIZON)
    assert np.all(np.ptp(runs.arms[:, -1000:], axis=(1, 2)) == 0)
    assert np.all(runs.arms[:, -1, 0] == runs.recommended)
