"""Dueling EXP3.P."""

import math
from dataclasses import KW_ONLY
from typing import Any

import jax

from jaxduel.core.contract import Context, Feedback, Spec
from jaxduel.core.defaults import option_values, where_none
from jaxduel.policies.nonstationary.exponential_weights import (
    MIN_GAMMA,
    Exp3Policy,
    Exp3State,
    check_rate,
    rewards_of_sides,
)


class Dex3P(Exp3Policy):
    """Two EXP3.P learners duel, and each is rewarded by its own win.

    Each side draws its arm from p = (1 − γ)·w / Σw + γ / K. With o its score, it multiplies every
    weight wᵢ by exp(η·(o·1[it played i] + β) / pᵢ). A tie or a self-duel scores ½.

    Preferences may change at will, but it competes with the best fixed arm: to follow a changing
    winner, use `Dex3S`. Assumes fixed arms, and ignores features.

    DEX3.P is from Saha and Gupta, "Optimal and Efficient Dynamic Regret Algorithms for
    Non-Stationary Dueling Bandits" (ICML 2022), of which only the abstract was read. The update
    and the defaults are the standard EXP3.P's, with the constants that public implementations
    take from Bubeck and Cesa-Bianchi (2012). The paper's own constants may differ.

    Attributes:
        eta: η, the learning rate; 0.95·√(ln K / KT) by default.
        gamma: γ, the part of play that is uniform; 1.05·√(K·ln K / T) by default, and at most 1.
        beta: β, the optimism of the estimates; √(ln K / KT) by default.
    """

    _: KW_ONLY
    eta: float | None = None
    gamma: float | None = None
    beta: float | None = None

    def __post_init__(self) -> None:
        check_rate("eta", self.eta)
        check_rate("gamma", self.gamma, MIN_GAMMA)
        check_rate("beta", self.beta)

    def default_constants(self, spec: Spec) -> dict[str, Any]:
        rate = math.sqrt(math.log(spec.n_arms) / spec.n_arms / spec.horizon)
        return where_none(self, eta=0.95 * rate, gamma=min(1, 1.05 * spec.n_arms * rate), beta=rate)

    def update(
        self, state: Exp3State, context: Context, arms: jax.Array, feedback: Feedback
    ) -> Exp3State:
        spec, weights = state
        eta, beta = option_values(self, spec, "eta", "beta")
        rewards = rewards_of_sides(arms, feedback, spec.n_arms)
        return Exp3State(spec, weights.multiply(eta * (rewards + beta) / weights.probabilities))
