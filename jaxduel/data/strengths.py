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
_PRIOR_ARMS = 4  # imagined arms that spread as `FALLBACK_RIDGE` expects, so that few decide little
_DECIMALS = 10  # so that arms which the data cannot tell apart tie exactly


class Strengths(NamedTuple):
    theta: np.ndarray  # [K] log-strengths, which sum to 0
    root: np.ndarray  # root·rootᵀ is their covariance, if comparisons are independent
    ridge: float

    @property
    def order(self) -> np.ndarray:
        """The arms, strongest first."""
        return np.argsort(-self.theta, kind="stable")

    @property
    def probabilities(self) -> np.ndarray:
        return 0.5 + np.tanh((self.theta[:, None] - self.theta) / 2) / 2

    def radius(self, tally: Tally) -> np.ndarray:
        """`[K]` half the width of each 95% interval, or NaN where the data gives none."""
        from scipy.special import stdtrit

        if not tally.has_counts:
            return np.full(len(self.theta), np.nan)
        if tally.rankings is None:
            return _Z_95 * np.linalg.norm(self.root, axis=1)
        # The pairs of a ballot move together, so this is the sandwich with a cluster for each
        # voter. Its spread is itself estimated from the voters, hence Student's quantile.
        bread = self.root @ self.root.T
        meat = tally.rankings.gradient_products(self.probabilities)
        variance = ((bread @ meat + self.ridge * bread) * bread).sum(axis=1).clip(0)
        n_voters = tally.rankings.n_witnesses()
        freedom = np.where(n_voters > 1, n_voters - 1, np.nan)
        return stdtrit(freedom, 0.975) * np.sqrt(variance * n_voters / freedom)


def fit_strengths(
    tally: Tally, ridge: float, arms: np.ndarray | None = None, mean: np.ndarray | None = None
) -> Strengths:
    """Minimises the summed log-loss plus ridge/2·‖θ − mean‖², and keeps `arms`, or else all.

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
    mean = np.zeros(len(wins)) if mean is None else mean
    with jax.enable_x64(True):
        theta, root, converged = map(np.asarray, _minimum(wins, ridges, anchor, mean))
    if not converged:
        raise OptionError(
            f"the Bradley-Terry fit of {tally.source} does not converge with a ridge of "
            f"{ridge:g}; use a larger one, such as ",
            Option("ridge", max(FALLBACK_RIDGE, 10.0 * ridge)),
        )
    theta, root = (values[arms] - values[arms].mean(axis=0) for values in (theta, root))
    return Strengths(theta.round(_DECIMALS) + 0, root, ridge)


def fallback_ridge(tally: Tally) -> float:
    """0 where that fit exists, and `FALLBACK_RIDGE` otherwise."""
    return 0.0 if len(tally.groups("strong")) == 1 else FALLBACK_RIDGE


def fit_with_fallback(tally: Tally, ridge: float | None = None) -> Strengths:
    return fit_strengths(tally, fallback_ridge(tally) if ridge is None else ridge)


def fit_with_prior(tally: Tally) -> Strengths:
    """Uses `FALLBACK_RIDGE`, or a larger ridge where many arms prove to be close in strength.

    A ridge is the precision of a normal prior on θ. Among close arms, one that is too small lets a
    newcomer's few wins lift it above them all. This takes one step of MacKay's update, and rounds
    down, for labels. Against ballots, the ridge instead grows as much as their pairs overcount.
    """
    if tally.rankings:
        return fit_strengths(tally, FALLBACK_RIDGE * int(tally.rankings.design_effect()))
    fit = fit_strengths(tally, FALLBACK_RIDGE)
    n_measured = len(fit.theta) - 1 - FALLBACK_RIDGE * np.square(fit.root).sum()
    precision = (n_measured + _PRIOR_ARMS) / (fit.theta @ fit.theta + _PRIOR_ARMS / FALLBACK_RIDGE)
    ridge = float(np.floor(precision))
    return fit_strengths(tally, ridge) if ridge > FALLBACK_RIDGE else fit


@jax.jit
def _minimum(
    wins: jax.Array, ridges: jax.Array, anchor: jax.Array, mean: jax.Array
) -> tuple[jax.Array, ...]:
    """Newton's method on the `[K, K]` wins. `fit_logistic` would need K numbers for every pair."""

    def expand(theta: jax.Array) -> Expansion:
        loss, slope, curvature = log_loss_terms(theta[:, None] - theta, wins, wins.T)
        laplacian = jnp.diag(curvature.sum(axis=1)) - curvature
        # Summing before squaring keeps rounding errors below what the last steps gain.
        offset, moved = matmul(anchor, theta), theta - mean
        total = (loss.sum() + matmul(ridges, moved**2) + offset**2) / 2  # each pair appears twice
        gradient = slope.sum(axis=1) + ridges * moved + offset * anchor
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
