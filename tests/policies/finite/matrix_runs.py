"""Runs on a matrix that keep every duel and state. One program a policy serves every case."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import jaxduel as jd
from jaxduel.core import random

K, HORIZON, N_RUNS = 9, 10_000, 16
_STEPS = np.arange(K) - np.arange(K)[:, None]
ARITHMETIC = 0.5 + 0.4 * _STEPS / (K - 1)
CERTAIN = 0.5 + 0.5 * np.sign(_STEPS)
EVEN = np.full((K, K), 0.5)
# Each arm beats the next four, going round, so all are Copeland winners.
CYCLE = np.where(_STEPS == 0, 0.5, np.where(_STEPS % K <= K // 2, 0.8, 0.2))
# Arm 0 loses only to the last arm, and every other arm loses at least twice.
NO_CONDORCET = 0.5 + 0.3 * np.sign(_STEPS)
NO_CONDORCET[[0, 1], [8, 7]], NO_CONDORCET[[8, 7], [0, 1]] = 0.2, 0.8


class Runs(NamedTuple):
    arms: np.ndarray  # [N_RUNS, HORIZON, 2]
    scores: np.ndarray  # [HORIZON], the first arm's in run 0
    watched: Any  # [HORIZON, ...], what `watch` saw in run 0 after each `select`
    recommended: np.ndarray  # [N_RUNS]

    def duels(self, n_rounds=HORIZON):
        """Run 0's rounds, counted from 1, with their arms and scores."""
        first, second = self.arms[0, :n_rounds].T.tolist()
        return zip(range(1, n_rounds + 1), first, second, self.scores.tolist(), strict=False)

    def regrets(self, gaps):
        return gaps[self.arms].mean(axis=2).sum(axis=1)


def play(policy, p, *, tie_rate=0.0, watch=None):
    return jax.device_get(_play(policy, np.float32(p), float(tie_rate), watch))


@partial(jax.jit, static_argnames="watch")
def _play(policy, p, tie_rate, watch):
    def duel(key, state, t):
        context = jd.Context(t)
        state, arms = policy.select(random.fold_in(key, 2 * t), state, context)
        win, tie = random.uniform(random.fold_in(key, 2 * t + 1), (2,))
        has_won = win < p[arms[0], arms[1]]
        ranks = jnp.stack([~has_won, has_won]) & (tie >= tie_rate) & (arms[0] != arms[1])
        feedback = jd.Feedback(ranks.astype(jnp.int32))
        seen = (arms, feedback.first_score, watch and watch(state))
        return policy.update(state, context, arms, feedback), seen

    def one_round(states, t):
        states, (arms, scores, watched) = jax.vmap(duel, (0, 0, None))(keys, states, t)
        return states, (arms, scores[0], jax.tree.map(lambda leaf: leaf[0], watched))

    starts, keys = random.fold_in(jax.random.key(0), jnp.arange(2 * N_RUNS).reshape(2, -1))
    states = jax.vmap(policy.init, (0, None))(starts, jd.Spec(K, HORIZON))
    states, (arms, scores, watched) = jax.lax.scan(one_round, states, jnp.arange(HORIZON))
    recommended = jax.vmap(policy.recommend, (0, None))(states, jd.Context(HORIZON - 1))
    return Runs(arms.swapaxes(0, 1), scores, watched, recommended)
