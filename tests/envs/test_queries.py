import dataclasses

import jax
import numpy as np
import pytest

import jaxduel as jd
from jaxduel.envs import Queries
from tests.envs.playing import play, uniform_regrets

RNG = np.random.default_rng(0)
# Queries of 2, 4 and 9 documents, not contiguous; K is 4.
IDS = RNG.permutation(np.repeat(["few", "exact", "many"], [2, 4, 9]))
FEATURES = np.column_stack([RNG.normal(1e9, 1, 15), np.full(15, 0.1), RNG.normal(0, 1e-9, 15)])
LABELS = RNG.integers(0, 3, 15)
ENV = Queries(FEATURES, LABELS, IDS, n_arms=4)
N_ROUNDS = 9000


@pytest.fixture(scope="module")
def rounds():
    run = play(ENV, [[0, 2]] * N_ROUNDS)
    return run.traces["documents"], run.traces["features"], np.diff(run.regret, prepend=0)


def test_a_round_holds_one_uniformly_drawn_query(rounds):
    ids = IDS[rounds[0]]
    assert (ids == ids[:, :1]).all()
    np.testing.assert_allclose(np.unique(ids[:, 0], return_counts=True)[1], 3000, atol=180)


@pytest.mark.parametrize("query", ["few", "exact", "many"])
def test_documents_are_uniform_and_repeat_only_in_a_short_query(rounds, query):
    drawn = rounds[0][IDS[rounds[0][:, 0]] == query]
    repeats = (np.diff(np.sort(drawn)) == 0).any(axis=1)
    assert (repeats == (query == "few")).all()
    rows = np.flatnonzero(query == IDS)
    shares = (drawn[:, :, None] == rows).mean(axis=0)
    np.testing.assert_allclose(shares, 1 / len(rows), atol=0.035)


def test_features_and_regret_are_those_of_the_documents(rounds):
    documents, features, regret = rounds
    np.testing.assert_allclose(features, ENV._shown[documents], rtol=1e-6)
    labels = LABELS[documents]
    np.testing.assert_allclose(regret, labels.max(axis=1) - labels[:, [0, 2]].mean(axis=1))


def test_the_policy_sees_features_of_unit_length_unless_rescale_is_off():
    varying = FEATURES[:, [0, 2]] - np.median(FEATURES[:, [0, 2]], axis=0)
    expected = varying / np.sqrt(2 * np.mean(varying**2, axis=0))
    np.testing.assert_allclose(ENV._shown[:, [0, 2]], expected, atol=0.05)
    assert not ENV._shown[:, 1].any()
    np.testing.assert_array_equal(dataclasses.replace(ENV, rescale=False)._shown, FEATURES)


def test_an_offset_in_the_labels_changes_no_regret(rounds):
    env = dataclasses.replace(ENV, labels=LABELS + 1e9 * (IDS == "many"))
    np.testing.assert_array_equal(
        np.diff(play(env, [[0, 2]] * N_ROUNDS).regret, prepend=0), rounds[2]
    )


def test_replace_keeps_the_data():
    other = dataclasses.replace(ENV, n_arms=20)
    assert other.spec(5) == jd.Spec(n_arms=20, horizon=5, dim=3, fixed_arms=False)
    for kept, original in zip(jax.tree.leaves(other), jax.tree.leaves(ENV), strict=True):
        np.testing.assert_array_equal(kept, original)


def test_features_may_be_traced():
    scaled = jax.jit(lambda x: Queries(x, LABELS, IDS)._shown)(30 * ENV._shown + 1)
    np.testing.assert_allclose(scaled, ENV._shown, atol=1e-5)


def test_a_run_holds_none_of_the_data():
    assert all(leaf.size == 4 for leaf in ENV.init(jax.random.key(0), ENV.spec(1)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": LABELS[1:]}, "got 15, 14 and 15"),
        ({"labels": np.where(np.arange(15) == 3, np.nan, 1)}, r"labels\[3\] is nan"),
        ({"features": FEATURES * [1, np.nan, 1]}, "column 1 must hold finite numbers"),
        ({"labels": ["good"] * 15}, "labels must be an array of numbers"),
        ({"features": FEATURES[:, 0]}, r"features must have shape \[documents, features\]"),
        ({"features": np.zeros((15, 1025))}, "limit of 1,024"),
        ({"query_ids": [1, None] + [2] * 13}, r"query_ids\[1\] is missing"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        dataclasses.replace(ENV, **change)


def test_one_wild_row_of_mq2008_spares_the_others(real_data):
    data = jd.data.read(real_data / "contextual/mq2008_fold1_vali.txt")
    wild = data.features.copy()
    wild[0] *= 1000
    usual, found = (Queries(x, data.labels, data.query_ids)._shown for x in (data.features, wild))
    np.testing.assert_allclose(found[1:], usual[1:], atol=0.02)


def test_uniform_play_on_mq2008(real_data):
    env = jd.data.read(real_data / "contextual/mq2008_fold1_vali.txt").to_env()
    assert uniform_regrets(env, horizon=5000, n_runs=8).mean() == pytest.approx(3500, rel=0.03)
