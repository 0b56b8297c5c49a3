"""One seed as a pure function."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxduel.core.checks import check_instance
from jaxduel.core.contract import Environment, Policy, Spec
from jaxduel.core.features import check_units_on
from jaxduel.engine.round import Run, play_and_record, start_run
from jaxduel.engine.survey import checked_record, survey


class Rollout(NamedTuple):
    """One run, as `rollout` returns it.

    Attributes:
        regret: `[horizon]` cumulative regret. It is NaN from the first arm out of range.
        traces: A `[horizon, ...]` array for each name in `record`.
        env_state: The environment's state after the last round.
        policy_state: The policy's state after the last round.
    """

    regret: jax.Array
    traces: dict[str, jax.Array]
    env_state: Any
    policy_state: Any


def rollout(
    env: Environment, policy: Policy, key: jax.Array, horizon: int, *, record: Sequence[str] = ()
) -> Rollout:
    """Plays one run, and keeps every round's regret. Pure, for your own `jit` and `vmap`.

    Args:
        env: The problem.
        policy: The algorithm.
        key: Any JAX key. `run_key(seed, i)` gives the problem of run i in `simulate`.
        horizon: The number of rounds; static under `jit`.
        record: Names of per-round traces: "arms", "ranks", "features", or any diagnostic.
    """
    check_instance("env", env, Environment)
    check_instance("policy", policy, Policy)
    check_units_on(env, policy)
    spec = env.spec(horizon)
    offered = survey(env, policy, spec).traces
    return _rollout(env, policy, spec, key, checked_record(record, list(offered)))


@partial(jax.jit, static_argnames="record")
def _rollout(
    env: Environment, policy: Policy, spec: Spec, key: jax.Array, record: tuple[str, ...]
) -> Rollout:
    def step(run: Run, t: jax.Array) -> tuple[Run, Any]:
        run, traces = play_and_record(env, policy, spec, record, run, t)
        return run, (jnp.where(run.arms_valid, run.regret, jnp.nan), traces)

    rounds = jnp.arange(spec.horizon, dtype=jnp.int32)
    run, (regret, traces) = jax.lax.scan(step, start_run(env, policy, spec, key), rounds)
    return Rollout(regret, traces, run.env_state, run.policy_state)
