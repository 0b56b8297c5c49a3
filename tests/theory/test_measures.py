import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxduel as jd
from jaxduel.envs import Drifting, Switching, random_switching
from jaxduel.theory import measures, nonstationarity
from jaxduel.theory.measures import significant_rounds
from tests.reference import nonstationarity as reference

P = np.array([[0.5, 0.9], [0.1, 0.5]])
CYCLE = np.array([[0.5, 0.9, 0.2], [0.1, 0.5, 0.6], [0.8, 0.4, 0.5]])
SEEDS = st.integers(0, 2**32 - 1)


def assert_same(found, expected):
    assert found[:3] == expected[:3] and found[5] == expected[5]
    assert found[3:5] == pytest.approx(expected[3:5], abs=1e-9)


def test_neither_a_rounded_diagonal_nor_a_tie_at_the_start_favours_arm_0():
    assert nonstationarity(np.array([P.T, P.T + 5e-7 * np.diag([1, 0])])).winner_switches == 0
    for later in (P, P.T):
        assert nonstationarity([np.full((2, 2), 0.5), later]).winner_switches == 0


def test_one_flip_worked_by_hand():
    # Arm 0 is significant after n rounds once 0.4·n ≥ √(2(n − 1)), which is at n = 12.
    assert_same(nonstationarity(Switching([P, P.T]), 200), (1, 1, 1, 0.8, 0.8, (112,)))
    assert nonstationarity(Switching([P, P.T], [100]), 113).significant_rounds == (112,)
    assert nonstationarity(Switching([P, P.T], [100]), 112).significant_rounds == ()
    late = nonstationarity(Switching([P, P.T]), 10**9)
    assert late.significant_rounds == (500_000_012,)


def test_changes_among_the_losers_worked_by_hand():
    def matrix(lead, among_losers):
        return [[0.5, lead, 0.7], [1 - lead, 0.5, among_losers], [0.3, 1 - among_losers, 0.5]]

    rounds = [matrix(0.6, 0.2), matrix(0.6, 0.9), matrix(0.6, 0.9), matrix(0.7, 0.6)]
    assert_same(nonstationarity(rounds), (2, 0, 0, 0.7 + 0.3, 0.1, ()))


def test_what_never_changes_measures_nothing():
    for arguments in [(jd.envs.Matrix(P), 10**9), (jd.envs.Matrix(P), 1), ([P],), ([P] * 50,)]:
        assert nonstationarity(*arguments) == (0, 0, 0, 0, 0, ())


def test_the_winner_keeps_its_title_in_a_tie():
    tie = np.full((2, 2), 0.5)
    assert nonstationarity([P.T, tie, P.T]).winner_switches == 0
    assert nonstationarity(Drifting([P.T, P]), 3).winner_switches == 1


def test_the_winner_is_of_the_environments_kind():
    a = np.array([[0.5, 0.55, 0.55], [0.45, 0.5, 0.9], [0.45, 0.1, 0.5]])
    b = a[[0, 2, 1]][:, [0, 2, 1]]
    # Borda scores go from (0.55, 0.675, 0.275) to (0.55, 0.275, 0.675). Arm 2 is significant in
    # the first phase, and arm 1 after n rounds of the second once 0.4·n ≥ √(3(n − 1)), at n = 18.
    env = Switching([a, b], winner="borda")
    assert_same(nonstationarity(env, 1000), (1, 1, 1, 0.8, 0.8, (518,)))
    assert nonstationarity([a, b], winner="borda").winner_switches == 1
    assert_same(nonstationarity(env, 1000, winner="condorcet"), (1, 0, 0, 0.8, 0, ()))
    with pytest.raises(ValueError, match="Did you mean 'borda'"):
        nonstationarity(env, 1000, winner="bordaa")


def test_a_cycle_has_winners_of_the_other_kinds():
    ordered = reference.bradley_terry([0, 1, 2])

    def switches(winner, *matrices):
        return nonstationarity(Switching(matrices, winner=winner), 12).winner_switches

    assert switches("borda", ordered, CYCLE) == 0  # CYCLE's scores are 0.55, 0.35 and 0.6
    assert switches("borda", ordered.T, CYCLE) == 1
    assert switches("copeland", CYCLE, ordered, CYCLE, ordered.T) == 1  # in a cycle, all tie
    # CYCLE's mixture is (1, 3, 4)/8, which halving every lead does not change.
    env = Switching([CYCLE, CYCLE / 2 + 0.25, ordered], winner="von_neumann")
    found = nonstationarity(env, 3000)
    assert found[:3] == (2, 1, 0)
    assert found.winner_variation == pytest.approx(np.abs(ordered - CYCLE / 2 - 0.25)[2].max())


