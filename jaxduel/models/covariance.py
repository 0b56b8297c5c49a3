"""Covariance functions, and features whose inner products reproduce them. Points are columns."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from jaxduel.core.kernels import factorise, matmul, squared_distances, squared_norms

_FAR = 1e6  # Every kernel is 0 at this squared distance. Capping there avoids ∞·0.
_CLOUD = 8192  # The inducing points are the cluster centres of this many points of the cube.
_STRETCH = 1.1  # This moves the centres toward the cube's faces, where the error is largest.


def _rbf(squared: jax.Array) -> jax.Array:
    return jnp.exp(-squared / 2)


def _matern32(squared: jax.Array) -> jax.Array:
    r = jnp.sqrt(3 * squared)
    return (1 + r) * jnp.exp(-r)


def _matern52(squared: jax.Array) -> jax.Array:
    r = jnp.sqrt(5 * squared)
    return (1 + r + r * r / 3) * jnp.exp(-r)


# Correlations, as functions of the squared distance in lengthscales.
KERNELS = {"rbf": _rbf, "matern32": _matern32, "matern52": _matern52}


def cross_correlations(kernel: str, left: jax.Array, right: jax.Array) -> jax.Array:
    """`[m, n]` correlations between `[d, m]` and `[d, n]` points, given in lengthscales."""
    squared = squared_norms(left[:, :, None] - right[:, None, :])
    # `computed_once` is left out, as it would stop XLA from merging the calls of one round.
    return KERNELS[kernel](jnp.minimum(squared, _FAR))


def kernel_root(kernel: str, points: jax.Array) -> jax.Array:
    """The symmetric square root of the points' kernel matrix, which may be singular."""
    values, vectors, rounding = _spectrum(kernel, points)
    return matmul(vectors * jnp.sqrt(jnp.where(values > rounding, values, 0)), vectors.T)


def whitening(kernel: str, points: jax.Array) -> jax.Array:
    """The inverse of `kernel_root`, damped where it would only magnify rounding."""
    values, vectors, rounding = _spectrum(kernel, points)
    return matmul(vectors / jnp.sqrt(jnp.maximum(values, 0) + rounding), vectors.T)


@functools.cache
def spread_points(n_points: int, dim: int) -> np.ndarray:
    """`[dim, n_points]` spread evenly over `[−1, 1]^dim`, by k-means on a Halton sequence."""
    from scipy.cluster.vq import kmeans2
    from scipy.stats import qmc

    cloud = 2 * qmc.Halton(dim, scramble=False).random(_CLOUD) - 1
    centres, _ = kmeans2(cloud, cloud[:n_points], iter=20, minit="matrix")
    return np.clip(_STRETCH * centres.T, -1, 1)


def sphere_points(n_points: int, dim: int) -> np.ndarray:
    """`[dim, n_points]` of length 1, in random directions that no version of NumPy changes."""
    directions = np.random.RandomState(0).standard_normal((n_points, dim)).T
    return np.asarray(directions / np.linalg.norm(directions, axis=0))


def _spectrum(kernel: str, points: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Eigenvalues, eigenvectors, and the size below which an eigenvalue is rounding error."""
    matrix = KERNELS[kernel](jnp.minimum(squared_distances(points), _FAR))
    values, vectors = factorise(lambda one: tuple(jnp.linalg.eigh(one)), matrix)
    return values, vectors, 4 * jnp.finfo(values.dtype).eps * jnp.max(values)
