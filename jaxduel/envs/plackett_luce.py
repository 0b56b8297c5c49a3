"""Subsets of fixed arms, ranked by their scores."""

from dataclasses import KW_ONLY
from typing import Any

import jax
import jax.numpy as jnp

from jaxduel.core.contract import Context, Environment, Feedback, Spec
from jaxduel.core.pytree import static
from jaxduel.envs.scores import finite_array, rank_by_noisy_scores, score_regret


class PlackettLuce(Environment):
    """Arms have scores and no features; arm i wins a query with chance ∝ exp(`scores[i]`).

    The next places are drawn likewise from the other arms. With two arms a query, it is the
    Bradley-Terry model. Regret is as in `Linear`. The traces are "scores" and "winner".

    Attributes:
        scores: `[K]` log-strengths. They are copied.
        subset_size: q, the number of arms in a query.
        n_ranked: How many of them the feedback ranks; 1 reveals only the winner.
    """

    scores: Any
    _: KW_ONLY
    subset_size: int = static(2)
    n_ranked: int = static(1)

    def __post_init__(self) -> None:
        object.__setattr__(self, "scores", finite_array("scores", self.scores, "[K]"))
        self.spec(horizon=1)

    def spec(self, horizon: int) -> Spec:
        return Spec(self.scores.shape[-1], horizon, None, self.subset_size, self.n_ranked)

    def init(self, key: jax.Array, spec: Spec) -> None:
        return None

    def observe(self, key: jax.Array, state: None, t: jax.Array) -> tuple[None, Context]:
        return state, Context(t)

    def respond(self, key: jax.Array, state: None, arms: jax.Array) -> Feedback:
        return rank_by_noisy_scores(key, self._scores(), arms, self.n_ranked, "logistic")

    def regret(self, state: None, arms: jax.Array) -> jax.Array:
        return score_regret(self._scores(), arms)

    def diagnostics(self, state: None) -> dict[str, jax.Array]:
        return {"scores": self._scores(), "winner": jnp.argmax(self._scores()).astype(jnp.int32)}

    def _scores(self) -> jax.Array:
        return jnp.asarray(self.scores, float)
