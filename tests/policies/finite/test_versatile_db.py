import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxduel as jd
from jaxduel.policies.finite.versatile_db import Losses, VersatileDBState, _tsallis_weights
from tests.policies.finite.runs import (
    BEST,
    CERTAIN_5,
    EVEN_5,
    ORDERED,
    ORDERED_GAPS,
    TWO_ARMS,
    play,
    regret,
)
from tests.reference import versatile_db as reference
from tests.reference.agreement import assert_agrees

K, HORIZON = 5, 4000
VersatileDB = jd.policies.VersatileDB


@pytest.fixture(scope="module")
def on_ordered():
    return play(VersatileDB(), ORDERED, HORIZON, n_runs=64)


@pytest.mark.parametrize(
    ("p", "eta", "tie_rate"), [(ORDERED, 2.0, 0.0), (EVEN_5, 0.5, 0.3), (CERTAIN_5, 8.0, 0.0)]
)
def test_probabilities_equal_the_references_and_draws_follow_them(p, eta, tie_rate):
    runs = play(VersatileDB(eta=eta), p, HORIZON, n_runs=64, tie_rate=tie_rate)
    chances = runs.traces["probabilities"].astype(np.float64)
    estimates = reference.estimates(chances[0], runs.arms[0], runs.scores[0])
    rates = eta / np.sqrt(np.arange(1, HORIZON + 1))[:, None, None]
    expected = reference.probabilities(np.cumsum(estimates, axis=0) - estimates, rates)
    np.testing.assert_allclose(chances[0], expected, rtol=1e-4)

    # Each pair is drawn as often as two independent draws would give it.
    pairs = (chances[:, :, 0].reshape(-1, K).T @ chances[:, :, 1].reshape(-1, K)).ravel()
    counts = np.bincount((runs.arms @ [K, 1]).ravel(), minlength=K * K)
    assert np.all(np.abs(counts - pairs) < 4 * np.sqrt(pairs))


def test_regret_agrees_with_the_references(on_ordered):
    theirs = regret(reference.simulate(ORDERED, 500, 64, seed=0), ORDERED_GAPS)[:, -1]
    ours = regret(on_ordered.arms, ORDERED_GAPS)[:, 499]
    assert_agrees(ours, theirs.mean(), theirs.std(ddof=1), len(theirs))


def test_regret_is_logarithmic_with_a_condorcet_winner(on_ordered):
    mean = regret(on_ordered.arms, ORDERED_GAPS).mean(axis=0)
    # Each fourfold stretch of time costs about the same; √T would double it.
    early, late = np.diff(mean[[HORIZON // 16, HORIZON // 4, HORIZON - 1]])
    assert 0 < late < 1.5 * early
    assert np.all(on_ordered.recommended == BEST)


def test_no_fixed_arm_gains_much_on_a_cycle():
    shift = np.roll(np.eye(K), 1, axis=1) * [0.5, 0.1, 0.4, 0.2, 0.3]
    p = 0.5 + shift - shift.T
    arms = play(VersatileDB(), p, HORIZON, n_runs=64).arms
    gains = np.sum(p[:, arms] - 0.5, axis=(2, 3)).mean(axis=1) / 2
    assert gains.max() < np.sqrt(K * HORIZON) < HORIZON * np.max(p.mean(axis=1) - 0.5)


def test_two_arms_with_a_sure_winner():
    runs = play(VersatileDB(), TWO_ARMS, 200, n_runs=64)
    assert np.mean(runs.arms[:, 100:] == 1) > 0.95
    assert np.all(runs.recommended == 1)


@pytest.mark.parametrize("n_arms", [8, 64, 4096])
def test_the_newton_steps_suffice(n_arms):
    gaps = np.linspace(0, 2 * np.sqrt(n_arms), 40)[:, None] * np.ones(n_arms)
    gaps[::2] *= np.random.default_rng(0).lognormal(size=(20, n_arms))
    gaps[:, 0] = 0
    expected = reference.probabilities(gaps, 2.0)
    np.testing.assert_allclose(jax.jit(_tsallis_weights)(gaps), expected, rtol=1e-5)


def test_losses_do_not_stall():
    @jax.jit
    def after_ties(state):
        duel = (jd.Context(0), jnp.zeros(2, jnp.int32), jd.Feedback(jnp.zeros(2, jnp.int32)))
        return jax.lax.fori_loop(0, 1000, lambda _, s: VersatileDB().update(s, *duel), state)

    ones = np.ones((2, K), np.float32)
    state = after_ties(VersatileDBState(Losses(2**26 * ones, 0 * ones), ones))
    assert float(state.losses.totals[0, 0]) - float(state.losses.excess[0, 0]) == 2**26 + 500
