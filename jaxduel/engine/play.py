"""One round of one run: the step that `rollout` and the tiles both repeat."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxduel.core.checks import check_choice
from jaxduel.core.contract import Context, Environment, Policy, Spec
from jaxduel.engine.keys import round_keys, split_streams


class Run(NamedTuple):
    """Everything that one run carries from round to round."""

    keys: jax.Array
    env_state: Any
    policy_state: Any
    features: jax.Array | None  # the last round's, on which `recommend` is judged
    regret: jax.Array
    regret_excess: jax.Array  # what rounding has added to `regret` (Kahan summation)
    arms_valid: jax.Array


def start(env: Environment, policy: Policy, spec: Spec, key: jax.Array) -> Run:
    streams = split_streams(key)
    env_state = env.init(streams.instance, spec)
    policy_state = policy.init(streams.policy_init, spec)
    features = None if spec.dim is None else jnp.zeros((spec.n_arms, spec.dim))
    zero = jnp.zeros(())
    run = Run(streams.rounds, env_state, policy_state, features, zero, zero, jnp.array(True))
    return jax.tree.map(jnp.asarray, strongly_typed(run))


def play_round(
    env: Environment, policy: Policy, spec: Spec, record: tuple[str, ...], run: Run, t: jax.Array
) -> tuple[Run, dict[str, jax.Array]]:
    """Plays round `t`, and returns those traces of `record` that this pair offers."""
    context_key, feedback_key, policy_key = round_keys(run.keys, t)
    env_state, context = env.observe(context_key, run.env_state, t)
    selected = policy.select(policy_key, run.policy_state, context)
    if isinstance(selected, jax.Array):  # a duel's two arms would unpack as a state and an arm
        raise ValueError(f"{type(policy).__name__}.select must return (state, arms), not one array")
    policy_state, arms = selected
    arms = as_query(policy, spec, arms)
    feedback = env.respond(feedback_key, env_state, arms)
    policy_state = policy.update(policy_state, context, arms, feedback)
    if policy_state is None and run.policy_state is not None:
        raise ValueError(f"{type(policy).__name__}.update must return the new state, got None")

    env_state, cost = env.settle(env_state, arms)
    increment = jnp.asarray(cost, float) - run.regret_excess
    regret = run.regret + increment
    run = Run(
        keys=run.keys,
        env_state=env_state,
        policy_state=policy_state,
        features=None if spec.dim is None else jnp.asarray(context.features, float),
        regret=regret,
        regret_excess=(regret - run.regret) - increment,
        arms_valid=run.arms_valid & jnp.all(_in_range(spec, arms)),
    )
    offered = _traces(env, policy, run, arms, feedback.ranks) if record else {}
    return run, {name: offered[name] for name in record if name in offered}


def judge_recommendation(
    env: Environment, policy: Policy, spec: Spec, run: Run, t: jax.Array
) -> jax.Array:
    """The regret of `recommend` in round `t`, the round just played; NaN if it is out of range."""
    arm = jnp.asarray(policy.recommend(run.policy_state, Context(t, run.features)), jnp.int32)
    regret = env.regret(run.env_state, jnp.full(spec.subset_size, arm))
    return jnp.where(_in_range(spec, arm), regret, jnp.nan)


def blank_traces(env: Environment, policy: Policy, spec: Spec, run: Run) -> dict[str, jax.Array]:
    """Every trace that this pair offers, for its shape and dtype."""
    slots = jnp.zeros(spec.subset_size, jnp.int32)
    return _traces(env, policy, run, slots, slots)


def checked_record(record: Any, offered: list[str]) -> tuple[str, ...]:
    names = (record,) if isinstance(record, str) else tuple(dict.fromkeys(record))
    for name in names:
        check_choice("record", name, offered)
    return names


def strongly_typed(tree: Any) -> Any:
    """Arrays of definite dtype, since a weak type that hardens in a loop traces it twice."""

    def harden(leaf: Any) -> Any:
        if not isinstance(leaf, jax.Array):  # on the host, which spares the device a call
            return np.asarray(leaf, jax.dtypes.result_type(leaf))
        return leaf.astype(leaf.dtype) if leaf.aval.weak_type else leaf

    return jax.tree.map(harden, tree)


def _traces(
    env: Environment, policy: Policy, run: Run, arms: jax.Array, ranks: jax.Array
) -> dict[str, jax.Array]:
    traces = {**env.diagnostics(run.env_state), **policy.diagnostics(run.policy_state)}
    traces.update(arms=arms, ranks=jnp.asarray(ranks, jnp.int32))
    if run.features is not None:
        traces["features"] = run.features
    return strongly_typed(traces)


def as_query(policy: Policy, spec: Spec, arms: jax.Array) -> jax.Array:
    arms = jnp.asarray(arms)
    if arms.shape != (spec.subset_size,) or not jnp.issubdtype(arms.dtype, jnp.integer):
        raise ValueError(
            f"{type(policy).__name__}.select must return subset_size={spec.subset_size} "
            f"integer arms, got {arms.dtype}{list(arms.shape)}"
        )
    return arms.astype(jnp.int32)


def _in_range(spec: Spec, arms: jax.Array) -> jax.Array:
    return (arms >= 0) & (arms < spec.n_arms)
