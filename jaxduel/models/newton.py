"""Damped Newton iterations for a smooth convex loss, under `jit` and `vmap`."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxduel.core.kernels import factorise, matmul

_MAX_EVALUATIONS = 100


class Expansion(NamedTuple):
    """A loss to second order, at some θ."""

    loss: jax.Array
    gradient: jax.Array
    hessian: jax.Array

    @classmethod
    def zero(cls, dim: int) -> "Expansion":
        """The loss that is 0 everywhere."""
        return cls(jnp.zeros(()), jnp.zeros(dim), jnp.zeros((dim, dim)))

    def plus(self, other: "Expansion") -> "Expansion":
        """The sum of two losses that are expanded at the same θ."""
        return jax.tree.map(jnp.add, self, other)

    def moved(self, offset: jax.Array) -> "Expansion":
        """The same quadratic, expanded at θ + offset."""
        bend = matmul(self.hessian, offset)
        loss = self.loss + matmul(self.gradient + bend / 2, offset)
        return Expansion(loss, self.gradient + bend, self.hessian)


class Minimum(NamedTuple):
    """Where `minimise` stopped."""

    theta: jax.Array
    expansion: Expansion  # at `theta`; its Hessian is from just before the last step
    inverse_root: jax.Array  # of that Hessian
    converged: jax.Array


class _Search(NamedTuple):
    best: Minimum
    step: jax.Array  # the full Newton step from `best`
    decrement: jax.Array  # that step's squared length, in Hessian norm
    damping: jax.Array


def inverse_root(matrix: jax.Array) -> jax.Array:
    """S with S·Sᵀ = matrix⁻¹, finite even where rounding has made the matrix singular."""
    limits = jnp.finfo(matrix.dtype)
    identity = jnp.eye(len(matrix), dtype=matrix.dtype)
    # With a unit diagonal, the features' scales do not matter and one jitter suits them all.
    scale = 1 / jnp.sqrt(jnp.maximum(jnp.diagonal(matrix), limits.tiny))
    jitter = (8 + len(matrix)) * limits.eps
    scaled = matrix * scale * scale[:, None] + jitter * identity
    return scale[:, None] * factorise(_inverse_cholesky_transposed, scaled)


def _inverse_cholesky_transposed(matrix: jax.Array) -> jax.Array:
    lower = jax.lax.linalg.cholesky(matrix, symmetrize_input=False)
    return jax.scipy.linalg.solve_triangular(lower, jnp.eye(len(matrix)), lower=True).T


def minimise(
    expand: Callable[[jax.Array], Expansion], theta: jax.Array, tolerance: float = 0.0
) -> Minimum:
    """Takes Newton steps from `theta`, halving any that raises the loss.

    It stops after a step that is shorter than `tolerance` in the Hessian's norm, or whose gain is
    lost in rounding. If the loss is not finite at `theta`, the Hessian returned is NaN.
    """

    def try_step(carry: tuple[int, _Search]) -> tuple[int, _Search]:
        n_evaluations, search = carry
        trial = search.best.theta + search.damping * search.step
        expansion = expand(trial)
        root = inverse_root(expansion.hessian)
        whitened = matmul(expansion.gradient, root)
        decrement = matmul(whitened, whitened)
        rounding = 16 * jnp.finfo(theta.dtype).eps * jnp.abs(expansion.loss)
        stalled = (decrement <= rounding) & (decrement >= search.decrement)
        converged = (decrement <= tolerance**2 + 1e-5 * rounding) | stalled
        best = Minimum(trial, expansion, root, converged)
        accepted = _Search(best, -matmul(root, whitened), decrement, jnp.ones(()))
        rejected = search._replace(damping=search.damping / 2)
        improved = expansion.loss <= search.best.expansion.loss + rounding
        improved &= jnp.isfinite(expansion.loss + decrement)
        return n_evaluations + 1, jax.tree.map(partial(jnp.where, improved), accepted, rejected)

    def unfinished(carry: tuple[int, _Search]) -> jax.Array:
        return (carry[0] < _MAX_EVALUATIONS) & ~carry[1].best.converged

    infinity, unknown = jnp.full((), jnp.inf, float), jnp.full((theta.size,) * 2, jnp.nan, float)
    origin = Minimum(theta, Expansion(infinity, unknown[0], unknown), unknown, jnp.array(False))
    start = _Search(origin, jnp.zeros_like(theta), infinity, jnp.ones(()))
    best, step, *_ = jax.lax.while_loop(unfinished, try_step, (0, start))[1]
    step = jnp.where(best.converged, step, 0)
    return best._replace(theta=best.theta + step, expansion=best.expansion.moved(step))