@pytest.mark.parametrize("winner", ["borda", "copeland", "von_neumann"])
def test_other_kinds_agree_with_condorcet_on_bradley_terry_winners(winner, monkeypatch):
    monkeypatch.setattr(measures, "_CELLS_A_BLOCK", 50)
    env = Drifting(random_switching(n_arms=4, n_phases=5, max_gap=0.49).matrices, winner=winner)
    found, usual = nonstationarity(env, 900), nonstationarity(env, 900, winner="condorcet")
    assert found.winner_switches == usual.winner_switches >= 4
    assert found.winner_variation == pytest.approx(usual.winner_variation)
    scores = [reference.scores(p, winner) for p in env._timeline(900).matrices(slice(None))]
    gaps = np.max(scores, axis=1, keepdims=True) - scores
    expected = usual[5] if winner == "von_neumann" else tuple(reference.significant_rounds(gaps))
    assert found.significant_rounds == expected


def test_switching_and_drifting_equal_brute_force_across_blocks(monkeypatch):
    monkeypatch.setattr(measures, "_CELLS_A_BLOCK", 50)
    n_significant = 0
    for seed in range(24):
        options = {"n_arms": 2 + seed % 3, "n_phases": 2 + seed // 2, "seed": seed}
        env = random_switching(**options, min_gap=0.3, max_gap=0.49, horizon=200)
        p = np.repeat(env.matrices, np.diff([0, *env.change_points, 200]), axis=0)
        if seed % 2:
            rounds = np.append(0, env.change_points)
            env, p = Drifting(env.matrices, rounds), reference.drifting(env.matrices, rounds, 200)
        expected = reference.measures(p)
        assert_same(nonstationarity(env, 200), expected)
        assert_same(nonstationarity(p), expected)
        n_significant += expected[2]
    assert n_significant > 30


@given(SEEDS, st.integers(1, 260), st.integers(2, 4), st.floats(0.2, 1))
def test_the_search_equals_brute_force_on_ragged_gaps(seed, horizon, n_arms, density):
    rng = np.random.default_rng(seed)
    gaps = rng.uniform(0.2, 0.5, (horizon, n_arms)) * (rng.random((horizon, n_arms)) < density)
    sums = np.cumsum(np.vstack([np.zeros(n_arms), gaps]), axis=0)
    found = significant_rounds(lambda t, arm: sums[t, arm], n_arms, horizon)
    assert found == reference.significant_rounds(gaps)


@given(SEEDS, st.integers(2, 8), st.integers(2, 30), st.integers(30, 5000), st.booleans())
def test_the_posters_inequalities(seed, n_arms, n_phases, horizon, drifts):
    kind = "bradley_terry" if drifts else "condorcet"
    pool = random_switching(n_arms=n_arms, n_phases=6, kind=kind, seed=seed).matrices
    matrices = pool[np.random.default_rng(seed).integers(6, size=n_phases)]
    found = nonstationarity((Drifting if drifts else Switching)(matrices), horizon)
    assert found.significant_switches <= found.winner_switches <= found.preference_switches
    assert found.winner_variation <= found.total_variation + 1e-12


def test_a_long_drift_holds_no_matrix_for_each_round():
    env, horizon = Drifting(random_switching(n_arms=10).matrices), 10**5
    tracemalloc.start()
    found = nonstationarity(env, horizon)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found.preference_switches == horizon - 1 and found.significant_switches >= 3
    assert peak < horizon * 10 * 10 * 8 / 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((Switching([P, P.T]),), "needs a horizon"),
        ((Switching([P, P.T]), 1), "2 phases are too many"),
        ((jd.envs.Linear(), 10), "Linear has no preference matrices"),
        ((jd.envs.RandomMatrix(), 10), "another matrix for each run"),
        ((Drifting([P, P.T]), 10**9), "past the limit"),
        (([P, P], 10), "there are 2 matrices"),
        ((P,), "one for each round"),
        (([P, CYCLE],), "round 1 has 3 arms"),
        ((np.array([P, P, P + 0.05]),), r"matrices\[2\]"),
        ((np.array([P, P * np.nan]),), r"matrices\[1\]\[0, 0\] is nan"),
        (([reference.bradley_terry([2, 1, 0]), CYCLE],), "round 1 has no Condorcet winner"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        nonstationarity(*arguments)
