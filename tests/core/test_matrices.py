import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxduel.core.checks import MAX_ARMS
from jaxduel.core.matrices import check_has_winner, condorcet_gaps, preference_matrix

P = [[0.5, 0.25, 1.0], [0.75, 0.5, 0.625], [0.0, 0.375, 0.5]]
NAMED = pd.DataFrame(P, index=list("abc"), columns=list("abc"))


@pytest.mark.parametrize("form", [list, np.array, np.float32, jnp.array, pd.DataFrame])
def test_every_form_gives_the_same_numpy_array(form):
    p = preference_matrix(form(P))
    assert type(p) is np.ndarray and p.tolist() == P


def test_a_data_frame_is_paired_by_name():
    assert preference_matrix(NAMED[["c", "a", "b"]]).tolist() == P
    assert preference_matrix(NAMED[["c", "a", "b"]].rename(columns=str.upper)).tolist() == P
    assert preference_matrix(NAMED.add_prefix("vs ")).tolist() == P
    with pytest.raises(ValueError, match="the header of p lacks the arm 'c' of its index"):
        preference_matrix(NAMED.rename(columns={"c": "x"}))


@pytest.mark.parametrize(
    ("cell", "value", "message"),
    [
        ((0, 2), 1.5, r"p\[0, 2\] is 1.5.*from 0 to 1"),
        ((2, 0), -0.1, r"p\[2, 0\] is -0.1"),
        ((1, 2), np.nan, r"p\[1, 2\] is nan"),
        ((1, 2), None, r"p\[1, 2\] is None"),
        ((1, 2), "often", r"p\[1, 2\] is 'often'"),
        ((1, 1), 0.0, r"p\[1, 1\] is 0.*itself"),
        ((1, 0), 0.751, r"p\[0, 1\] is 0.25 and p\[1, 0\] is 0.751.*add up to 1"),
    ],
)
def test_a_bad_cell_is_named(cell, value, message):
    p = [list(row) for row in P]
    p[cell[0]][cell[1]] = value
    with pytest.raises(ValueError, match=message):
        preference_matrix(p)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.full((2, 3), 0.5), r"square.*\(2, 3\)"),
        ([[0.5, 0.5], [0.5]], r"square.*p\[1\]"),
        ([0.5, 0.5], "square"),
        ([[0.5]], "at least 2 arms"),
        ("p.csv", "jaxduel.data.read"),
        (np.broadcast_to(0.5, (MAX_ARMS + 1,) * 2), "limit of 4,096"),
    ],
)
def test_a_bad_shape_is_refused(values, message):
    with pytest.raises(ValueError, match=message):
        preference_matrix(values)


def test_float32_rounding_is_evened_out():
    scores = np.random.default_rng(0).normal(size=30).astype(np.float32)
    p = preference_matrix(1 / (1 + np.exp(scores - scores[:, None])))
    np.testing.assert_allclose(p + p.T, 1, rtol=0, atol=1e-15)


@given(st.lists(st.sampled_from([0, 0.25, 0.5, 0.75, 1]), min_size=6, max_size=6))
def test_the_condorcet_winner_matches_brute_force(upper):
    p = np.zeros((4, 4))
    p[np.triu_indices(4, 1)] = np.array(upper) - 0.5
    p = p - p.T + 0.5
    winners = [i for i in range(4) if all(p[i, j] > 0.5 for j in range(4) if j != i)]
    gaps = np.asarray(jax.jit(condorcet_gaps)(p))
    if winners:
        check_has_winner("condorcet", p)
        np.testing.assert_array_equal(gaps, p[winners[0]] - 0.5)
    else:
        assert np.isnan(gaps).all()
        with pytest.raises(ValueError, match="no Condorcet winner"):
            check_has_winner("condorcet", p)
