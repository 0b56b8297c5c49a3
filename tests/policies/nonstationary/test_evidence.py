"""The list of starts, against every interval."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jaxduel.policies.nonstationary.evidence import Evidence, Threshold

N, SHORTEST = 40, 9


@functools.partial(jax.jit, static_argnames="max_starts")
def latest_starts(rounds, gains, factor, max_starts):
    def add(evidence, update):
        return evidence.add(1, *update, Threshold(factor, SHORTEST), 0)

    evidence, latest = jax.lax.scan(add, Evidence.empty(3, 10**9, max_starts), (rounds, gains))
    return latest, evidence.n_dropped


def passes(rounds, gains, factor):
    """`[s2, s1]` over the updated rounds, in Python's own integers."""
    table = np.zeros((N, N), bool)
    for last in range(N):
        for first in range(last):
            span = int(rounds[last] - rounds[first])
            total = sum(map(int, gains[first : last + 1])) - (span + 1)
            table[last, first] = total / 2 > factor * max(span, SHORTEST) ** 0.5
    return table


updates = st.lists(
    st.tuples(st.integers(1, 12), st.sampled_from([0, 4, 9, 18])), min_size=N, max_size=N
)


@given(updates, st.sampled_from([0, 2**24, 10**9 - 1000]))
def test_a_long_list_is_exact_and_a_short_one_is_sound(updates, first_round):
    waits, gains = np.array(updates, np.int32).T
    rounds = first_round + waits.cumsum(dtype=np.int32)
    table = passes(rounds, gains, 3.137)

    latest, n_dropped = latest_starts(rounds, gains, 3.137, N)
    np.testing.assert_array_equal(latest, np.where(table, rounds, -1).max(axis=1))
    assert n_dropped == 0
    for passed, start in zip(
        table, latest_starts(rounds, gains, 3.137, 3)[0].tolist(), strict=True
    ):
        assert start == -1 or start in rounds[passed]


def test_a_sum_over_many_rounds_keeps_its_last_half_point():
    add = jax.jit(lambda old, t: old.add(0, t, 2**21 + 1, Threshold(1e7, SHORTEST), 0)[0])
    evidence = Evidence.empty(1, 10**9, N)
    for t in range(0, N * 2**21, 2**21):
        evidence = add(evidence, t)
    oldest_start, its_expiry = evidence.tracks[0, :, 0].tolist()
    assert (oldest_start, its_expiry) == (0, N * (2**21 + 1))


def test_a_full_list_keeps_starts_of_every_age():
    def add(evidence, t):
        return evidence.add(0, t, 2, Threshold(1e6, SHORTEST), 0)[0], None

    horizon = 20_000
    evidence, _ = jax.lax.scan(add, Evidence.empty(1, horizon, None), jnp.arange(horizon))
    ages = horizon - np.asarray(evidence.tracks[0, 0])
    assert evidence.n_dropped == horizon - len(ages)
    assert ages[0] == horizon
    assert (ages[:-1] <= 1.4 * ages[1:] + 1).all()
