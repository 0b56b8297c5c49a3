"""Remark 1 and Lemmas 1 and 2 of Saha (2021), on the simulator's own problems and runs."""

import jax
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import linprog
from scipy.special import expit

import jaxduel as jd
from jaxduel.envs.scores import score_regret
from jaxduel.theory.constants import ellipsoid_radius

K, D, HORIZON, N_SEEDS, DELTA = 8, 3, 400, 64, 0.05
THETA = np.array([0.6, -0.48, 0.64])  # norm 1
ENV = jd.envs.Linear(n_arms=K, theta=THETA)
T0 = jd.theory.maxinp_constants(ENV.spec(HORIZON), delta=DELTA).explore_rounds


def both_regrets(scores, arms):
    """Equation (1), and the dueling bandit's regret."""
    ours = float(jax.jit(score_regret)(scores, np.array(arms)))
    return ours, np.mean(expit(scores.max() - scores[list(arms)]) - 0.5)


@settings(max_examples=200)
@given(
    arrays(float, (6, D), elements=st.floats(-1, 1, width=16)),
    st.tuples(st.integers(0, 4), st.integers(0, 4)),
)
@example(np.array([[1.0, 0, 0]] * 2 + [[-1.0, 0, 0]] * 4), (1, 2))  # the widest gap, 2
def test_remark_1(points, arms):
    theta, *features = points / np.maximum(1, np.linalg.norm(points, axis=1, keepdims=True))
    regret, dueling = both_regrets(np.array(features) @ theta, arms)
    assert regret / (4 * np.e) - 1e-7 <= dueling <= regret / 2 + 1e-7


def test_remark_1_needs_its_bound_on_the_norm():
    regret, dueling = both_regrets(np.array([3.0, -3.0]), (1, 1))
    assert dueling < regret / (4 * np.e)


@pytest.fixture(scope="module")
def runs():
    """MaxInP's x - y by (seed, t, feature), its outcomes, and V after each round."""
    traces = jd.simulate(
        ENV,
        jd.policies.MaxInP(explore_rounds=T0),
        horizon=HORIZON,
        n_seeds=N_SEEDS,
        record=["arms", "ranks", "features"],
    ).traces.isel(env=0, policy=0)
    pairs = np.take_along_axis(traces["features"].values, traces["arms"].values[..., None], axis=2)
    z = (pairs[:, :, 0] - pairs[:, :, 1]).astype(float)
    outcomes = np.asarray(jd.Feedback(traces["ranks"].values).first_score, float)
    return z, outcomes, np.cumsum(z[..., None] * z[..., None, :], axis=1)


def shortest_t0(designs):
    """The fewest duels after which λ_min(V) ≥ 1."""
    return 1 + np.argmax(np.linalg.eigvalsh(designs)[..., 0] >= 1, axis=-1)


def test_the_theorems_t0_meets_the_condition_of_both_lemmas(runs):
    assert np.all(np.linalg.eigvalsh(runs[2][:, T0 - 1])[:, 0] >= 1)


# The lemma has V after the duel; the proof of Theorem 3 uses it with V before.
@pytest.mark.parametrize("lag", [0, 1])
def test_lemma_1(runs, lag):
    for z, _, designs in zip(*runs, strict=True):
        for t0 in (shortest_t0(designs), T0):
            solved = np.linalg.solve(designs[t0 - lag : HORIZON - lag], z[t0:, :, None])[..., 0]
            total = np.cumsum(np.sqrt(np.sum(z[t0:] * solved, axis=1)))
            t = np.arange(t0 + 1, HORIZON + 1)
            assert total[-1] > 0
            assert np.all(total <= np.sqrt(2 * D * t * np.log((4 * t0 + t) / D)))


def mle(z, outcomes, theta):
    """Newton's method without a ridge, from a warm start, for all seeds at once."""
    for _ in range(100):
        p = expit(z @ theta)
        step = np.linalg.solve(z.mT @ (z * (p * (1 - p))), z.mT @ (p - outcomes[..., None]))
        theta = theta - step
        if np.abs(step).max() < 1e-6:
            return theta
    raise RuntimeError("Newton's method did not converge")


def test_lemma_2_covers_every_round_after_the_theorems_t0(runs):
    z, outcomes, designs = runs
    theta, covered = np.zeros((N_SEEDS, D, 1)), np.ones(N_SEEDS, bool)
    for n in range(T0, HORIZON):
        theta = mle(z[:, :n], outcomes[:, :n], theta)
        error = theta - THETA[:, None]
        norms = np.sqrt(error.mT @ designs[:, n - 1] @ error).ravel()
        covered &= norms <= ellipsoid_radius(n + 1, D, jd.theory.kappa(), DELTA)
    assert np.mean(covered) >= 1 - DELTA


def test_lemma_2_is_false_if_t0_only_just_meets_its_condition(runs):
    """λ_min(V) ≥ 1 does not stop the duels being separable, and then there is no MLE."""
    separable = []
    for z, outcomes, designs in zip(*runs, strict=True):
        signed = (z * (2 * outcomes[:, None] - 1))[: shortest_t0(designs)]
        margins = linprog(np.zeros(D), -signed, -np.ones(len(signed)), bounds=(None, None))
        separable.append(margins.success)
    assert np.mean(separable) > 4 * DELTA
