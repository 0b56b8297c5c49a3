import itertools

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.text import Text

pytestmark = pytest.mark.filterwarnings("error")
nan = np.nan


@pytest.fixture(scope="module")
def with_failure(make_results):
    """Mean regret is 100 dim + 10 eta + ridge, or 7 for the policy outside the grid."""
    etas, ridges = zip(*itertools.product([4, 1, 2], [1, 3]), strict=True)
    labels = [f"A(eta={e}, model=L(ridge={r}))" for e, r in zip(etas, ridges, strict=True)]
    means = [[*(100 * dim + 10 * np.array(etas) + ridges), 7] for dim in (2, 5)]
    final = np.array(means)[..., None] + [-1.0, 0, 1]
    final[0, 0, 1] = nan
    grid = {
        "dim": ("env", [2, 5]),
        "eta": ("policy", [*etas, nan]),
        "model.ridge": ("policy", [*ridges, nan]),
    }
    return make_results(final, ["E(dim=2)", "E(dim=5)"], [*labels, "Uniform"], grid=grid)


@pytest.fixture(scope="module")
def swept(with_failure):
    return with_failure.without_failures()


def texts(items):
    return [text.get_text() for text in items]


def test_a_setting_with_a_failed_run_has_a_cross_and_no_mean(with_failure):
    ax = with_failure.plot_parameter("eta", env="E(dim=2)")
    line, cross, *_ = ax.lines
    np.testing.assert_array_equal(line.get_ydata(), [211, 221, nan])
    assert (cross.get_marker(), cross.get_xdata().tolist()) == ("x", [4])

    ax = with_failure.plot_heatmap("dim", "eta", where={"model.ridge": 1})
    assert ax.collections[0].get_array().tolist() == [[211, 511], [221, 521], [None, 541]]
    assert ax.lines[0].get_xydata().tolist() == [[0, 2]]


def test_a_grid_in_which_every_run_failed_still_draws(make_results):
    grid = {"d": ("env", [1]), "c": ("policy", [1, 10, 100])}
    labels = ["A(c=1)", "A(c=10)", "A(c=100)"]
    results = make_results(np.full((1, 3, 2), nan), policies=labels, grid=grid)
    logs = {"logx": True, "logy": True}
    axes = [results.plot_parameter("c", **logs), results.plot_heatmap("c", "d")]
    for ax in [*axes, results.plot(**logs), results.plot_distribution(logx=True)]:
        ax.figure.draw_without_rendering()
        assert ax.lines[-1].get_marker() == "x"


def test_a_policy_parameter_has_a_line_for_each_family_and_references(swept):
    _, ax = plt.subplots()
    assert swept.plot_parameter("eta", ax=ax, env="E(dim=2)") is ax
    first, second, reference = ax.lines
    assert first.get_xydata().tolist() == [[1, 211], [2, 221], [4, 241]]
    assert second.get_ydata().tolist() == [213, 223, 243]
    assert list(reference.get_ydata()) == [7, 7]
    bar = ax.collections[0].get_segments()[0]
    np.testing.assert_allclose(bar, [[1, 211 - 2.484138], [1, 211 + 2.484138]])
    labels = [
        "A(model=L(ridge=1)) (1 of 9 runs failed,\nleft out)",
        "A(model=L(ridge=3))",
        "Uniform",
    ]
    assert texts(ax.get_legend().get_texts()) == labels


def test_an_environment_parameter_has_a_line_for_each_policy(swept):
    ax = swept.plot_parameter("dim")
    assert (ax.get_title(), len(ax.lines)) == ("E", 7)
    assert ax.lines[1].get_xydata().tolist() == [[2, 243], [5, 543]]


@pytest.mark.parametrize(
    ("values", "scale"),
    [([0.1, 1, 10], "log"), ([1, 2, 4, 8], "log"), ([1, 5, 10], "linear"), ([0, 1, 99], "linear")],
)
def test_the_scale_suits_the_values(make_results, values, scale):
    labels = [f"A(c={value})" for value in values]
    grid = {"c": ("policy", values)}
    results = make_results(np.ones((1, len(values), 1)), policies=labels, grid=grid)
    assert results.plot_parameter("c").get_xscale() == scale


def two_families(make_results, first, second):
    labels = [f"A(c={value})" for value in first] + [f"B(c={value})" for value in second]
    grid = {"c": ("env", np.array([*first, *second], object))}
    return make_results(np.ones((len(labels), 1, 1)), labels, grid=grid)


