"""The checks that finite-armed policies share. A new policy joins `POLICIES` by being exported."""

import jax
import numpy as np
import pytest

import jaxduel as jd
from jaxduel import policies
from jaxduel.core import random
from tests.policies.finite.runs import TWO_ARMS, assert_frequencies, play, regret
from tests.reference.agreement import assert_agrees
from tests.reference.matrices import arithmetic

POLICIES = [
    name
    for name in policies.__all__
    if getattr(policies, name).__module__.startswith("jaxduel.policies.finite.")
]
MAY_OPEN_WITH_A_SELF_DUEL = {"BeatTheMean", "DoubleTS", "VersatileDB"}


@pytest.mark.parametrize("name", POLICIES)
def test_subsets_are_refused(name):
    with pytest.raises(ValueError, match=f"{name} is a pairwise policy"):
        jd.simulate(jd.envs.Linear(subset_size=3), getattr(policies, name)(), horizon=10, n_seeds=1)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("BeatTheMean", {"gamma": 0.5}, "gamma must be at least 1"),
        ("BeatTheMean", {"radius_scale": 0}, "radius_scale must be above 0"),
        ("CCB", {"alpha": "big"}, "alpha must be a number"),
        ("DoubleTS", {"alpha": 0}, "alpha must be above 0"),
        ("InterleavedFilter", {"radius_scale": 0}, "radius_scale must be above 0"),
        ("MergeRUCB", {"alpha": 0.5}, "alpha must be above 0.5"),
        ("MergeRUCB", {"batch_size": 1}, "batch_size must be at least 2"),
        ("MergeRUCB", {"delta": 0}, "delta must be above 0"),
        ("MergeRUCB", {"time_offset": -1}, "time_offset must be at least 0"),
        ("RCS", {"alpha": 0}, "alpha must be above 0"),
        ("RMED1", {"slack": -1}, "slack must be at least 0"),
        *(("RUCB", {"alpha": bad}, "alpha must be") for bad in (0, -1, float("nan"), "big")),
        ("RUCB", {"unplayed_bound": 0.4}, "unplayed_bound must be above"),
        ("SAVAGE", {"delta": 2}, "delta must be at most 1"),
        ("SAVAGE", {"winner": "borda"}, "Choose from: '?condorcet'?, '?copeland"),
        ("VersatileDB", {"eta": 0}, "eta must be above 0"),
        ("WinnerStays", {"beta": 1}, "beta must be above 1"),
    ],
)
def test_bad_options_are_refused(name, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(policies, name)(**options)


@pytest.fixture(scope="module")
def keys():
    return jax.jit(random.fold_in)(jax.random.key(0), np.arange(8000).reshape(2, -1))


@pytest.mark.parametrize("name", POLICIES)
def test_the_first_duel_favours_no_index(name, keys):
    policy = getattr(policies, name)()

    def first_duel(keys):
        state = policy.init(keys[0], jd.Spec(4, 100))
        return policy.select(keys[1], state, jd.Context(np.int32(0)))[1]

    duels = np.asarray(jax.jit(jax.vmap(first_duel, 1))(keys))
    assert np.all(np.abs(np.bincount(duels[:, 0]) - 1000) <= 110)
    if name in MAY_OPEN_WITH_A_SELF_DUEL:
        duels = duels[duels[:, 0] != duels[:, 1]]
    assert_frequencies(duels @ [4, 1], (1 - np.eye(4)).ravel() / 12)


@pytest.mark.parametrize(
    ("name", "options", "horizon", "level"),
    [
        ("CCB", {}, 500, 0.51 * np.log(500)),
        ("InterleavedFilter", {}, 200, 2**2 * np.log(200 * 2**2)),
        ("MergeRUCB", {"alpha": 0.3, "time_offset": 100}, 500, 0.3 * np.log(107)),
        ("RCS", {}, 500, 0.501 * np.log(500)),
        ("RUCB", {}, 1000, 0.51 * np.log(1000)),
        ("SAVAGE", {}, 500, np.log(2 * 500**2) / 2),
    ],
)
def test_a_sure_loser_duels_until_its_radius_is_below_a_half(name, options, horizon, level):
    policy = getattr(policies, name)(**options)
    runs = play(policy, TWO_ARMS, horizon, n_runs=64)
    # After n duels the radius is √(level / n).
    assert np.all(np.sum(runs.arms == 0, axis=(1, 2)) == np.ceil(4 * level))
    assert np.all(runs.recommended == 1)
    if name != "InterleavedFilter":  # which recommends its incumbent until that surely loses
        assert np.all(play(policy, TWO_ARMS, horizon, n_rounds=1).recommended == 1)


def assert_regret_agrees(name, p, mean, sd):
    """The reference is 200 runs of the policy's code in github.com/HuasenWu/DuelingBandits."""
    runs = play(getattr(policies, name)(), p, 10_000, n_runs=64)
    gaps = p[np.argmax(p.min(axis=1))] - 0.5
    assert_agrees(regret(runs.arms, gaps)[:, -1], mean, sd, 200)


@pytest.mark.optimised
@pytest.mark.parametrize(
    ("name", "mean", "sd"), [("RUCB", 955, 51), ("RMED1", 329, 50), ("DoubleTS", 178, 70)]
)
def test_regret_on_the_arithmetic_matrix(name, mean, sd):
    assert_regret_agrees(name, arithmetic(16), mean, sd)


@pytest.mark.optimised
@pytest.mark.parametrize(
    ("name", "mean", "sd"), [("RUCB", 396, 46), ("RMED1", 198, 36), ("DoubleTS", 92, 36)]
)
def test_regret_on_arxiv(name, mean, sd, real_data):
    assert_regret_agrees(name, np.loadtxt(real_data / "matrices" / "arxiv6.txt"), mean, sd)


def test_agreement_has_a_limit():
    assert_agrees([102.9, 102.9], 100, 0, 10)
    with pytest.raises(AssertionError, match="from the reference"):
        assert_agrees([103.1, 103.1], 100, 0, 10)
