import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxduel.theory import satisfies_sst, satisfies_sti, von_neumann_winner
from tests.envs.playing import arbitrary_matrices
from tests.reference.nonstationarity import bradley_terry


def three_arms(ab, bc, ac):
    return [[0.5, ab, ac], [1 - ab, 0.5, bc], [1 - ac, 1 - bc, 0.5]]


@pytest.mark.parametrize(
    ("chances", "sst", "sti"),
    [
        ((0.6, 0.7, 0.75), True, True),
        ((0.6, 0.7, 0.7), True, True),
        ((0.6, 0.7, 0.8), True, True),
        ((0.6, 0.7, 0.69), False, True),
        ((0.6, 0.7, 0.81), True, False),
        ((0.6, 0.7, 0.4), False, True),
        ((0.6, 0.5, 0.9), True, True),
    ],
)
def test_three_arms_worked_by_hand_in_every_order(chances, sst, sti):
    for order in itertools.permutations(range(3)):
        p = np.array(three_arms(*chances))[np.ix_(order, order)]
        assert (satisfies_sst(p), satisfies_sti(p.tolist())) == (sst, sti)


@given(st.lists(st.floats(-8, 8), min_size=2, max_size=8))
def test_bradley_terry_satisfies_both_even_in_float32(scores):
    p = bradley_terry(scores).astype(np.float32)
    assert satisfies_sst(p) and satisfies_sti(p)


def test_one_bad_matrix_fails_a_sequence():
    good, bad = three_arms(0.6, 0.7, 0.75), three_arms(0.6, 0.7, 0.6)
    assert satisfies_sst([good, good]) and not satisfies_sst(np.array([good, bad]))


def test_von_neumann_winners_worked_by_hand():
    np.testing.assert_allclose(von_neumann_winner(three_arms(0.6, 0.7, 0.2)), [1 / 3, 1 / 2, 1 / 6])
    np.testing.assert_allclose(von_neumann_winner(three_arms(0.49, 0.6, 1)), [0, 1, 0], atol=1e-12)


@given(st.integers(0, 10**6), st.integers(2, 12))
def test_no_arm_beats_the_von_neumann_winner(seed, n_arms):
    (p,) = arbitrary_matrices(1, n_arms, seed)
    weights = von_neumann_winner(p)
    assert weights.min() >= 0 and weights.sum() == pytest.approx(1)
    assert (weights @ p).min() >= 0.5 - 1e-7