def test_each_panel_has_the_scale_and_ticks_of_its_own_values(make_results):
    narrow, wide = two_families(make_results, [2, 3, 4], [10, 100, 1000]).plot_parameter("c")
    assert (narrow.get_xscale(), wide.get_xscale()) == ("linear", "log")
    assert all(tick.is_integer() for tick in narrow.get_xticks())

    mixed = two_families(make_results, [2, 5], ["none", 3])
    numbers, words = mixed.plot_parameter("c")
    assert numbers.lines[0].get_xdata().tolist() == [2, 5]
    assert texts(words.get_xticklabels()) == ["none", "3"]
    assert mixed.plot_parameter("c", env="A", logx=True).get_xscale() == "log"
    with pytest.raises(ValueError, match="logx needs positive numbers, and c holds 'none'"):
        mixed.plot_parameter("c", logx=True)


def test_panels_that_share_an_axis_agree_on_its_ticks(make_results):
    _, axes = plt.subplots(1, 2, sharex=True)
    two_families(make_results, ["a", "b"], ["b", "c"]).plot_parameter("c", axes)
    assert texts(axes[0].get_xticklabels()) == ["a", "b", "c"]
    assert [ax.lines[0].get_xdata().tolist() for ax in axes] == [[0, 1], [1, 2]]


def test_a_heatmap_takes_parameters_from_either_side(swept):
    ax = swept.plot_heatmap("eta", "model.ridge", env="E(dim=5)")
    assert ax.collections[0].get_array().tolist() == [[511, 521, 541], [513, 523, 543]]
    assert texts(ax.get_xticklabels()) == ["1", "2", "4"]
    _, ax = plt.subplots()
    assert swept.plot_heatmap("dim", "eta", ax=ax, where={"model.ridge": 1}) is ax
    assert ax.collections[0].get_array().tolist() == [[211, 511], [221, 521], [241, 541]]
    assert ax.patches[0].get_center() == pytest.approx([0, 0])
    assert "1 of 18 runs failed" in ax.get_title().replace("\n", " ")


def test_a_heatmap_does_not_mix_two_classes(make_results):
    grid = {"d": ("env", [1]), "c": ("policy", [1, 2, 1, 2])}
    labels = ["A(c=1)", "A(c=2)", "B(c=1)", "B(c=2)"]
    results = make_results([[[1], [2], [3], [nan]]], policies=labels, grid=grid)
    with pytest.raises(ValueError, match=r"policy still varies.*A, B"):
        results.plot_heatmap("c", "d")
    assert results.plot_heatmap("c", "d", policy="B").collections[0].get_array().tolist() == [
        [3, None]
    ]


@pytest.mark.parametrize(
    ("method", "names", "options", "message"),
    [
        ("parameter", ["etta"], {}, "Did you mean 'eta'"),
        ("parameter", ["ridge"], {}, "Did you mean 'model.ridge'"),
        ("parameter", ["eta"], {"env": "E(dim=3)"}, "Did you mean 'E"),
        ("heatmap", ["eta", "dim"], {}, "model.ridge still varies, over 1.0, 3.0"),
        ("heatmap", ["eta", "model.ridge"], {}, "dim still varies"),
        ("heatmap", ["eta", "eta"], {}, "both 'eta'"),
        ("heatmap", ["eta", "dim"], {"where": {"model.ridge": 2}}, "Choose from: 1.0, 3.0"),
        ("heatmap", ["eta", "dim"], {"where": {"eta": 2}}, "an axis"),
        ("heatmap", ["eta", "dim"], {"policy": "Uniform"}, "outside the grid"),
        ("distribution", [], {"env": "e(dim=2)"}, r"Did you mean 'E\(dim=2\)'"),
    ],
)
def test_a_bad_request_is_named_and_opens_no_figure(swept, method, names, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(swept, f"plot_{method}")(*names, **options)
    assert not plt.get_fignums()


def test_results_without_a_grid_say_so(make_results):
    with pytest.raises(ValueError, match=r"no jaxduel\.grid"):
        make_results([[[1]]]).plot_parameter("eta")


@pytest.mark.parametrize(
    ("method", "names"), [("parameter", ["$k$"]), ("heatmap", ["$k$", "on"]), ("distribution", [])]
)
def test_labels_and_values_stay_text(make_results, method, names):
    values = [r"$\bad{$", "a_b$", "$x$"]
    grid = {"$k$": ("policy", values), "on": ("env", [True])}
    labels = [f"$p$ {value}" for value in values]
    results = make_results(np.ones((1, 3, 2)), [r"$\frac$"], labels, grid=grid)
    figure = getattr(results, f"plot_{method}")(*names).figure
    figure.draw_without_rendering()
    theirs = [text for text in figure.findobj(Text) if "$" in text.get_text()]
    assert all(any(value in text for text in texts(theirs)) for value in values)
    assert not any(text.get_parse_math() for text in theirs)
