import matplotlib.pyplot as plt
import numpy as np
import pytest

from jaxduel.store.tiles import Failure

pytestmark = pytest.mark.filterwarnings("error")
nan = np.nan


def texts(legend):
    return [text.get_text() for text in legend.get_texts()]


@pytest.mark.parametrize(
    ("band", "edges"),
    [("ci", [-4.841377, 44.841377]), ("sd", [10, 30]), ("quantile", [11, 29]), (None, None)],
)
def test_without_failures_curve_and_band_leave_them_out_and_say_so(make_results, band, edges):
    ax = make_results([[[10, 20, nan, 30]]]).without_failures().plot(band=band)
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[25, 5], [50, 10], [75, 15], [100, 20]])
    assert texts(ax.get_legend()) == ["policy 0 (1 of 4 runs failed, left out)"]
    if edges is None:
        assert not ax.collections
    else:
        x, y = ax.collections[0].get_paths()[0].vertices.T
        assert [y[x == 100].min(), y[x == 100].max()] == pytest.approx(edges)


@pytest.mark.parametrize("band", ["ci", "sd", "quantile"])
def test_a_policy_with_a_failed_run_has_a_cross_in_that_panel_and_no_curve(make_results, band):
    spoilt, whole = make_results([[[10, nan, 30]], [[10, 20, 30]]]).plot(band=band, logy=True)
    curve, cross = spoilt.lines
    assert np.isnan(curve.get_ydata()).all() and not spoilt.collections
    assert (cross.get_marker(), cross.get_color()) == ("x", curve.get_color())
    assert len(whole.lines) == 1
    labels = ["policy 0 (1 of 6 runs failed)", "Failed runs, so no mean"]
    assert texts(spoilt.figure.legends[0]) == labels
    spoilt.figure.draw_without_rendering()


def test_draws_the_chosen_environment_and_metric_on_given_axes(make_results):
    _, ax = plt.subplots()
    results = make_results([[[8, 8]], [[16, 16]]])
    assert results.plot(ax, env="env 1", metric="simple_regret", logx=True, logy=True) is ax
    assert ax.lines[0].get_ydata()[-1] == 2
    assert (ax.get_xscale(), ax.get_yscale(), ax.get_ylabel()) == ("log", "log", "Simple regret")
    assert len(plt.get_fignums()) == 1


def test_one_checkpoint_is_a_dot_and_no_finished_run_is_a_note(make_results):
    assert make_results([[[3]]], rounds=[1]).plot().lines[0].get_marker() == "."
    ax = make_results(np.full((1, 6, 2), nan)).plot()
    ax.figure.draw_without_rendering()
    assert texts(ax.get_legend())[5] == "policy 5 (2 of 2 runs failed)"


@pytest.mark.parametrize("option", ["band", "metric", "env", "ax"])
def test_a_bad_option_is_named_and_opens_no_figure(make_results, option):
    with pytest.raises(ValueError, match=f"^{option} .*'wrong'"):
        make_results([[[1]]]).plot(**{option: "wrong"})
    assert not plt.get_fignums()


def test_one_axes_for_two_environments_is_refused(make_results):
    with pytest.raises(ValueError, match="env="):
        make_results([[[1]], [[1]]]).plot(plt.subplots()[1])


def test_every_seed_is_a_step_of_the_distribution(make_results):
    ax = make_results([[[1, 9, nan, 2, 4], [nan] * 5]]).without_failures().plot_distribution()
    steps, ring, _ = ax.lines
    assert steps.get_xydata()[1::2].tolist() == [[9, 0.25], [4, 0.5], [2, 0.75], [1, 1]]
    assert ring.get_xydata().tolist() == [[4, 0.5]]
    assert texts(ax.get_legend())[1] == "policy 1 (5 of 5 runs failed, left out)"


def test_failed_runs_hold_the_distribution_up_beyond_every_other_run(make_results):
    ax = make_results([[[1, 9, nan, nan], [nan] * 4, [20] * 4]]).plot_distribution()
    steps, cross, _, all_failed, *_ = ax.lines
    np.testing.assert_allclose(steps.get_xydata()[1::2], [[23, 0.5], [9, 0.75], [1, 1]])
    np.testing.assert_allclose(
        [*cross.get_xydata(), *all_failed.get_xydata()], [[23, 0.5], [23, 1]]
    )


def test_a_million_seeds_are_a_short_line_that_keeps_the_worst(make_results):
    runs = np.random.default_rng(0).permutation(10**6)
    x, y = make_results([[runs]], rounds=[1]).plot_distribution().lines[0].get_xydata()[1::2].T
    assert len(x) <= 1000
    np.testing.assert_allclose(y, (10**6 - x) / 10**6)
    assert x[:30].tolist() == list(range(10**6 - 1, 10**6 - 31, -1))


def test_a_missing_run_is_left_out_and_is_not_a_failure(make_results):
    results = make_results([[[2, 4, nan]]])
    results._failure_codes[0, 0, 2] = Failure.MISSING
    assert results.summary()[["mean", "n_seeds", "n_failed"]].values.tolist() == [[3, 2, 0]]
    for ax in (results.plot(), results.plot_distribution()):
        assert 3 in ax.lines[-1].get_xydata()[-1]
        assert texts(ax.get_legend()) == ["policy 0"]
