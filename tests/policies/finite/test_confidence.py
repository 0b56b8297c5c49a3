"""What RCS, CCB, MergeRUCB and SAVAGE have in common."""

import jax
import numpy as np
import pytest

import jaxduel as jd
from jaxduel.policies import CCB, RCS, SAVAGE, MergeRUCB


@pytest.mark.parametrize(
    ("policy", "level"),
    [
        (RCS(), 0.501 * np.log(500)),
        (CCB(), 0.51 * np.log(500)),
        (MergeRUCB(0.3, time_offset=100), 0.3 * np.log(107)),
        (SAVAGE(), np.log(2 * 500**2) / 2),
    ],
)
def test_two_arms_with_a_sure_winner(policy, level):
    run = jd.rollout(jd.envs.Matrix([[0.5, 0], [1, 0.5]]), policy, jd.run_key(0, 0), 500)
    # The loser is dueled until n > 4·level, at a regret of ¼ a duel.
    assert run.regret[-1] == np.ceil(4 * level) / 4


@pytest.mark.parametrize("kind", [RCS, CCB, MergeRUCB, SAVAGE])
def test_subsets_are_refused(kind):
    with pytest.raises(ValueError, match="is a pairwise policy"):
        kind().init(jax.random.key(0), jd.Spec(5, 10, subset_size=3))


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (RCS, {"alpha": 0}, "alpha must be above 0"),
        (CCB, {"alpha": "big"}, "alpha must be a number"),
        (MergeRUCB, {"alpha": 0.5}, "alpha must be above 0.5"),
        (MergeRUCB, {"batch_size": 1}, "batch_size must be at least 2"),
        (MergeRUCB, {"delta": 0}, "delta must be above 0"),
        (MergeRUCB, {"time_offset": -1}, "time_offset must be at least 0"),
        (SAVAGE, {"delta": 2}, "delta must be at most 1"),
        (SAVAGE, {"winner": "borda"}, "Choose from: condorcet, copeland"),
    ],
)
def test_bad_options_are_refused(kind, options, message):
    with pytest.raises(ValueError, match=message):
        kind(**options)
