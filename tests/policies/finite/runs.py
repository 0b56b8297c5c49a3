"""Runs on a matrix that keep every duel, to be replayed against a reference.

All runs of one policy class with the same K and horizon share a compiled program.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import stats

import jaxduel as jd
from jaxduel.core import random
from tests.reference.matrices import arithmetic

_TILE = 16  # the runs that one call of the program plays

# Nine arms, of which arm 0 is best.
ARITHMETIC = arithmetic(9)
CERTAIN_9 = 0.5 + np.sign(ARITHMETIC - 0.5) / 2
EVEN_9 = np.full((9, 9), 0.5)
# Arm 0 loses only to the last arm, and every other arm loses at least twice.
NO_CONDORCET = 0.5 + 0.3 * np.sign(ARITHMETIC - 0.5)
NO_CONDORCET[[0, 1], [8, 7]], NO_CONDORCET[[8, 7], [0, 1]] = 0.2, 0.8
# Each arm beats the next four, going round, so all are Copeland winners.
CYCLE = np.array([np.roll([0.5] + 4 * [0.8] + 4 * [0.2], arm) for arm in range(9)])

# Five arms. Arm 3 is best, then 1, 4, 0 and 2, so that a policy gains nothing by favouring an end.
PLACES, BEST = np.array([3, 1, 4, 0, 2]), 3
ORDERED = 0.5 + 0.45 * np.tanh(0.6 * (PLACES - PLACES[:, None]))
ORDERED_GAPS = ORDERED[BEST] - 0.5
CERTAIN_5 = 0.5 + np.sign(ORDERED - 0.5) / 2
EVEN_5 = np.full((5, 5), 0.5)

TWO_ARMS = np.array([[0.5, 0], [1, 0.5]])


class Runs(NamedTuple):
    arms: np.ndarray  # [run, round, 2]
    scores: np.ndarray  # [run, round], the first arm's
    traces: dict  # [run, round, ...], the policy's diagnostics
    recommended: np.ndarray  # [run], at the end
    states: Any  # [round, ...], run 0's state after each `select`, if it was asked for

    def duels(self, run=0):
        """Each round of a run as (t, first, second, the first's score), with t from 1."""
        first, second = self.arms[run].T.tolist()
        return zip(range(1, len(first) + 1), first, second, self.scores[run].tolist(), strict=True)


def play(policy, p, horizon, *, n_rounds=None, n_runs=_TILE, tie_rate=0.0, keep_states=False):
    """Plays the first `n_rounds` of the horizon, by default all. `n_runs` is a multiple of 16."""
    n_rounds = n_rounds or horizon
    tiles = [
        _play_tile(policy, np.float32(p), float(tie_rate), n_rounds, tile, horizon, keep_states)
        for tile in range(n_runs // _TILE)
    ]
    rounds, recommended, states = zip(*jax.device_get(tiles), strict=True)
    by_run = jax.tree.map(lambda *x: np.hstack([a[:n_rounds] for a in x]).swapaxes(0, 1), *rounds)
    states = jax.tree.map(lambda leaf: leaf[:n_rounds], states[0])
    return Runs(*by_run, np.concatenate(recommended), states)


@partial(jax.jit, static_argnames=("horizon", "keep_states"))
def _play_tile(policy, p, tie_rate, n_rounds, tile, horizon, keep_states):
    @jax.jit
    @partial(jax.vmap, in_axes=(0, 0, None))
    def duel(key, state, t):
        context = jd.Context(t)
        state, arms = policy.select(random.fold_in(key, 2 * t), state, context)
        win, tie = random.uniform(random.fold_in(key, 2 * t + 1), (2,))
        has_won = win < p[arms[0], arms[1]]
        ranks = jnp.stack([~has_won, has_won]) & (tie >= tie_rate) & (arms[0] != arms[1])
        feedback = jd.Feedback(ranks.astype(jnp.int32))
        seen = (arms, feedback.first_score, policy.diagnostics(state))
        return policy.update(state, context, arms, feedback), seen, state if keep_states else None

    def one_round(states, t):
        states, seen, selected = duel(keys, states, t)
        return states, (seen, jax.tree.map(lambda leaf: leaf[0], selected))

    def play_and_keep(t, carry):
        states, row = one_round(carry[0], t)
        set_row = partial(jax.lax.dynamic_update_index_in_dim, index=t, axis=0)
        return states, jax.tree.map(set_row, carry[1], row)

    indices = 2 * _TILE * tile + jnp.arange(2 * _TILE).reshape(2, -1)
    starts, keys = random.fold_in(jax.random.key(0), indices)
    states = jax.vmap(policy.init, (0, None))(starts, jd.Spec(len(p), horizon))
    # Unlike a scan, this loop can stop early without a new program.
    row = jax.eval_shape(one_round, states, jnp.int32(0))[1]
    rows = jax.tree.map(lambda leaf: jnp.zeros((horizon, *leaf.shape), leaf.dtype), row)
    states, (seen, kept) = jax.lax.fori_loop(0, jnp.int32(n_rounds), play_and_keep, (states, rows))
    return seen, jax.vmap(policy.recommend, (0, None))(states, jd.Context(n_rounds - 1)), kept


def regret(arms, gaps, combine=np.mean):
    """`[run, round]` cumulative regret, where `combine` makes one of the two arms' gaps."""
    return np.cumsum(combine([gaps[arms[..., 0]], gaps[arms[..., 1]]], axis=0), axis=-1)


def replay(reference, runs, run, before_round=lambda t: None):
    """Requires every duel of a run to be one of `reference.duels()`.

    `before_round` is given the round, from 0. Returns the choices that were open, each as the
    place of the duel played and the number allowed.
    """
    choices = []
    for t, first, second, score in runs.duels(run):
        before_round(t - 1)
        allowed = reference.duels()
        assert (first, second) in allowed, f"round {t}"
        if len(allowed) > 1:
            choices.append((allowed.index((first, second)), len(allowed)))
        reference.update(first, second, score)
    return choices


def assert_uniform(choices):
    """Requires (place, number of options) pairs to look uniform."""
    places, sizes = np.transpose(choices)
    jitter = np.random.default_rng(0).random(len(places))
    assert stats.kstest((places + jitter) / sizes, "uniform").pvalue > 1e-3


def assert_frequencies(draws, chances):
    """Requires whole numbers to look drawn with these chances."""
    expected = len(draws) * np.array(chances)
    counts = np.bincount(draws, minlength=len(expected))
    assert np.all(counts[expected == 0] == 0)
    assert stats.chisquare(counts[expected > 0], expected[expected > 0]).pvalue > 1e-3
