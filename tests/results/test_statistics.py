import statistics
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

pytestmark = pytest.mark.filterwarnings("error")
nan = np.nan


@given(st.lists(st.integers(0, 10**6), min_size=2, max_size=30, unique=True), st.integers(0, 3))
def test_statistics_are_those_of_the_finished_runs(make_results, finished, n_failed):
    (row,) = make_results([[[np.nan] * n_failed + finished]]).summary().to_dict("records")
    interval = stats.ttest_1samp(finished, 0).confidence_interval(0.95)
    assert row == pytest.approx(
        {
            "mean": statistics.mean(finished),
            "sd": statistics.stdev(finished),
            "ci_low": interval.low,
            "ci_high": interval.high,
            "median": statistics.median(finished),
            "p95": statistics.quantiles(finished, n=20, method="inclusive")[-1],
            "n_seeds": len(finished),
            "n_failed": n_failed,
        },
        rel=1e-9,
    )


def test_sums_are_float64(make_results):
    assert make_results([[[2**24, 1, 1, 1]]]).summary()["mean"].item() == (2**24 + 3) / 4


def test_one_run_has_no_spread_and_no_run_has_no_mean(make_results):
    results = make_results([[[7, np.nan], [np.nan, np.nan]]])
    expected = [[7, nan, nan, nan, 7, 7, 1, 1], [nan, nan, nan, nan, nan, nan, 0, 2]]
    np.testing.assert_array_equal(results.summary(), expected)
    assert "NaN" in repr(results)


def test_pairs_the_seeds_that_both_finished_and_ties_count_half(make_results):
    first, second = [10, 20, 30, 40, nan, 5], [8, 20, 33, 31, 1, nan]
    table = make_results([[first, second], [second, first]], ["z", "a"]).compare()
    assert list(table.index) == [("z", "policy 1"), ("a", "policy 1")]
    assert table["baseline"].tolist() == ["policy 0"] * 2
    assert table["difference"].tolist() == [-2, 2]
    assert table["p_improvement"].tolist() == [0.625, 0.375]
    assert table["n_seeds"].tolist() == [4, 4]


def test_pairing_removes_the_spread_between_seeds(make_results):
    runs = np.arange(1, 51) * 100
    (row,) = make_results([[runs - 1, runs]]).compare("policy 1").to_dict("records")
    assert [row[c] for c in ("ci_low", "ci_high", "p_low", "p_high")] == [-1, -1, 1, 1]


@pytest.mark.parametrize(("n_seeds", "n_stuck"), [(60, 2), (1500, 0), (1500, 2)])
def test_intervals_are_scipys_even_with_a_heavy_tail(make_results, n_seeds, n_stuck):
    rng = np.random.default_rng(n_seeds)
    final = rng.gamma(4, 10, (2, n_seeds)).round()
    final[1, :n_stuck] += rng.integers(3000, 9000, n_stuck)
    row = make_results([final]).compare().iloc[0]
    differences = final[1] - final[0]
    scores = (differences < 0) + (differences == 0) / 2
    for values, name in [(differences, "ci"), (scores, "p")]:
        options = {"method": "percentile", "batch": 500, "random_state": rng}
        low, high = stats.bootstrap([values], np.mean, **options).confidence_interval
        ours = [row[f"{name}_low"], row[f"{name}_high"]]
        assert ours == pytest.approx([low, high], abs=0.04 * (high - low))


def test_a_million_seeds_fit_in_little_memory_and_give_the_normal_interval(make_results):
    final = np.random.default_rng(0).normal(100, 10, (1, 2, 10**6))
    results = make_results(final, rounds=[1])
    tracemalloc.start()
    row = results.compare().iloc[0]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 100e6
    assert row["ci_high"] - row["ci_low"] == pytest.approx(2 * 1.96 * 200**0.5 / 1000, rel=0.03)


def test_a_row_depends_on_the_seed_and_on_no_other_policy(make_results):
    final = np.random.default_rng(1).random((1, 3, 20))
    three = make_results(final, policies=["a", "b", "c"])
    two = make_results(final[:, [0, 2]], policies=["a", "c"])
    pd.testing.assert_frame_equal(three.compare().tail(1), two.compare(), check_exact=True)
    assert two.compare(seed=1)["ci_low"].item() != two.compare()["ci_low"].item()


def test_one_pair_has_no_interval_and_none_has_no_difference(make_results):
    grid = {"eta": ("policy", [nan, 1, 2])}
    table = make_results([[[3, nan], [1, 1], [nan, 1]]], grid=grid).compare()
    expected = [[1, -2, nan, nan, 1, nan, nan, 1], [2, nan, nan, nan, nan, nan, nan, 0]]
    np.testing.assert_array_equal(table.drop(columns="baseline"), expected)


def test_bad_requests_are_named(make_results):
    results = make_results([[[1], [2]]], policies=["RUCB", "Uniform"])
    with pytest.raises(ValueError, match=r"'rucb' is unknown\. Did you mean 'RUCB'"):
        results.compare("rucb")
    with pytest.raises(ValueError, match="seed must"):
        results.compare(seed=None)
    with pytest.raises(ValueError, match="two policies"):
        make_results([[[1]]]).compare()
