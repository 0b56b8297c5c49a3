"""The Gumbel reduction: a dueling policy as a learner for a bandit with numeric rewards."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxduel.core import random
from jaxduel.core.checks import check_instance
from jaxduel.core.contract import Environment, Feedback, Policy, Spec
from jaxduel.engine import play
from jaxduel.engine.keys import round_keys
from jaxduel.engine.survey import survey


class Reduction(NamedTuple):
    """T duels, and the 2T pulls that they are made of. Duel t is pulls 2t and 2t + 1."""

    duel_regret: jax.Array  # [T], cumulative; NaN from the first arm out of range
    reward_regret: jax.Array  # [2T], likewise
    arms: jax.Array  # [2T]
    rewards: jax.Array  # [2T]
    policy_state: Any


def gumbel_reduction(env: Environment, policy: Policy, key: jax.Array, horizon: int) -> Reduction:
    """Runs a dueling policy on a bandit whose reward is an arm's score plus Gumbel(0, 1) noise.

    Algorithm 2 of Saha (2021): pull one arm of the duel, pull the other, and tell the policy
    which reward was higher. Both pulls see one context set. An arm that duels itself is pulled
    twice and reported as a tie, as in every environment. Pure, for your own `jit` and `vmap`.

    Args:
        env: Gives the contexts and the scores, through a "scores" diagnostic as `Linear` has.
            Its own feedback is not used.
        policy: Any policy for duels.
        key: Any JAX key. The instance and contexts are those of `rollout` with this key.
        horizon: T, the number of duels; static under `jit`.
    """
    check_instance("env", env, Environment)
    check_instance("policy", policy, Policy)
    spec = env.spec(horizon)
    if spec.subset_size != 2:
        raise ValueError(f"the reduction is for duels, not subset_size={spec.subset_size}")
    env_state = survey(env, policy, spec).run.env_state
    if "scores" not in jax.eval_shape(env.diagnostics, env_state):
        raise ValueError(
            f"the reduction needs arms with scores, and {type(env).__name__} has no 'scores' "
            "diagnostic; use an environment such as Linear"
        )
    return _reduce(env, policy, spec, key)


@jax.jit
def _reduce(env: Environment, policy: Policy, spec: Spec, key: jax.Array) -> Reduction:
    run = play.start(env, policy, spec, key)

    def duel(states: Any, t: jax.Array) -> tuple[Any, Any]:
        context_key, noise_key, policy_key = round_keys(run.keys, t)
        env_state, context = env.observe(context_key, states[0], t)
        policy_state, arms = policy.select(policy_key, states[1], context)
        arms = play.as_query(policy, spec, arms)

        scores = env.diagnostics(env_state)["scores"]
        rewards = scores[arms] + random.gumbel(noise_key, (2,))
        first_wins = rewards[0] >= rewards[1]
        ranks = jnp.stack([~first_wins, first_wins]) & (arms[0] != arms[1])
        policy_state = policy.update(policy_state, context, arms, Feedback(ranks.astype(jnp.int32)))

        valid = jnp.all((arms >= 0) & (arms < spec.n_arms))
        duel_regret = jnp.where(valid, env.regret(env_state, arms), jnp.nan)
        pull_regrets = jnp.where(valid, jnp.max(scores) - scores[arms], jnp.nan)
        return (env_state, policy_state), (duel_regret, pull_regrets, arms, rewards)

    rounds = jnp.arange(spec.horizon, dtype=jnp.int32)
    states, played = jax.lax.scan(duel, (run.env_state, run.policy_state), rounds)
    duel_regret, pull_regret, arms, rewards = map(jnp.ravel, played)
    # XLA sums a prefix as a tree, so float32 does not stall as it would in a running total.
    return Reduction(jnp.cumsum(duel_regret), jnp.cumsum(pull_regret), arms, rewards, states[1])
