import numpy as np
import pytest
from sklearn.preprocessing import PolynomialFeatures

from jaxduel.envs import GoldsteinPrice, Quadratic, SixHumpCamel
from tests.envs.playing import observed, uniform_regrets
from tests.reference.agreement import assert_agrees

HORIZON = 1500  # for every run, so that each environment compiles once


def camel(u, v):
    x, y = 3 * u, 2 * v
    return 4 * x**2 - 2.1 * x**4 + x**6 / 3 + x * y - 4 * y**2 + 4 * y**4


def goldstein_price(u, v):
    x, y = 2 * u, 2 * v
    first = 1 + (x + y + 1) ** 2 * (19 - 14 * x + 3 * x**2 - 14 * y + 6 * x * y + 3 * y**2)
    second = 18 - 32 * x + 12 * x**2 + 48 * y - 36 * x * y + 27 * y**2
    return first * (30 + (2 * x - 3 * y) ** 2 * second)


def test_the_formulas_have_their_known_minima():
    assert camel(0.0898 / 3, -0.7126 / 2) == pytest.approx(-1.0316, abs=1e-4)
    assert goldstein_price(0, -0.5) == 3


@pytest.mark.parametrize(
    ("env", "score"),
    [
        (SixHumpCamel(), lambda u, v: -np.log(camel(u, v) + 2.0316)),
        (SixHumpCamel(log=False), lambda u, v: -camel(u, v)),
        (GoldsteinPrice(), lambda u, v: -np.log(goldstein_price(u, v))),
        (GoldsteinPrice(log=False), lambda u, v: -goldstein_price(u, v)),
    ],
)
def test_scores_are_the_standardised_formula(env, score):
    midpoints = np.arange(-999, 1000, 2) / 1000
    everywhere = score(midpoints[:, None], midpoints)
    features, scores = observed(env, n_rounds=HORIZON)
    expected = (score(features[..., 0], features[..., 1]) - everywhere.mean()) / everywhere.std()
    np.testing.assert_allclose(scores, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("dim", [1, 3])
def test_each_quadratic_is_its_own_and_exactly_standardised(dim):
    features, scores = observed(Quadratic(dim=dim), n_runs=4, n_rounds=HORIZON)
    terms = PolynomialFeatures(2).fit_transform
    # Three Gauss-Legendre nodes along each axis integrate a squared quadratic exactly.
    nodes, weights = np.polynomial.legendre.leggauss(3)
    grid = np.indices((3,) * dim).reshape(dim, -1).T
    weights = np.prod(weights[grid] / 2, axis=1)
    fits = []
    for run in range(4):
        x, y = features[run, :2].reshape(-1, dim), scores[run, :2].ravel()
        fits.append(np.linalg.lstsq(terms(x), y)[0])
        np.testing.assert_allclose(terms(x) @ fits[-1], y, atol=1e-5)
        values = terms(nodes[grid]) @ fits[-1]
        np.testing.assert_allclose([weights @ values, weights @ values**2], [0, 1], atol=1e-5)
    assert np.std(fits, axis=0).min() > 0.01


@pytest.mark.parametrize(
    ("env", "guide"), [(Quadratic(), 3426), (SixHumpCamel(), 2569), (GoldsteinPrice(), 3320)]
)
def test_uniform_play_has_the_guide_regret(env, guide):
    finals = uniform_regrets(env, HORIZON, n_runs=64)
    assert_agrees(finals, guide, finals.std(ddof=1), 32)


@pytest.mark.parametrize(
    ("cls", "options", "message"),
    [
        (Quadratic, {"dim": 0}, "dim must be at least 1"),
        (Quadratic, {"dim": None}, "dim must be a whole number"),
        (SixHumpCamel, {"log": "no"}, "log must be true or false"),
    ],
)
def test_bad_options_are_named(cls, options, message):
    with pytest.raises(ValueError, match=message):
        cls(**options)
