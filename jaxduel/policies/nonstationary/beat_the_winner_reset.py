"""Beat the Winner Reset."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxduel.core import random
from jaxduel.core.contract import Context, Feedback, Policy, Spec, require_duels


class BeatTheWinnerResetState(NamedTuple):
    incumbent: jax.Array
    queue: jax.Array  # int32[K − 1], the other arms, in a circular buffer
    front: jax.Array  # the challenger's place in the queue
    wins_needed: jax.Array  # ℓ
    half_wins: jax.Array  # int32[2] in this match: the incumbent's, then the challenger's
    restarts: jax.Array


class BeatTheWinnerReset(Policy):
    """An incumbent meets each other arm in turn, in matches that grow while it keeps winning.

    Arms start in a random queue. A match goes to the first arm with ℓ wins, and the loser joins
    the back of the queue. ℓ starts at 1, grows by 1 when the incumbent wins, and is reset to 1
    when it loses. It has no options, and does not use the horizon.

    It targets weak regret: it never duels an arm against itself, so its average regret is linear.
    Assumes fixed arms and a Condorcet winner in every phase, and ignores features.

    From Kolpaczki, Hüllermeier and Bengs, "Piecewise-Stationary Dueling Bandits" (TMLR 2024), of
    which only the opening was read, so the paper's match lengths may differ. This follows
    `BeatTheWinner.java` in github.com/kolpaczki/Piecwise-Stationary-Dueling-Bandits. That code has
    no ties; here one is half a win for each arm, and the incumbent keeps a drawn match.
    """

    def init(self, key: jax.Array, spec: Spec) -> BeatTheWinnerResetState:
        require_duels(self, spec)
        order = jnp.argsort(random.bits(key, (spec.n_arms,))).astype(jnp.int32)
        zero, no_wins = jnp.int32(0), jnp.zeros(2, jnp.int32)
        return BeatTheWinnerResetState(order[0], order[1:], zero, zero + 1, no_wins, zero)

    def select(
        self, key: jax.Array, state: BeatTheWinnerResetState, context: Context
    ) -> tuple[BeatTheWinnerResetState, jax.Array]:
        return state, jnp.stack([state.incumbent, state.queue[state.front]])

    def update(
        self, state: BeatTheWinnerResetState, context: Context, arms: jax.Array, feedback: Feedback
    ) -> BeatTheWinnerResetState:
        incumbent, queue, front, wins_needed, half_wins, restarts = state
        # Each arm gets 2 half-wins for a win, 1 for a tie and 0 for a loss.
        half_wins = half_wins + (1 + jnp.sign(feedback.ranks[::-1] - feedback.ranks))
        has_enough = half_wins >= 2 * wins_needed
        incumbent_won, challenger_won = has_enough[0], has_enough[1] & ~has_enough[0]
        is_over = incumbent_won | challenger_won
        # The loser is left in the front place, which becomes the back when `front` moves on.
        return BeatTheWinnerResetState(
            incumbent=jnp.where(challenger_won, queue[front], incumbent),
            queue=jnp.where(challenger_won & (jnp.arange(queue.size) == front), incumbent, queue),
            front=(front + is_over) % queue.size,
            wins_needed=jnp.where(challenger_won, 1, wins_needed + incumbent_won),
            half_wins=jnp.where(is_over, 0, half_wins),
            restarts=restarts + challenger_won,
        )

    def recommend(self, state: BeatTheWinnerResetState, context: Context) -> jax.Array:
        """The incumbent."""
        return state.incumbent

    def diagnostics(self, state: BeatTheWinnerResetState) -> dict[str, jax.Array]:
        """The `incumbent`, and `restarts`, the number of times that it has changed."""
        return {"restarts": state.restarts, "incumbent": state.incumbent}
