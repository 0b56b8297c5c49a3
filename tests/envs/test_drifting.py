import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxduel as jd
from jaxduel.envs import Drifting
from tests.envs.playing import play, random_arms, rankings, state_at
from tests.reference import nonstationarity as reference

P = np.array([[0.5, 0.9], [0.1, 0.5]])
# Arm 1 wins in neither of the first two frames, and for a while between them.
FRAMES = reference.bradley_terry([[2, 1.4, 0, -1], [0, 1.3, 2.1, 0.3], [0.1, -1, 0.2, 1.7]])


@pytest.mark.parametrize(
    ("given_rounds", "rounds"),
    [(None, [0, 49, 99]), ([10, 44, 81], [10, 44, 81]), ([0, 61, 150], [0, 61, 150])],
)
def test_regret_winners_and_timeline_equal_the_references(given_rounds, rounds):
    env, arms = Drifting(FRAMES, given_rounds), random_arms(4, 100)
    p, run = reference.drifting(FRAMES, rounds, 100), play(env, arms)
    np.testing.assert_allclose(env._timeline(100).matrices(slice(None)), p, atol=1e-14)
    np.testing.assert_allclose(run.regret, reference.regret(p, arms, "condorcet"), atol=1e-5)
    assert run.traces["winner"].tolist() == [reference.condorcet_winner(matrix) for matrix in p]
    assert 1 in run.traces["winner"]


def test_duels_are_won_at_the_interpolated_rate():
    scores = rankings(Drifting([P, P.T]), [0, 1], 20_000, t=25, horizon=101)[:, 0] == 0
    assert scores.mean() == pytest.approx(0.75, abs=0.013)  # odds of √9; 0.7 if P were interpolated


def test_a_short_drift_late_in_a_long_run():
    env = Drifting([P, P.T], [10**9 - 5, 10**9 - 1])
    regret = jax.jit(jax.vmap(lambda t: env.regret(state_at(env, t, 10**9), jnp.array([0, 0]))))
    np.testing.assert_allclose(regret(10**9 - np.arange(5, 0, -1)), [0, 0, 0, 0.25, 0.4], atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_all_arms_may_cross_at_once(dtype):
    scores = np.array([0.3, 0.7, 1.9, 1.1])
    env = Drifting(reference.bradley_terry([scores, -scores]).astype(dtype))
    winners = play(env, random_arms(4, 101)).traces["winner"]
    assert set(winners[:50].tolist()) == {2} and set(winners[51:].tolist()) == {0}
    assert jd.theory.nonstationarity(env, 101).winner_switches == 1


@given(st.integers(0, 10**6), st.integers(2, 12))
def test_bradley_terry_frames_always_have_a_winner(seed, n_arms):
    env = Drifting(jd.envs.random_switching(n_arms=n_arms, seed=seed).matrices)
    assert jd.theory.satisfies_sst(env._timeline(20).matrices(slice(None)))


def test_the_path_is_refused_just_when_a_fine_grid_finds_no_winner():
    refused = []
    for seed in range(60):
        frames = jd.envs.random_switching(
            n_arms=4, n_phases=2, kind="condorcet", seed=seed
        ).matrices
        p = reference.drifting(frames, [0, 4999], 5000)
        refused.append(not (p >= 0.5).all(axis=2).any(axis=1).all())
        if refused[-1]:
            with pytest.raises(ValueError, match="from frame 0 to frame 1 passes through a cycle"):
                Drifting(frames)
        Drifting(frames, winner="borda" if refused[-1] else "condorcet")
    assert 10 < sum(refused) < 50


def test_construction_from_a_tracer():
    def winner(frames):
        env = Drifting(frames)
        return env.diagnostics(state_at(env, 25, 100))["winner"]

    assert jax.jit(winner)(FRAMES) == 1


TWINS = reference.bradley_terry([[2, 1.5, 1.5, 0], [2, 1.5, 1.5, 0], [0, 1.5, 1.5, 2]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([P],), "at least 2 frames"),
        (([P, np.full((2, 2), 0.5)],), "frame 1 has no Condorcet winner"),
        (([P, FRAMES[0]],), "frame 1 has 4 arms and frame 0 has 2"),
        (([P, [[0.5, 1], [0, 0.5]]],), "frame 1: .* logit is infinite"),
        ((TWINS,), "frame 1 to frame 2 .* from 25.0% to 75.0% of the way"),
        ((FRAMES, [0, 9, 9]), "frame 2 is at round 9, which is not after frame 1"),
        ((FRAMES, [-1, 5, 9]), "frame 0 in frame_rounds must be at least 0"),
        ((FRAMES, [5, 9]), r"must list 3 round\(s\) for 3 frames"),
    ],
)
def test_bad_input_names_the_frames(arguments, message):
    with pytest.raises(ValueError, match=message):
        Drifting(*arguments)


@pytest.mark.parametrize(
    ("rounds", "message"),
    [(None, "3 frames are too many"), ([0, 2, 9], "from frame 1 to frame 2 would have no round")],
)
def test_every_drift_needs_a_round(rounds, message):
    with pytest.raises(ValueError, match=message):
        Drifting(FRAMES, rounds).spec(2)
