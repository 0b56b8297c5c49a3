"""SAVAGE: Sensitivity Analysis of VAriables for Generic Exploration."""

import math
from dataclasses import KW_ONLY
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxduel.core import checks, random
from jaxduel.core.contract import Context, Feedback, Policy, Spec, require_duels
from jaxduel.core.kernels import when
from jaxduel.core.messages import check_choice
from jaxduel.core.pytree import static
from jaxduel.policies.finite import confidence
from jaxduel.policies.finite.choice import random_argmax, random_member
from jaxduel.policies.finite.counts import PairCounts

_DROPPED = 2**31 - 1  # stands for the duels of a pair that is no longer explored


class SAVAGEState(NamedTuple):
    counts: PairCounts
    level: jax.Array  # n·c(n)²
    sure_wins: jax.Array  # int32[K]
    sure_losses: jax.Array  # int32[K]
    fewest_duels: jax.Array  # int32[K], among each arm's pairs that are still explored
    tie_word: jax.Array  # settles, once for the run, which of equal Copeland winners it plays


class SAVAGE(Policy):
    """Duels in turn the pairs that can still change the winner, then plays the winner for ever.

    Each round it duels the least-dueled pair that is still explored. A pair is sure once its win
    rate after n duels is further from ½ than

        c(n) = √(ln(K·(K − 1)·T / δ) / 2n).

    The Condorcet form drops an arm, with all its pairs, at its first sure loss. The Copeland form
    drops a pair when it is sure, or when neither of its arms can still reach the most sure wins
    that any arm has. A round costs O(K), and O(K²) when a pair becomes sure.

    Assumes fixed arms and a known horizon T; the Condorcet form also a Condorcet winner, without
    which it commits to whichever arm is left. Ignores features.

    The algorithm is that of Urvoy, Clérot, Féraud and Naamane, "Generic Exploration and K-armed
    Voting Bandits" (ICML 2013), as read from `Alg_SAVAGE.cpp` in
    github.com/HuasenWu/DuelingBandits (both forms) and `policy_savage.hpp` in
    github.com/jkomiyama/duelingbanditlib, not from the paper. Those take the first of the
    least-dueled pairs; this draws an arm that has one, then its partner. A tied duel is half a win
    for each arm.

    Attributes:
        delta: δ, the chance of failure; 1/T if None.
        winner: The form: "condorcet" or "copeland".
    """

    _: KW_ONLY
    delta: float | None = None
    winner: str = static("condorcet")

    def __post_init__(self) -> None:
        if self.delta is not None:
            checks.check_number("delta", self.delta, above=0, at_most=1)
        check_choice("winner", self.winner, ("condorcet", "copeland"))

    def init(self, key: jax.Array, spec: Spec) -> SAVAGEState:
        require_duels(self, spec)
        n_arms, horizon = spec.n_arms, spec.horizon
        delta = 1 / horizon if self.delta is None else self.delta
        level = (math.log(n_arms * (n_arms - 1) * horizon) - jnp.log(delta)) / 2
        zeros = jnp.zeros(n_arms, jnp.int32)
        return SAVAGEState(PairCounts.empty(n_arms), level, zeros, zeros, zeros, random.bits(key))

    def select(
        self, key: jax.Array, state: SAVAGEState, context: Context
    ) -> tuple[SAVAGEState, jax.Array]:
        first_word, second_word = random.words(key, 2)
        fewest = jnp.min(state.fewest_duels)
        first = random_member(first_word, state.fewest_duels == fewest)
        second = random_member(second_word, self._explored_duels(state, first) == fewest)
        return state, jnp.where(fewest == _DROPPED, _winner(state), jnp.stack([first, second]))

    def update(
        self, state: SAVAGEState, context: Context, arms: jax.Array, feedback: Feedback
    ) -> SAVAGEState:
        arms = jnp.asarray(arms)
        counts = state.counts.add(arms, feedback)
        # A sure pair is never dueled again, so it is counted once.
        has_won = confidence.pair_sure_levels(counts, arms) > state.level
        state = state._replace(
            counts=counts,
            sure_wins=state.sure_wins.at[arms].add(has_won),
            sure_losses=state.sure_losses.at[arms].add(has_won[::-1]),
        )
        every_arm = jnp.arange(state.fewest_duels.size)
        fewest_duels = when(
            jnp.any(has_won),
            lambda _, state: jnp.min(self._explored_duels(state, every_arm), axis=1),
            state.fewest_duels.at[arms].set(jnp.min(self._explored_duels(state, arms), axis=1)),
            state,
        )
        return state._replace(fewest_duels=fewest_duels)

    def recommend(self, state: SAVAGEState, context: Context) -> jax.Array:
        contenders = self._contenders(state)
        opponents = contenders if self.winner == "condorcet" else True
        is_over = jnp.min(state.fewest_duels) == _DROPPED
        leader = state.counts.copeland_winner(contenders, opponents)
        return jnp.where(is_over, _winner(state), leader)

    def _contenders(self, state: SAVAGEState) -> jax.Array:
        """`bool[K]` the arms that may still be the winner."""
        if self.winner == "condorcet":
            return state.sure_losses == 0
        return state.sure_losses.size - 1 - state.sure_losses >= jnp.max(state.sure_wins)

    def _explored_duels(self, state: SAVAGEState, arms: jax.Array) -> jax.Array:
        """The duels of `arms` against every arm; `_DROPPED` where the winner is independent."""
        contenders = self._contenders(state)
        own = contenders[arms][..., None]
        if self.winner == "condorcet":
            explored = own & contenders
        else:
            undecided = jnp.abs(confidence.sure_level(*state.counts.rows(arms))) <= state.level
            explored = (own | contenders) & undecided
        is_pair = arms[..., None] != jnp.arange(contenders.size)
        return jnp.where(explored & is_pair, state.counts.duels[arms], _DROPPED)


def _winner(state: SAVAGEState) -> jax.Array:
    return random_argmax(state.tie_word, -state.sure_losses)
