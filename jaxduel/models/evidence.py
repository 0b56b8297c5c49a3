"""The duels that a model keeps for its refits: a history on fresh arms, and counts on fixed ones.

Both kinds have the same methods, in which `t` is always the latest round.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxduel.core.contract import Spec
from jaxduel.core.kernels import computed_once, matmul
from jaxduel.core.subsets import Duels, n_duels
from jaxduel.models.log_loss import expand_log_loss, log_loss_terms
from jaxduel.models.newton import Expansion

_BLOCK = 128  # Rounds are stored in blocks of this many, so that a refit can skip the empty ones.


class History(NamedTuple):
    """The latest duels between fresh arms. Once it is full, it starts again empty."""

    # [blocks, d + 2, duels a round, _BLOCK]: each duel's feature difference, wins and losses
    blocks: jax.Array
    discount: jax.Array | None

    @classmethod
    def empty(cls, spec: Spec, dim: int, n_rounds: int, discount: jax.Array | None) -> "History":
        """A history with room for at least `n_rounds` rounds."""
        return cls(jnp.zeros((-(-n_rounds // _BLOCK), dim + 2, n_duels(spec), _BLOCK)), discount)

    def add(self, t: jax.Array, duels: Duels, differences: jax.Array) -> "History":
        """Stores the duels of round `t`, with their `[d, n]` feature differences."""
        latest = jnp.concatenate([differences, duels.scores])[None, ..., None]
        block, place = jnp.divmod(self._slot(t), _BLOCK)
        start = (block, jnp.int32(0), jnp.int32(0), place)
        return self._replace(blocks=jax.lax.dynamic_update_slice(self.blocks, latest, start))

    def expand(self, t: jax.Array, features: jax.Array, theta: jax.Array) -> Expansion:
        """The log-loss of the stored duels at `theta`."""
        last = self._slot(t)

        def add_block(i: jax.Array, total: Expansion) -> Expansion:
            ages = last - i * _BLOCK - jnp.arange(_BLOCK)
            block = computed_once(self.blocks[i] * (ages >= 0))
            differences, outcomes = block[:-2].reshape(theta.size, -1), block[-2:]
            if self.discount is not None:
                outcomes *= jnp.exp(jnp.log(self.discount) * jnp.maximum(ages, 0))
            wins, losses = outcomes.reshape(2, -1)
            return total.plus(expand_log_loss(differences, wins, losses, theta))

        return jax.lax.fori_loop(0, last // _BLOCK + 1, add_block, Expansion.zero(theta.size))

    def is_full(self, t: jax.Array) -> jax.Array:
        """Whether the next round will start the history again."""
        return self._slot(t + 1) == 0

    def _slot(self, t: jax.Array) -> jax.Array:
        return t % (len(self.blocks) * _BLOCK)


class WinCounts(NamedTuple):
    """All duels between fixed arms, as a count for each pair. It never fills up."""

    half_wins: jax.Array  # [K, K]: 2 for each win of i over j, and 1 for each tie
    discount: jax.Array | None

    @classmethod
    def empty(cls, n_arms: int, discount: jax.Array | None, weighted: bool = False) -> "WinCounts":
        """Counts of 0, in integers where possible: float32 stops counting at 2²⁴."""
        whole = discount is None and not weighted
        return cls(jnp.zeros((n_arms, n_arms), jnp.uint32 if whole else float), discount)

    def add(self, t: jax.Array, duels: Duels, differences: jax.Array) -> "WinCounts":
        """Discounts the counts, and adds the duels of round `t`."""
        older = self.half_wins if self.discount is None else self.discount * self.half_wins
        winners = jnp.stack([duels.first, duels.second])
        halves = (2 * duels.scores).astype(older.dtype)
        return self._replace(half_wins=older.at[winners, winners[::-1]].add(halves))

    def expand(self, t: jax.Array, features: jax.Array, theta: jax.Array) -> Expansion:
        """The log-loss of the counted duels at `theta`, given `[d, K]` features."""
        features = features - features[:, :1]  # An offset that all share would cost precision.
        scores = matmul(theta, features)
        wins = self.half_wins.astype(float) / 2
        # Each pair appears twice, so that every sum is a product along rows, which vectorises.
        terms = log_loss_terms(scores[:, None] - scores, wins, computed_once(wins.T))
        loss, slope, curvature = map(computed_once, terms)
        ones = jnp.ones(len(wins))
        gradient = matmul(features, matmul(slope, ones))
        # The sum of curvature[i, j]·(xᵢ − xⱼ)(xᵢ − xⱼ)ᵀ is X·L·Xᵀ, for the graph's Laplacian L.
        spread = features.T * matmul(curvature, ones)[:, None] - matmul(curvature, features.T)
        return Expansion(jnp.sum(matmul(loss, ones)) / 2, gradient, matmul(features, spread))

    def is_full(self, t: jax.Array) -> jax.Array:
        return jnp.array(False)
