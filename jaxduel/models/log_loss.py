"""The logistic loss with its first two derivatives, and the estimate that minimises it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxduel.core import checks
from jaxduel.core.kernels import matmul
from jaxduel.models.newton import Expansion, minimise


def log_loss_terms(
    margins: jax.Array, wins: jax.Array, losses: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The loss at each margin and its two derivatives, with full precision in the tails."""
    odds = jnp.exp(-jnp.abs(margins))
    likelier = 1 / (1 + odds)
    ahead = margins >= 0
    expected, upsets = jnp.where(ahead, wins, losses), jnp.where(ahead, losses, wins)
    loss = (wins + losses) * jnp.log1p(odds) + upsets * jnp.abs(margins)
    slope = jnp.where(ahead, likelier, -likelier) * (upsets - expected * odds)
    return loss, slope, (wins + losses) * odds * likelier * likelier


def expand_log_loss(
    columns: jax.Array,
    wins: jax.Array,
    losses: jax.Array,
    theta: jax.Array,
    basis: jax.Array | None = None,
) -> Expansion:
    """The summed loss of `[d, n]` examples, each with `[n]` weights of winning and losing.

    Its derivatives are along the columns of `basis`, if one is given.
    """
    loss, slope, curvature = log_loss_terms(matmul(theta, columns), wins, losses)
    columns = columns if basis is None else matmul(basis.T, columns)
    hessian = matmul(columns * curvature, columns.T)
    return Expansion(jnp.sum(loss), matmul(columns, slope), hessian)


def expand_ridge(ridge: jax.Array | float, theta: jax.Array) -> Expansion:
    """The penalty ridge/2·‖θ‖²."""
    identity = jnp.eye(theta.size, dtype=theta.dtype)
    return Expansion(ridge / 2 * jnp.sum(jnp.square(theta)), ridge * theta, ridge * identity)


class LogisticFit(NamedTuple):
    """What `fit_logistic` returns.

    Attributes:
        theta: `[d]` θ.
        hessian: `[d, d]`, of the objective at θ, ridge included.
        converged: With `ridge=0`, false unless the minimum exists and is unique.
    """

    theta: jax.Array
    hessian: jax.Array
    converged: jax.Array


def fit_logistic(
    x: ArrayLike, y: ArrayLike, *, weights: ArrayLike | None = None, ridge: float = 1.0
) -> LogisticFit:
    """Minimises the summed log-loss plus ridge/2·‖θ‖², by damped Newton iterations.

    It works under `jit` and `vmap`. Where every row sums to 0, as in a Bradley-Terry fit, adding a
    constant to θ changes no prediction, and the θ that sums to 0 is returned.

    Args:
        x: `[n, d]` features. For duels, the first arm's minus the second's.
        y: `[n]` outcomes in [0, 1]; a tie is ½.
        weights: `[n]`, not negative; 1 by default.
        ridge: The penalty's strength, which may be 0; 1/C in scikit-learn.
    """
    x, y = checks.float_array("x", x, "[n, d]"), checks.float_array("y", y, "[n]")
    weights = np.ones(y.shape) if weights is None else checks.float_array("weights", weights, "[n]")
    _check_examples(x, y, weights)
    checks.check_number("ridge", ridge, at_least=0)
    fit = _fit(*(jnp.asarray(value, float) for value in (x, y, weights, ridge)))
    if not checks.is_traced(fit.hessian) and not np.isfinite(fit.hessian).all():
        raise ValueError(f"x is too large for {fit.hessian.dtype}; rescale its columns")
    return fit


@jax.jit
def _fit(x: jax.Array, y: jax.Array, weights: jax.Array, ridge: jax.Array) -> LogisticFit:
    def expand(theta: jax.Array) -> Expansion:
        data = expand_log_loss(x.T, weights * y, weights * (1 - y), theta)
        return data.plus(expand_ridge(ridge, theta))

    spread = jnp.sum(weights[:, None] * jnp.square(x), axis=0)
    # If shifting θ by a constant leaves the loss unchanged, the Hessian is singular. A penalty on
    # the sum of θ mends that, and picks the minimum whose sum is 0.
    shift_free = jnp.all(jnp.sum(x, axis=1) == 0) & (ridge == 0)
    stiffness = jnp.where(shift_free, jnp.min(spread) / spread.size, 0)
    centring = Expansion.zero(spread.size)._replace(hessian=jnp.full((spread.size,) * 2, stiffness))

    minimum = minimise(lambda t: expand(t).plus(centring.moved(t)), jnp.zeros(spread.size))
    hessian = minimum.expansion.hessian
    unique = (ridge > 0) | _is_strictly_convex(hessian, spread)
    return LogisticFit(minimum.theta, hessian - centring.hessian, minimum.converged & unique)


def _is_strictly_convex(hessian: jax.Array, spread: jax.Array) -> jax.Array:
    """False if the data never varies in some direction, or is separable in one."""
    relative = hessian / jnp.sqrt(spread) / jnp.sqrt(spread)[:, None]
    floor = 16 * jnp.finfo(hessian.dtype).eps * jnp.eye(spread.size)
    return jnp.all(jnp.isfinite(jnp.linalg.cholesky(relative - floor)))


def _check_examples(
    x: np.ndarray | jax.Array, y: np.ndarray | jax.Array, weights: np.ndarray | jax.Array
) -> None:
    if x.ndim != 2 or y.shape != x.shape[:1] or weights.shape != y.shape:
        raise ValueError(
            "x must be [n, d], and y and weights [n]; "
            f"got shapes {x.shape}, {y.shape} and {weights.shape}"
        )
    for name, values in (("x", x), ("y", y), ("weights", weights)):
        checks.check_finite(name, values)
    if not checks.is_traced(y) and np.any(np.abs(np.asarray(y) - 0.5) > 0.5):
        raise ValueError("y must lie in [0, 1]: 1 for a win, 0 for a loss, 0.5 for a tie")
    if not checks.is_traced(weights) and np.any(np.asarray(weights) < 0):
        raise ValueError("weights must not be negative")
