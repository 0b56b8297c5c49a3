"""A Beta sampler that draws a whole array at once; `jax.random.beta` loops over its elements."""

import jax
import jax.numpy as jnp

from jaxduel.core import random
from jaxduel.core.kernels import computed_once

_RETRIES = 8  # for each 128 Gamma draws, how many are retried at once: one SIMD register


def beta(key: jax.Array, a: jax.Array, b: jax.Array) -> jax.Array:
    """Exact Beta draws. The arrays `a` and `b` have the same shape, and no entry below 1."""
    successes, failures = _gamma(key, jnp.stack([a, b]).ravel()).reshape(2, *a.shape)
    return successes / (successes + failures)


def _gamma(key: jax.Array, shapes: jax.Array) -> jax.Array:
    """`[n]` Gamma draws.

    Few attempts are rejected, so retrying them all would be wasteful. The draws are laid out as a
    table, and each retry is for only the first rejected draw of each column.
    """
    size = shapes.size
    n_columns = _RETRIES * -(-size // 128)
    shapes = computed_once(jnp.pad(shapes, (0, -size % n_columns), constant_values=1))
    table = shapes.reshape(-1, n_columns)

    def retry(carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        n_attempts, draws = carry
        rows = jnp.argmax(draws.reshape(table.shape) == 0, axis=0)
        again = _attempt(
            random.fold_in(key, n_attempts), computed_once(table[rows, jnp.arange(n_columns)])
        )
        retried = (jnp.arange(len(table))[:, None] == rows).ravel() & (draws == 0)
        return n_attempts + 1, jnp.where(retried, jnp.tile(again, len(table)), draws)

    start = (jnp.int32(1), _attempt(random.fold_in(key, 0), shapes))
    return jax.lax.while_loop(lambda carry: jnp.any(carry[1] == 0), retry, start)[1][:size]


def _attempt(key: jax.Array, shapes: jax.Array) -> jax.Array:
    """One try of Marsaglia and Tsang's (2000) method: a Gamma draw, or 0 if it is rejected."""
    d = shapes - 1 / 3
    uniforms = computed_once(random.uniform(key, (2 * d.size,)))
    y = computed_once(random.to_normal(uniforms[: d.size]) / jnp.sqrt(9 * d))
    log_uniform = jnp.log(uniforms[d.size :])
    # This is their test without the terms that cancel, which at d = 10⁷ would swamp float32.
    bound = 3 * d * (jnp.log1p(y) - y * (1 - y * (1 / 2 - y / 3)))
    # A NaN is accepted, since otherwise it would be retried for ever.
    proposal = jnp.where((y <= -1) | (log_uniform >= bound), 0, d * (1 + y) ** 3)
    # Shape 1 would be rejected most often, and is simply exponential.
    return computed_once(jnp.where(shapes == 1, -log_uniform, proposal))
