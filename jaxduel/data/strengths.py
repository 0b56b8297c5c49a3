"""The Bradley-Terry fit: arm i beats arm j with probability σ(θᵢ − θⱼ)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxduel.core import checks
from jaxduel.core.kernels import matmul
from jaxduel.core.messages import Option, OptionError
from jaxduel.data.tally import Tally, some_groups
from jaxduel.models.log_loss import log_loss_terms
from jaxduel.models.newton import Expansion, minimise

FALLBACK_RIDGE = 1.0

_Z_95 = 1.959963984540054
_DECIMALS = 10  # so that arms which the data cannot tell apart tie exactly


class Strengths(NamedTuple):
    theta: np.ndarray  # [K] log-strengths, which sum to 0
    radius: np.ndarray  # [K] half the width of each 95% Wald interval
    ridge: float

    @property
    def order(self) -> np.ndarray:
        """The arms, strongest first."""
        return np.argsort(-self.theta, kind="stable")

    @property
    def probabilities(self) -> np.ndarray:
        return 0.5 + np.tanh((self.theta[:, None] - self.theta) / 2) / 2


def fit_strengths(tally: Tally, ridge: float, arms: np.ndarray | None = None) -> Strengths:
    """Minimises the summed log-loss plus ridge/2·‖θ‖², and keeps `arms`, which are all by default.

    Without a ridge, `arms` need only be in one group within which wins lead both ways. The rest
    are infinitely far from that group, and so say nothing of the gaps inside it.
    """
    checks.check_number("ridge", ridge, at_least=0)
    everyone = np.arange(len(tally.names))
    arms = everyone if arms is None else arms
    fitted = np.isin(everyone, everyone if ridge else _one_group(tally, arms))
    wins = tally.wins * np.outer(fitted, fitted)
    # The loss ignores a shift of all θ. Penalising their sum makes the Hessian invertible, and
    # changes no gap between arms.
    stiffness = (1 + wins.sum() / fitted.sum()) / fitted.sum()
    ridges, anchor = np.where(fitted, ridge, 1.0), np.sqrt(stiffness) * fitted
    with jax.enable_x64(True):
        theta, root, converged = map(np.asarray, _minimum(wins, ridges, anchor))
    if not converged:
        raise OptionError(
            f"the Bradley-Terry fit of {tally.source} does not converge with a ridge of "
            f"{ridge:g}; use a larger one, such as ",
            Option("ridge", max(FALLBACK_RIDGE, 10.0 * ridge)),
        )
    theta, root = (values[arms] - values[arms].mean(axis=0) for values in (theta, root))
    return Strengths(theta.round(_DECIMALS) + 0, _Z_95 * np.linalg.norm(root, axis=1), ridge)


def fit_with_fallback(tally: Tally, ridge: float | None = None) -> Strengths:
    """If no ridge is given, uses 0 where that fit exists, and `FALLBACK_RIDGE` otherwise."""
    if ridge is None:
        ridge = 0.0 if len(tally.groups("strong")) == 1 else FALLBACK_RIDGE
    return fit_strengths(tally, ridge)


@jax.jit
def _minimum(wins: jax.Array, ridges: jax.Array, anchor: jax.Array) -> tuple[jax.Array, ...]:
    """Newton's method on the `[K, K]` wins. `fit_logistic` would need K numbers for every pair."""

    def expand(theta: jax.Array) -> Expansion:
        loss, slope, curvature = log_loss_terms(theta[:, None] - theta, wins, wins.T)
        laplacian = jnp.diag(curvature.sum(axis=1)) - curvature
        # Summing before squaring keeps rounding errors below what the last steps gain.
        offset = matmul(anchor, theta)
        total = (loss.sum() + matmul(ridges, theta**2) + offset**2) / 2  # each pair appears twice
        gradient = slope.sum(axis=1) + ridges * theta + offset * anchor
        return Expansion(total, gradient, laplacian + jnp.diag(ridges) + jnp.outer(anchor, anchor))

    minimum = minimise(expand, jnp.zeros(len(wins)))
    return minimum.theta, minimum.inverse_root, minimum.converged


def _one_group(tally: Tally, arms: np.ndarray) -> np.ndarray:
    groups = _holding(tally.groups("strong"), arms)
    if len(groups) > 1:
        cause = f"has no Bradley-Terry fit without a ridge: {_why_apart(tally, groups, arms)}"
        raise OptionError(f"{tally.source} {cause}; use ", Option("ridge", FALLBACK_RIDGE))
    return groups[0]


def _why_apart(tally: Tally, groups: list[np.ndarray], arms: np.ndarray) -> str:
    def listed(some: list[np.ndarray]) -> str:
        return some_groups([tally.named(np.intersect1d(group, arms)) for group in some])

    islands = _holding(tally.groups(), arms)
    if len(islands) > 1:
        return f"{len(islands):,} groups never meet: {listed(islands)}"
    everyone = np.concatenate(groups)
    losses = [tally.wins[np.ix_(np.setdiff1d(everyone, group), group)].sum() for group in groups]
    unbeaten = [group for group, n_lost in zip(groups, losses, strict=True) if not n_lost]
    beaten = [group for group, n_lost in zip(groups, losses, strict=True) if n_lost]
    if not beaten:
        return f"wins lead only one way, or no way, between {listed(groups)}"
    return f"{listed(unbeaten)} never lost to or tied with {listed(beaten)}"


def _holding(groups: list[np.ndarray], arms: np.ndarray) -> list[np.ndarray]:
    """The groups that hold any of `arms`."""
    wanted = set(arms.tolist())
    return [group for group in groups if not wanted.isdisjoint(group.tolist())]
