"""`GapSums`, against a test of every interval. A weight of n at a tie adds n half-points."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jaxduel import Spec
from jaxduel.policies import Anaconda
from jaxduel.policies.nonstationary.replays import GapSums, Threshold

N, MIN_LENGTH, TIE = 40, 9, np.float32(0.5)


@functools.partial(jax.jit, static_argnames="max_starts")
def latest_starts(rounds, gains, scale, max_starts):
    def add(sums, update):
        return sums.add_and_test(1, *update, TIE, Threshold(scale, MIN_LENGTH), 0)

    sums, latest = jax.lax.scan(add, GapSums.empty(3, 10**9, max_starts), (rounds, gains))
    return latest, sums.n_dropped


def passes(rounds, gains, scale):
    """`[s2, s1]` over the updated rounds, in Python's own integers."""
    table = np.zeros((N, N), bool)
    rounds, gains = rounds.tolist(), gains.tolist()
    for last in range(N):
        for first in range(last):
            span = rounds[last] - rounds[first]
            total = sum(gains[first : last + 1]) - (span + 1)
            table[last, first] = total / 2 > scale * max(span, MIN_LENGTH) ** 0.5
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
    add = jax.jit(
        lambda old, t: old.add_and_test(0, t, 2**21 + 1, TIE, Threshold(1e7, MIN_LENGTH), 0)[0]
    )
    sums = GapSums.empty(1, 10**9, N)
    for t in range(0, N * 2**21, 2**21):
        sums = add(sums, t)
    oldest_start, zero_at = sums.table[0, :, 0].tolist()
    assert (oldest_start, zero_at) == (0, N * (2**21 + 1))


def test_a_full_list_keeps_starts_of_every_age():
    def add(sums, t):
        return sums.add_and_test(0, t, 2, TIE, Threshold(1e6, MIN_LENGTH), 0)[0], None

    horizon = 20_000
    sums, _ = jax.lax.scan(add, Anaconda()._no_sums(1, Spec(2, horizon)), jnp.arange(horizon))
    ages = horizon - np.asarray(sums.table[0, 0])
    assert sums.n_dropped == horizon - len(ages)
    assert ages[0] == horizon
    assert (ages[:-1] <= 1.4 * ages[1:] + 1).all()
