"""When a changing environment changes. A change point is the first round of the new phase."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxduel.core import checks

MAX_PHASES = 100_000  # for `n_phases`; a user's own list of matrices may be longer
# Up to this many phases, comparing with every change point is faster than a binary search.
_MAX_COMPARED = 256


def rising_rounds(values: Any, name: str, part: str, numbers: range) -> Any:
    """A checked int32 copy of the rounds at which each `part` in `numbers` begins."""
    if not checks.is_traced(values):
        values = np.array(values, dtype=object, ndmin=1)
    if values.shape != (len(numbers),):
        raise ValueError(
            f"{name} must list {len(numbers)} round(s) for {numbers.stop} {part}s, "
            f"one for each {part}{' after the first' * numbers.start}; got shape {values.shape}"
        )
    if checks.is_traced(values):
        return values
    earliest = numbers.start
    for number, value in zip(numbers, values, strict=True):
        if isinstance(value, float | np.floating) and value.is_integer():
            value = int(value)  # such as 1e6
        label = f"the round of {part} {number} in {name}"
        checks.check_integer(label, value, at_least=0, at_most=checks.MAX_HORIZON)
        if value < earliest:
            raise ValueError(
                f"{name} must rise: {part} {number} is at round {value}, "
                f"which is not after {part} {number - 1}, at round {earliest - 1}"
            )
        earliest = int(value) + 1
    rounds = values.astype(np.int32)
    rounds.flags.writeable = False
    return rounds


def check_phases_fit(n_phases: int, change_points: Any, horizon: int) -> None:
    if change_points is None and n_phases > horizon:
        raise ValueError(
            f"{n_phases:,} phases are too many for horizon={horizon:,}: each needs a round"
        )
    if change_points is None or checks.is_traced(change_points):
        return
    phase = int(np.searchsorted(np.asarray(change_points), horizon)) + 1
    if phase < n_phases:
        raise ValueError(
            f"phase {phase} would have no round: it begins at round {change_points[phase - 1]:,}, "
            f"and horizon={horizon:,} ends with round {horizon - 1:,}"
        )


def phase_starts(n_phases: int, change_points: Any, horizon: int) -> np.ndarray:
    """The first round of each phase, on the host. Without change points, phases are equal."""
    if change_points is None:
        length, n_longer = divmod(horizon, n_phases)  # the first phases are one round longer
        phases = np.arange(n_phases)
        return phases * length + np.minimum(phases, n_longer)
    return np.append(0, change_points)


def phase_at(t: jax.Array, n_phases: int, change_points: Any, horizon: int) -> jax.Array:
    """The phase that round `t` is in, by the rule of `phase_starts`."""
    if change_points is None:
        # The simpler t * n_phases // horizon would overflow int32.
        length, n_longer = divmod(horizon, n_phases)
        rounds = jnp.asarray(t, jnp.int32)
        among_longer = jax.lax.div(rounds, np.int32(length + 1))
        return jnp.maximum(among_longer, jax.lax.div(rounds - n_longer, np.int32(length)))
    method = "compare_all" if n_phases <= _MAX_COMPARED else "scan"
    return jnp.searchsorted(jnp.asarray(change_points), t, side="right", method=method)
