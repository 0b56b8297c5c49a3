import dataclasses
from math import log, sqrt

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr

import jaxduel as jd

SPEC = jd.Spec(n_arms=50, horizon=1500, dim=10, subset_size=4)


@pytest.mark.parametrize("t", [1500, 10**9])
def test_upper_bounds_are_the_theorems_formulas(t):
    spec, options = dataclasses.replace(SPEC, horizon=t), {"delta": 0.1, "theta_norm": 0.5}
    kappa, _, t0 = jd.theory.maxinp_constants(spec, **options)
    expected = t0 + sqrt(5 * log(1 + t / 5) + log(10)) / kappa * sqrt(
        20 * t * log((4 * t0 + t) / 10)
    )
    assert jd.theory.maxinp_bound(SPEC, **options)(t) == pytest.approx(expected, rel=1e-12)
    for bound, constants in [
        (jd.theory.stad_bound, jd.theory.stad_constants),
        (jd.theory.stad_plus_plus_bound, jd.theory.stad_plus_plus_constants),
    ]:
        _, eta, t0 = constants(spec, **options)
        rest = 4 * eta * sqrt(20 * log(4 * t0 * t / 10)) * sqrt(t * log(t)) + 2 * sqrt(t)
        assert bound(SPEC, **options)([t])[0] - t0 == pytest.approx(rest, rel=1e-9)


def test_lower_bounds_start_where_their_theorems_do():
    duels = jd.theory.duel_lower_bound(SPEC, gamma=0.5)([0, 99, 100, 500])
    np.testing.assert_allclose(duels, [np.nan, np.nan, sqrt(2000) / 4, 25])
    np.testing.assert_allclose(jd.theory.subset_lower_bound(SPEC)([0, 9216]), [np.nan, 1])
    with pytest.raises(ValueError, match="at least 2 features"):
        jd.theory.subset_lower_bound(jd.Spec(5, 10, dim=1))


@pytest.mark.parametrize(
    ("name", "measure", "at_a_million", "exponent"),
    [
        ("anaconda_switch_rate", 9, 64 * 3 * 1000, 1 / 2),
        ("anaconda_switch_rate", 0, 64 * 1000, 1 / 2),
        ("kolpaczki_rate", 9, 64 * 3 * 1000, 1 / 2),
        ("metaswift_rate", 9, 8 * 3 * 1000, 1 / 2),
        ("dex3s_switch_rate", 9, 8 * 3 * 1000, 1 / 2),
        ("switch_lower_bound", 9, 8 * 3 * 1000, 1 / 2),
        ("anaconda_variation_rate", 27, 3 * 16 * 10_000, 2 / 3),
        ("dex3s_variation_rate", 27, 3 * 4 * 10_000, 2 / 3),
        ("variation_lower_bound", 27, 3 * 4 * 10_000, 2 / 3),
    ],
)
def test_each_row_of_the_table_of_rates(name, measure, at_a_million, exponent):
    rate, spec = getattr(jd.theory, name), jd.Spec(n_arms=64, horizon=10**9)
    expected = [at_a_million, at_a_million * 1000**exponent]
    assert rate(spec, measure)([10**6, 10**9]) == pytest.approx(expected)
    with pytest.raises(ValueError, match="must be at least 0"):
        rate(spec, -1)


@pytest.fixture
def results():
    """Regret that reaches 300 and 320 at round 1500."""
    rounds = np.arange(100, 1501, 100)
    regret = np.array([[[[300.0], [320.0]]]]) * rounds / 1500
    dims = ("env", "policy", "seed", "round")
    coords = {"env": ["e"], "policy": ["p"], "seed": [0, 1], "round": rounds}
    curves = {"regret": (dims, regret), "failure": (dims[:3], np.zeros((1, 1, 2), np.int8))}
    yield jd.Results(xr.Dataset(curves, coords), xr.Dataset())
    plt.close("all")


def legend(ax):
    return [" ".join(text.get_text().split()) for text in ax.get_legend().get_texts()]


def test_a_bound_far_above_the_data_is_named_and_leaves_the_scale_alone(results):
    overlay = {"Theorem 3": jd.theory.maxinp_bound(SPEC), "$near$": lambda t: t / 2}
    ax = results.plot(overlay=overlay, band=None)
    assert 750 < ax.get_ylim()[1] < 800
    assert legend(ax) == ["p", "Theorem 3 (off the scale: reaches 1.45e+05)", "$near$"]
    assert ax.lines[1].get_ydata()[-1] == 750


def test_a_log_axis_takes_in_more(results):
    overlay = {"3": jd.theory.maxinp_bound(SPEC), "5": jd.theory.stad_bound(SPEC)}
    ax = results.plot(overlay=overlay, logy=True)
    assert 1.4e5 < ax.get_ylim()[1] < 1e6
    assert legend(ax)[1:] == ["3", "5 (off the scale: reaches 2.05e+11)"]


def test_a_curve_with_no_values_says_so(results):
    ax = results.plot(overlay={"10": jd.theory.duel_lower_bound(jd.Spec(5, 1500, dim=40))})
    assert legend(ax)[1] == "10 (not defined at these rounds)"


@pytest.mark.parametrize("overlay", [np.sqrt, {"a": [1, 2]}, {"a": lambda t: t[:2]}])
def test_a_bad_overlay_opens_no_figure(results, overlay):
    before = plt.get_fignums()
    with pytest.raises(ValueError, match="overlay"):
        results.plot(overlay=overlay)
    assert plt.get_fignums() == before
