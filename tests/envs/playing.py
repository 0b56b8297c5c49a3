"""Plays given duels in an environment, with programs that compile far faster than the engine's."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import jaxduel as jd


class Scripted(jd.Policy):
    """For the few tests that need the engine."""

    arms: Any  # [n, 2], repeated for ever

    def init(self, key, spec):
        return ()

    def select(self, key, state, context):
        return state, jnp.asarray(self.arms)[context.t % len(self.arms)]

    def update(self, state, context, arms, feedback):
        return state

    def recommend(self, state, context):
        return jnp.asarray(self.arms)[context.t % len(self.arms), 0]


class Run(NamedTuple):
    regret: np.ndarray  # [T], cumulative
    traces: dict  # the diagnostics and "features" of each round
    env_state: Any


def key_data(n, seed=0):
    """`n` keys, drawn on the host so that no program compiles a hash to split them."""
    return np.random.default_rng(seed).integers(2**32, size=(n, 2), dtype=np.uint32)


def play(env, arms, seed=0):
    """One run of the `[T, q]` queries."""
    arms = np.asarray(arms, np.int32)
    costs, traces, state = jax.device_get(_play(env, arms, key_data(len(arms) + 1, seed)))
    return Run(np.cumsum(costs, dtype=float), traces, state)


@jax.jit
def _play(env, arms, data):
    def one_round(state, inputs):
        key, t, query = inputs
        state, context = env.observe(key, state, t)
        state, cost = env.settle(state, query)
        return state, (cost, {**env.diagnostics(state), "features": context.features})

    keys = jax.random.wrap_key_data(data)
    state = env.init(keys[0], env.spec(len(arms)))
    state, played = jax.lax.scan(one_round, state, (keys[1:], jnp.arange(len(arms)), arms))
    return *played, state


def observed(env, n_runs=1, n_rounds=2):
    """`[runs, rounds, K, d]` features and `[runs, rounds, K]` scores, in float64."""
    runs = [play(env, [[0, 1]] * n_rounds, seed).traces for seed in range(n_runs)]
    return [np.array([run[name] for run in runs], float) for name in ("features", "scores")]


def uniform_regrets(env, horizon, n_runs):
    """Each run's final regret when every duel is a uniform pair of different arms."""
    n_arms, rng = env.spec(horizon).n_arms, np.random.default_rng(0)
    first = rng.integers(n_arms, size=(n_runs, horizon))
    arms = np.stack([first, (first + rng.integers(1, n_arms, first.shape)) % n_arms], axis=-1)
    return np.array([play(env, arms[seed], seed).regret[-1] for seed in range(n_runs)])


def state_at(env, t, horizon):
    key = jax.random.wrap_key_data(key_data(1)[0])
    return env.observe(key, env.init(key, env.spec(horizon)), jnp.int32(t))[0]


def regrets(env, queries, t=0, horizon=1):
    """The regret of each query in round `t`."""
    return np.asarray(_regrets(env, np.asarray(queries), t, horizon))


@functools.partial(jax.jit, static_argnums=3)
def _regrets(env, queries, t, horizon):
    return jax.vmap(env.regret, (None, 0))(state_at(env, t, horizon), queries)


def rankings(env, query, n, t=0, horizon=1):
    """`[n, q]` independent answers to one query in round `t`."""
    return np.asarray(_rankings(env, np.asarray(query), key_data(n), t, horizon))


@functools.partial(jax.jit, static_argnums=4)
def _rankings(env, query, data, t, horizon):
    respond = jax.vmap(env.respond, (0, None, None))
    return respond(jax.random.wrap_key_data(data), state_at(env, t, horizon), query).ranks


def random_arms(n_arms, horizon):
    return np.random.default_rng(0).integers(n_arms, size=(horizon, 2))


def arbitrary_matrices(n_matrices, n_arms, seed=0):
    leads = np.triu(np.random.default_rng(seed).uniform(-0.45, 0.45, (n_matrices, n_arms, n_arms)))
    return 0.5 + leads - leads.swapaxes(1, 2)
