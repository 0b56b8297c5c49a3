"""The non-linear problems in Section 6 of Saha (2021), standardised over their domains.

The paper gives d=3 in its text and d=10 in a caption, but two of its functions have two variables.
"""

import abc
import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxduel.core import checks, random
from jaxduel.core.kernels import combine_rows
from jaxduel.core.pytree import static
from jaxduel.envs.cube import CubeEnvironment

_QUADRATURE_NODES = 256  # along each axis


class Coefficients(NamedTuple):
    quadratic: jax.Array  # [d, d]
    linear: jax.Array  # [d]
    constant: jax.Array


class Quadratic(CubeEnvironment):
    """Scores xᵀHx + w·x on [−1, 1]^d, standardised to mean 0 and variance 1.

    Each run draws the entries of H and w uniformly in [−1, 1]. Feedback and regret are those of
    `Linear`. The problem is from Section 6 of Saha (2021); the standardising is our choice.
    The other options are those of `Linear`.

    Attributes:
        n_arms: K.
        dim: d.
    """

    n_arms: int = static(50)
    dim: int = static(3)

    def _draw_theta(self, key: jax.Array) -> Coefficients:
        draws = 2 * random.uniform(key, (self.dim + 1, self.dim)) - 1
        h, w = draws[:-1], draws[-1]
        # The terms xᵢ², xᵢxⱼ and xᵢ are uncorrelated, with variances 4/45, 1/9 and 1/3.
        variance = (
            jnp.sum(jnp.square(jnp.diagonal(h))) * 4 / 45
            + jnp.sum(jnp.square(jnp.triu(h + h.T, 1))) / 9
            + jnp.sum(jnp.square(w)) / 3
        )
        sd = jnp.sqrt(variance)
        return Coefficients(h / sd, w / sd, -jnp.trace(h) / 3 / sd)

    def _scores(self, theta: Coefficients, features: jax.Array) -> jax.Array:
        slopes = combine_rows(theta.quadratic, features) + theta.linear[:, None]
        return jnp.sum(slopes * features, axis=0) + theta.constant


class _TestFunction(CubeEnvironment):
    """A test function of optimisation on the square. The lower its cost, the higher the score."""

    n_arms: int = static(50)
    _: dataclasses.KW_ONLY
    log: bool = static(True)

    dim = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_flag("log", self.log)

    @staticmethod
    @abc.abstractmethod
    def _cost(u: Any, v: Any) -> Any:
        """The cost, above 0, at (u, v) in [−1, 1]², for NumPy or JAX arrays."""

    def _scores(self, theta: None, features: jax.Array) -> jax.Array:
        mean, sd = _moments(self._cost, self.log)
        cost = self._cost(*features)
        return (mean - (jnp.log(cost) if self.log else cost)) / sd


class SixHumpCamel(_TestFunction):
    """Scores −log(f + 2.0316), for the six-hump camel function f, standardised.

    Features are uniform in [−1, 1]², which stands for f's domain [−3, 3] × [−2, 2]. Feedback and
    regret are those of `Linear`. The problem is from Section 6 of Saha (2021); the log, and
    standardising to mean 0 and variance 1, are our choices.
    The other options are those of `Linear`.

    Attributes:
        n_arms: K.
        log: If false, the score is −f, standardised. The best arms then nearly tie.
        dim: Always 2, and not an option.
    """

    @staticmethod
    def _cost(u: Any, v: Any) -> Any:
        x, y = 3 * u, 2 * v
        camel = (4 - 2.1 * x**2 + x**4 / 3) * x**2 + x * y + (4 * y**2 - 4) * y**2
        return camel + 2.0316  # which makes the minimum 1, so that the log exists


class GoldsteinPrice(_TestFunction):
    """Scores −log f, for the Goldstein-Price function f, standardised.

    The square [−1, 1]² stands for f's domain [−2, 2]². All else is as in `SixHumpCamel`.
    The other options are those of `Linear`.

    Attributes:
        n_arms: K.
        log: If false, the score is −f, standardised. The best arms then nearly tie.
        dim: Always 2, and not an option.
    """

    @staticmethod
    def _cost(u: Any, v: Any) -> Any:
        x, y = 2 * u, 2 * v
        # Each of f's two factors depends on one combination of x and y.
        a, b = x + y, 2 * x - 3 * y
        return (1 + (a + 1) ** 2 * (19 - 14 * a + 3 * a**2)) * (
            30 + b**2 * (18 - 16 * b + 3 * b**2)
        )


@functools.cache
def _moments(cost: Callable[[Any, Any], Any], log: bool) -> tuple[float, float]:
    """The mean and standard deviation over the square, by Gauss-Legendre quadrature."""
    nodes, axis_weights = np.polynomial.legendre.leggauss(_QUADRATURE_NODES)
    values, weights = cost(nodes[:, None], nodes), np.outer(axis_weights, axis_weights)
    values = np.log(values) if log else values
    mean = np.average(values, weights=weights)
    return float(mean), float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))
