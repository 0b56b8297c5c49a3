"""Borda, Copeland and von Neumann regret, on fixed and changing matrices."""

import numpy as np
import pytest

import jaxduel as jd
from jaxduel.envs import Drifting, Matrix, Switching
from tests.envs.playing import Scripted, arbitrary_matrices, play, random_arms, regrets
from tests.reference import nonstationarity as reference

ROCK_PAPER_SCISSORS = np.array([[0.5, 0, 1], [1, 0.5, 0], [0, 1, 0.5]])
# Arm 0 narrowly beats the others, and arm 1 routs arm 2.
NARROW = np.array([[0.5, 0.55, 0.55], [0.45, 0.5, 1], [0.45, 0, 0.5]])
FRAMES, HORIZON = arbitrary_matrices(3, 5), 60
# Each with its matrices and the first rounds of its later phases.
PROBLEMS = {
    "Matrix": (Matrix, (FRAMES[0],), FRAMES[[0] * HORIZON], []),
    "Switching": (Switching, (FRAMES,), np.repeat(FRAMES, 20, axis=0), [20, 40]),
    "Drifting": (
        Drifting,
        (FRAMES, [5, 30, 50]),
        reference.drifting(FRAMES, [5, 30, 50], 60),
        [30],
    ),
}


@pytest.mark.parametrize(
    ("winner", "best", "gaps"),
    [
        ("condorcet", 0, [0, 0.05, 0.05]),
        ("borda", 1, [0.175, 0, 0.5]),
        ("copeland", 0, [0, 0.5, 1]),
        ("von_neumann", 0, [0, 0.05, 0.5]),
    ],
)
def test_gaps_worked_by_hand(winner, best, gaps):
    env = Matrix(NARROW, winner)
    assert play(env, [[0, 1]]).traces["winner"] == best
    np.testing.assert_allclose(regrets(env, [[0, 0], [1, 1], [2, 2]]), gaps, 1e-5)


def test_a_tie_is_no_copeland_win():
    env = jd.envs.rotating_winner(n_arms=3, winner="copeland")
    assert regrets(env, [[1, 2]], horizon=4) == 1


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize(("winner", "kind"), [("borda", "average"), ("copeland", "weak")])
def test_score_regret_equals_the_references(problem, winner, kind):
    cls, arguments, p, _ = PROBLEMS[problem]
    arms = random_arms(5, HORIZON)
    run = play(cls(*arguments, winner=winner, regret=kind), arms)
    np.testing.assert_allclose(run.regret, reference.regret(p, arms, winner, kind), atol=1e-5)
    assert run.traces["winner"].tolist() == [reference.scores(m, winner).argmax() for m in p]


@pytest.mark.parametrize("problem", PROBLEMS)
def test_von_neumann_regret_equals_the_references(problem):
    cls, arguments, p, starts = PROBLEMS[problem]
    arms = random_arms(5, HORIZON)
    run = play(cls(*arguments, winner="von_neumann"), arms)
    np.testing.assert_allclose(run.regret, reference.von_neumann_regret(p, arms, starts), atol=1e-5)


def test_von_neumann_regret_falls_while_simple_regret_stays_and_long_sums_hold():
    def run(p, arms, checkpoints):
        env, policy = Matrix(p, "von_neumann"), Scripted(np.repeat(arms, 2).reshape(-1, 2))
        options = {"horizon": 600_000, "n_seeds": 1, "tile_size": 1, "checkpoints": checkpoints}
        results = jd.simulate(env, policy, **options)
        return results.regret.values.ravel(), results.simple_regret.values.ravel()

    regret, simple = run(ROCK_PAPER_SCISSORS, np.tile([0, 1, 2], 200_000), [1, 2, 3, 600_000])
    assert regret.tolist() == [0.5, 0.5, 0, 0] and simple.tolist() == [0.5] * 4
    # Arm 2 falls 40,000 behind the leader, and then overtakes it.
    soft = 0.4 + 0.2 * ROCK_PAPER_SCISSORS
    regret, _ = run(soft, np.repeat([0, 1], [200_000, 400_000]), [200_000, 600_000])
    np.testing.assert_allclose(regret, [20_000, 20_000], rtol=2e-6)
