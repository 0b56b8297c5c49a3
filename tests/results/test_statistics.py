import statistics
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from jaxduel.results.statistics import mean_interval
from jaxduel.store.tiles import Failure

pytestmark = pytest.mark.filterwarnings("error")
nan, inf = np.nan, np.inf


def willink(runs, level=0.95):
    """His interval as it is usually written, and never inside Student's."""
    n, mean, error = len(runs), np.mean(runs), stats.sem(runs)
    a, t = stats.skew(runs, bias=False) / (6 * n**0.5), stats.t.ppf((1 + level) / 2, n - 1)
    g = [(np.cbrt(1 + 6 * a * (r - a)) - 1) / (2 * a) if abs(a) > 1e-8 else r for r in (t, -t)]
    return [mean - error * max(g[0], t), mean - error * min(g[1], -t)]


@given(st.lists(st.integers(0, 10**5), min_size=2, max_size=30, unique=True), st.integers(0, 3))
def test_without_failures_statistics_are_the_finished_runs(make_results, finished, n_failed):
    results = make_results([[[nan] * n_failed + finished]]).without_failures()
    (row,) = results.summary().to_dict("records")
    assert [row.pop("ci_low"), row.pop("ci_high")] == pytest.approx(willink(finished), rel=1e-6)
    assert row == pytest.approx(
        {
            "mean": statistics.mean(finished),
            "sd": statistics.stdev(finished),
            "median": statistics.median(finished),
            "p95": statistics.quantiles(finished, n=20, method="inclusive")[-1],
            "n_seeds": len(finished),
            "n_failed": n_failed,
        },
        rel=1e-9,
    )


def test_sums_are_float64(make_results):
    assert make_results([[[2**24, 1, 1, 1]]]).summary()["mean"].item() == (2**24 + 3) / 4


def test_a_failed_run_is_the_worst_and_leaves_no_mean(make_results):
    results = make_results([[[1, 2, 4, nan, nan], [1, nan, nan, nan, 2]]])
    kept = results.without_failures()
    expected = [[nan, nan, nan, nan, 4, inf, 5, 2], [nan, nan, nan, nan, inf, inf, 5, 3]]
    np.testing.assert_array_equal(results.summary(), expected)
    assert kept.summary()[["median", "n_failed"]].values.tolist() == [[2, 2], [1.5, 3]]
    assert "(5 of 10) count as the worst" in repr(results)
    assert "(5 of 10) are left out" in repr(kept)
    assert make_results([[[*range(99), nan]]]).summary()["p95"].item() == pytest.approx(94.05)


def test_one_run_has_no_spread_and_no_run_has_no_mean(make_results):
    results = make_results([[[7, np.nan], [np.nan, np.nan]]]).without_failures()
    expected = [[7, nan, nan, nan, 7, 7, 1, 1], [nan, nan, nan, nan, nan, nan, 0, 2]]
    np.testing.assert_array_equal(results.summary(), expected)
    assert "NaN" in repr(results)


def test_a_failed_run_loses_its_seed_and_two_tie(make_results):
    first, second = [10, 20, 30, 40, nan, nan, nan, 5], [8, 20, 33, 31, 1, 1, nan, nan]
    results = make_results([[first, second], [second, first]], ["z", "a"])
    table = results.compare()
    assert list(table.index) == [("z", "policy 1"), ("a", "policy 1")]
    assert table["baseline"].tolist() == ["policy 0"] * 2
    assert table[["difference", "ci_low", "ci_high"]].isna().all(axis=None)
    assert table["p_improvement"].tolist() == [5 / 8, 3 / 8]
    assert table.loc[:, "n_seeds":].values.tolist() == [[8, 2, 3], [8, 3, 2]]

    table = results.without_failures().compare()
    assert table["difference"].tolist() == [-2, 2]
    assert table["p_improvement"].tolist() == [0.625, 0.375]
    assert table.loc[:, "n_seeds":].values.tolist() == [[4, 2, 3], [4, 3, 2]]


