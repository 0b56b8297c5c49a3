"""Runs on a matrix, kept round by round. All that share a policy's class and K share a program."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import stats

import jaxduel as jd
from jaxduel.core import random

K, HORIZON, N_RUNS = 5, 4000, 64
# Arm 3 is best, then 1, 4, 0 and 2, so that a policy gains nothing by favouring an end.
PLACES = np.array([3, 1, 4, 0, 2])
BEST = 3
ORDERED = 0.5 + 0.45 * np.tanh(0.6 * (PLACES - PLACES[:, None]))
SURE = 0.5 + np.sign(ORDERED - 0.5) / 2
EVEN = np.full((K, K), 0.5)
TWO_ARMS = np.array([[0.5, 0], [1, 0.5]])


class _MatrixWithTies(jd.envs.Matrix):
    tie_chance: float = 0.0

    def respond(self, key, state, arms):
        tied = random.uniform(random.fold_in(key, 1)) < self.tie_chance
        return jd.Feedback(jnp.where(tied, 0, super().respond(key, state, arms).ranks))


class Runs(NamedTuple):
    arms: np.ndarray  # [run, round, 2]
    scores: np.ndarray  # [run, round], the first arm's
    traces: dict
    recommended: np.ndarray  # [run], at the end


@partial(jax.jit, static_argnames=("horizon", "record"))
def _play(env, policy, horizon, record):
    def one(key):
        run = jd.rollout(env, policy, key, horizon, record=["arms", "ranks", *record])
        return run.traces, policy.recommend(run.policy_state, jd.Context(horizon - 1))

    return jax.vmap(one)(random.fold_in(jax.random.key(6), jnp.arange(N_RUNS)))


def play(policy, p, *record, tie_chance=0.0, horizon=HORIZON):
    env = _MatrixWithTies(p, winner="borda", tie_chance=tie_chance)
    traces, recommended = jax.device_get(_play(env, policy, horizon, record))
    scores = (1 + traces["ranks"] @ [-1, 1]) / 2
    return Runs(traces["arms"], scores, traces, recommended)


def regret(arms, combine=np.mean):
    """Cumulative, on `ORDERED`."""
    return np.cumsum(combine((ORDERED[BEST] - 0.5)[arms], axis=-1), axis=-1)


def replay(reference, runs, run, before_round=lambda t: None):
    """Requires every duel of a run to be one that `reference` allows.

    Returns the choices that were open, as (place of the duel played, number allowed).
    """
    choices = []
    for t, (duel, score) in enumerate(zip(runs.arms[run].tolist(), runs.scores[run], strict=True)):
        before_round(t)
        allowed = reference.duels()
        assert tuple(duel) in allowed, f"round {t}"
        if len(allowed) > 1:
            choices.append((allowed.index(tuple(duel)), len(allowed)))
        reference.update(*duel, score)
    return choices


def assert_uniform(choices):
    """Of (place, number of options) pairs."""
    places, sizes = np.transpose(choices)
    jitter = np.random.default_rng(0).random(len(places))
    assert stats.kstest((places + jitter) / sizes, "uniform").pvalue > 1e-3
