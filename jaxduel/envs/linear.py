"""Scores that are linear in the features."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxduel.core import checks, random
from jaxduel.core.contract import Context, Spec
from jaxduel.core.kernels import matmul
from jaxduel.core.messages import check_choice
from jaxduel.core.pytree import static
from jaxduel.envs.scores import LINKS, ScoredEnvironment, finite_array

_DEFAULT_ARMS, _DEFAULT_DIM = 50, 10


class LinearState(NamedTuple):
    theta: jax.Array  # [d]
    features: jax.Array | None  # [d, K], on fixed arms
    scores: jax.Array  # [K], in this round


class Linear(ScoredEnvironment):
    """Arms are uniform in the unit ball, and score x·θ: the problem of Saha (2021).

    Feedback ranks the arms of a query by score plus noise. Regret is the best score minus the
    mean score of the arms played. The trace "scores" has each round's true scores.

    Attributes:
        n_arms: K; 50, unless `features` sets it.
        dim: d; 10, unless `features` or `theta` sets it.
        theta_norm: Each run draws θ uniformly on the sphere of this radius.
        fixed_arms: Draw the arms once for each run, not afresh in every round.
        subset_size: q, the number of arms in a query; at most K.
        n_ranked: How many of them the feedback ranks; 1 reveals only the winner.
        link: "logistic" (Plackett-Luce; a duel is won with probability σ(gap)) or "probit"
            (Gaussian noise; Φ(gap)).
        features: Your own `[K, d]` arms, which are then fixed, and the same in every run.
        theta: Your own `[d]` parameter, used as it is in every run, in place of `theta_norm`.
    """

    n_arms: int = static(None)
    dim: int = static(None)
    theta_norm: float = 1.0
    fixed_arms: bool = static(False)
    subset_size: int = static(2)
    n_ranked: int = static(1)
    _: dataclasses.KW_ONLY
    link: str = static("logistic")
    features: Any = None
    theta: Any = None

    def __post_init__(self) -> None:
        checks.check_number("theta_norm", self.theta_norm, at_least=0)
        check_choice("link", self.link, LINKS)
        if self.features is not None:
            features = finite_array("features", self.features, "[K, d]")
            self._set_sizes("features", n_arms=features.shape[0], dim=features.shape[1])
            vars(self).update(features=features, fixed_arms=True)
        if self.theta is not None:
            object.__setattr__(self, "theta", finite_array("theta", self.theta, "[d]"))
            self._set_sizes("theta", dim=self.theta.size)
            if not checks.is_traced(self.theta_norm) and self.theta_norm != 1:
                raise ValueError("give theta or theta_norm, not both: theta is used as it is")
        for name, default in (("n_arms", _DEFAULT_ARMS), ("dim", _DEFAULT_DIM)):
            if getattr(self, name) is None:
                object.__setattr__(self, name, default)
        self.spec(horizon=1)

    def spec(self, horizon: int) -> Spec:
        return Spec(
            self.n_arms, horizon, self.dim, self.subset_size, self.n_ranked, self.fixed_arms
        )

    def init(self, key: jax.Array, spec: Spec) -> LinearState:
        theta_key, arms_key = random.fold_in(key, jnp.arange(2))
        if self.theta is None:
            direction = random.normal(theta_key, (self.dim,))
            theta = self.theta_norm * direction / jnp.linalg.norm(direction)
        else:
            theta = jnp.asarray(self.theta, float)
        if not self.fixed_arms:
            return LinearState(theta, None, jnp.zeros(self.n_arms))
        if self.features is None:
            features = random.unit_ball(arms_key, self.n_arms, self.dim)
        else:
            features = jnp.asarray(self.features, float).T
        return LinearState(theta, features, matmul(theta, features))

    def observe(
        self, key: jax.Array, state: LinearState, t: jax.Array
    ) -> tuple[LinearState, Context]:
        if state.features is not None:
            return state, Context(t, state.features.T)
        features = random.unit_ball(key, self.n_arms, self.dim)
        return state._replace(scores=matmul(state.theta, features)), Context(t, features.T)

    def _set_sizes(self, source: str, **sizes: int) -> None:
        """Takes the sizes from the user's array `source`, unless other sizes were given."""
        for name, size in sizes.items():
            given = getattr(self, name)
            if given not in (None, size):
                raise ValueError(f"{source} implies {name}={size}, but {name}={given}")
            object.__setattr__(self, name, size)