def test_a_missing_run_is_no_failure_and_hides_none(make_results):
    results = make_results([[[5, 7, nan], [1, 2, 3], [1, 2, nan]]])
    results._failure_codes[0, 0, 2] = Failure.MISSING
    table = results.compare()[["difference", "n_seeds", "n_failed", "n_failed_baseline"]]
    np.testing.assert_array_equal(table, [[-4.5, 2, 0, 0], [nan, 2, 1, 0]])


def test_pairing_removes_the_spread_between_seeds(make_results):
    runs = np.arange(1, 51) * 100
    row = make_results([[runs - [1, 2] * 25, runs]]).compare("policy 1").iloc[0]
    assert -1.7 < row["ci_low"] < row["ci_high"] < -1.3


@pytest.mark.parametrize("runs", [[3], [3] * 5, [0.1, np.nextafter(np.float32(0.1), 1)] * 2])
def test_runs_without_spread_tell_nothing_apart(make_results, runs):
    results = make_results([[runs, np.zeros(len(runs))]])
    for table in (results.summary(), results.compare()):
        assert table[["ci_low", "ci_high"]].isna().all(axis=None)
    assert results.compare()["p_low"].item() < 0.5


def test_the_intervals_of_all_rows_hold_together(make_results):
    final = np.random.default_rng(0).gamma(1, 100, (2, 3, 12)).round()
    row, level = make_results(final).compare().iloc[-1], 1 - 0.05 / 4
    differences = final[1, 2] - final[1, 0]
    assert [row["ci_low"], row["ci_high"]] == pytest.approx(willink(differences, level))
    exact = stats.binomtest(int((differences < 0).sum()), 12).proportion_ci(level)
    assert [row["p_low"], row["p_high"]] == pytest.approx(list(exact))


@pytest.mark.parametrize("n_policies", [1, 20])
def test_equal_policies_are_seldom_told_apart_at_five_seeds(n_policies):
    """The test above ties `compare` to `mean_interval`, which takes 2,000 repeats at once."""
    final = np.random.default_rng(0).normal(100, 10, (5, 2000, 1 + n_policies))
    low, high = mean_interval(final[..., 1:] - final[..., :1], n_policies)
    assert 0.01 < ((low > 0) | (high < 0)).any(axis=1).mean() <= 0.05


def test_skewed_regrets_are_covered_more_often_than_by_students_interval():
    runs = np.random.default_rng(0).exponential(1, (5, 4000))
    low, high = mean_interval(runs)
    student = stats.ttest_1samp(runs, 1).pvalue > 0.05
    assert student.mean() < 0.9 and ((low < 1) & (high > 1)).mean() > 0.92


def test_a_million_seeds_fit_in_little_memory_and_give_the_normal_interval(make_results):
    final = np.random.default_rng(0).normal(100, 10, (1, 2, 10**6))
    results = make_results(final, rounds=[1])
    tracemalloc.start()
    row = results.compare().iloc[0]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 100e6
    assert row["ci_high"] - row["ci_low"] == pytest.approx(2 * 1.96 * 200**0.5 / 1000, rel=0.03)


def test_one_pair_has_no_interval_and_none_has_no_difference(make_results):
    grid = {"eta": ("policy", [nan, 1, 2])}
    table = make_results([[[3, nan], [1, 1], [nan, 1]]], grid=grid).without_failures().compare()
    expected = [[1, -2, nan, nan, 1, 0.0125, 1, 1], [2, nan, nan, nan, nan, nan, nan, 0]]
    np.testing.assert_allclose(table.drop(columns="baseline").loc[:, :"n_seeds"], expected)


def test_bad_requests_are_named(make_results):
    results = make_results([[[1], [2]]], policies=["RUCB", "Uniform"])
    with pytest.raises(ValueError, match=r"'rucb' is unknown\. Did you mean 'RUCB'"):
        results.compare("rucb")
    with pytest.raises(ValueError, match="two policies"):
        make_results([[[1]]]).compare()
