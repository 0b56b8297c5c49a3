import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest

from jaxduel.plots import style

pytestmark = pytest.mark.filterwarnings("error")


def texts(legend):
    return [text.get_text() for text in legend.get_texts()]


def test_styles_differ_without_colour_and_hold_across_panels(make_results):
    looks = [style.line_style(number) for number in range(50)]
    assert len({(look["linestyle"], look["marker"]) for look in looks}) == 50
    final = np.ones((2, 7, 2))
    final[0, 0] = np.nan
    panels = make_results(final).without_failures().plot()
    first, second = ([(line.get_color(), line.get_marker()) for line in ax.lines] for ax in panels)
    assert first == second


@pytest.mark.parametrize(("n_envs", "n_policies"), [(1, 14), (4, 40)])
def test_a_long_legend_is_on_the_page_and_off_the_panels(make_results, n_envs, n_policies):
    labels = [f"MaxInP(eta={i}, explore_rounds=100, model=Logistic)" for i in range(n_policies)]
    panels = np.ravel(make_results(np.ones((n_envs, n_policies, 1)), policies=labels).plot())
    figure = panels[0].figure
    figure.draw_without_rendering()
    box = (panels[0].get_legend() or figure.legends[0]).get_window_extent()
    assert all(figure.bbox.contains(*corner) for corner in box.corners())
    assert not any(box.overlaps(ax.bbox) for ax in panels)
    assert all(min(ax.bbox.size) / figure.dpi > 2 for ax in panels)


def test_a_short_legend_moves_out_when_a_curve_is_in_its_way(make_results):
    for rounds, inside in [((1, 50, 100), True), ((90, 100), False)]:
        _, ax = plt.subplots()
        if not inside:
            ax.set(xlim=(85, 200), ylim=(0, 1.02))
        make_results([[[1, 1]]], rounds=rounds).plot(ax)
        assert ax.get_legend().get_window_extent().overlaps(ax.bbox) == inside


def test_labels_stay_text_in_a_truetype_pdf_and_settings_are_untouched(make_results, tmp_path):
    labels = ["a_b$", "$x$", "_hidden", r"$\nonsense{$"]
    plt.figure()  # resolves the backend, which is itself a setting
    settings = dict(mpl.rcParams)
    ax = make_results(np.ones((1, 4, 2)), [r"$\frac$"], labels).plot()
    style.save(ax.figure, tmp_path / "plot.pdf")
    assert texts(ax.get_legend()) == labels
    assert not any(text.get_parse_math() for text in [ax.title, *ax.get_legend().get_texts()])
    pdf = (tmp_path / "plot.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert dict(mpl.rcParams) == settings


def test_in_a_papers_column_the_legend_goes_below_and_the_panel_stays_wide(make_results):
    labels = ["ε-greedy (ours)", "RUCB", "D-TS", "RMED1"]
    figure, ax = plt.subplots(figsize=(3.3, 2.8), layout="constrained")
    make_results(np.ones((1, 4, 2)), policies=labels, rounds=(50, 100)).plot(ax)
    figure.draw_without_rendering()
    box = ax.get_legend().get_window_extent()
    assert texts(ax.get_legend()) == labels
    assert all(figure.bbox.contains(*corner) for corner in box.corners())
    assert box.y1 <= ax.xaxis.label.get_window_extent().y0 + 1
    assert ax.bbox.width > 0.7 * figure.bbox.width


def test_in_a_papers_column_a_long_y_label_stays_on_the_page(make_results):
    figure, ax = plt.subplots(figsize=(3.3, 2.8), layout="constrained")
    make_results(np.ones((1, 4, 2))).plot_distribution(ax)
    figure.draw_without_rendering()
    assert ax.yaxis.label.get_window_extent().y1 <= figure.bbox.y1
