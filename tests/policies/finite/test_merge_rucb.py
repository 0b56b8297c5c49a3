from functools import partial

import jax
import numpy as np
import pytest
from scipy import stats

import jaxduel as jd
from tests.policies.finite.runs import (
    ARITHMETIC,
    CERTAIN_9,
    CYCLE,
    EVEN_9,
    play,
)
from tests.reference import merge_rucb as reference

K, HORIZON = 9, 10_000
MergeRUCB = jd.policies.MergeRUCB
play_with_states = partial(play, horizon=HORIZON, keep_states=True)  # one program for every test


@pytest.mark.parametrize(
    ("p", "tie_rate", "options", "n_left"),
    [
        (ARITHMETIC, 0.1, {"alpha": 0.7, "delta": 0.5}, range(2, K)),
        (CERTAIN_9, 0, {}, [1]),
        (CERTAIN_9, 0, {"batch_size": 2}, [1]),
        (CERTAIN_9, 0, {"batch_size": 20}, [1]),
        (CYCLE, 0, {"batch_size": 3}, [1]),
        (EVEN_9, 0, {}, [K]),
    ],
)
def test_batches_and_duels_are_the_references(p, tie_rate, options, n_left):
    runs = play_with_states(MergeRUCB(**options), p, n_rounds=2500, tie_rate=tie_rate)
    of_arm = runs.states.batches.of_arm
    batches = [np.flatnonzero(of_arm[0] == i) for i in range(of_arm[0].max() + 1)]
    size = options.get("batch_size", 4)
    assert list(map(len, batches)) == [min(size, K - start) for start in range(0, K, size)]
    theirs, places = reference.MergeRUCB(batches, **options), []
    rng = np.random.default_rng(0)
    for t, first, second, score in runs.duels():
        batch = theirs.next_batch()
        assert sorted(batch) == np.flatnonzero(of_arm[t - 1] == of_arm[t - 1, first]).tolist()
        assert second in theirs.challengers(batch, first, t)
        if len(batch) > 1:
            places.append((batch.index(first) + rng.random()) / len(batch))
        theirs.update(first, second, score, t)
    assert sum(map(len, theirs.batches)) in n_left
    assert stats.kstest(places, "uniform").pvalue > 1e-3


def test_it_settles_on_the_winner_without_trying_every_pair():
    runs = play_with_states(MergeRUCB(), 0.5 + 0.3 * np.sign(ARITHMETIC.T - 0.5))
    assert np.all(runs.arms[:, -1] == K - 1)
    assert np.all(runs.recommended == K - 1)
    for arms in runs.arms:
        pairs = np.sort(arms[arms[:, 0] != arms[:, 1]]) @ [K, 1]
        assert len(np.unique(pairs)) <= 24  # of 36


def test_the_offset_does_not_overflow_as_alpha_nears_a_half():
    state = jax.jit(MergeRUCB(0.51).init)(jax.random.key(0), jd.Spec(K, 100))
    np.testing.assert_allclose(state.log_offset, 50 * np.log(1.04 * K**2 / 0.0002), rtol=1e-5)
