"""Random choices among arms.

Each takes a choice key: 32 random bits, which cost far less than a JAX key. `random.words` splits
a JAX key into as many as a round needs. A key serves one choice, however many arms tie.
"""

import jax
import jax.numpy as jnp

from jaxduel.core import random
from jaxduel.core.kernels import computed_once, largest

_PRIORITY_SHIFT = 28  # in an arm's sort value, the priority sits above this many bits


def one_in(key: jax.Array, n: int) -> jax.Array:
    """True with probability 1/n."""
    return key % n == 0


def random_argmax(key: jax.Array, values: jax.Array, among: jax.Array | None = None) -> jax.Array:
    """The int32 index of the largest of `[K]` values, uniform among those that tie.

    The mask `among` restricts the choice.
    """
    if among is not None:
        values = jnp.where(among, values, -jnp.inf)
    values = computed_once(values.astype(float))
    return random_member(key, values == largest(values))


def random_member(key: jax.Array, members: jax.Array) -> jax.Array:
    """A uniform int32 index among the `members` of a `[K]` mask, or among all if it has none.

    `members` may instead hold priorities from 0 to 3. Only the highest present is then chosen.
    """
    indices = jnp.arange(members.size, dtype=jnp.uint32)
    index_bits = (members.size - 1).bit_length()
    index_mask = (1 << index_bits) - 1
    # One maximum makes the choice, because each arm's sort value packs its priority, then random
    # bits, then its index. The index is scrambled, so that equal random bits favour no arm.
    noise = random.cheap_bits(key, indices) >> (32 - _PRIORITY_SHIFT + index_bits) << index_bits
    packed = members.astype(jnp.uint32) << _PRIORITY_SHIFT | noise | ((indices ^ key) & index_mask)
    # `largest` takes floats, and positive floats sort as their bits do. The offset keeps them
    # clear of the denormals, which XLA treats as 0.
    as_floats = jax.lax.bitcast_convert_type(packed + (1 << _PRIORITY_SHIFT), jnp.float32)
    best = jax.lax.bitcast_convert_type(largest(computed_once(as_floats)), jnp.uint32)
    return ((best ^ key) & index_mask).astype(jnp.int32)


def key_from(counts: jax.Array) -> jax.Array:
    """A choice key for `recommend`, which is given none: a hash of counts that differ between runs.

    If ties went by index, a winner that is listed first would seem to be found sooner.
    """
    weights = random.cheap_bits(jnp.uint32(1), jnp.arange(counts.size).reshape(counts.shape))
    return jnp.sum(weights * counts.astype(jnp.uint32), dtype=jnp.uint32)
