from functools import partial

import jax
import numpy as np
import pandas as pd
import pytest

import jaxduel as jd
from jaxduel.core.features import LONGEST, check_units_on, feature_array, fit_scaling
from jaxduel.models import GaussianProcess, Neural

RNG = np.random.default_rng(0)
NORMAL = RNG.normal(size=(200, 5))
SPHERE = NORMAL / np.linalg.norm(NORMAL, axis=1, keepdims=True)
UNIT = {
    "sphere": SPHERE,
    "ball": SPHERE * RNG.random((200, 1)) ** (1 / 5),
    "positive": np.abs(SPHERE),
    "one-hot": np.eye(40),
    "three arms": np.array([[0.6, 0.6], [-0.1, -0.1], [0.7, -0.7]]),
    "with an intercept": np.column_stack([SPHERE, np.ones(200)]),
    "unit square": RNG.random((200, 2)),
    "zeros": np.zeros((4, 3)),
    **{f"cube {dim}": RNG.uniform(-1, 1, (200, dim)) for dim in (1, 2, 3, 10)},
}


def shown(features):
    return fit_scaling(features).applied(features)


@pytest.mark.parametrize("features", UNIT.values(), ids=UNIT)
def test_features_of_about_unit_length_keep_every_bit(features):
    assert shown(features).tobytes() == features.tobytes()


@pytest.mark.parametrize(
    ("factor", "offset"),
    [(0.03, 0), (1e-40, 0), (1e40, 0), (60, 1.7e9), ([1e5, 1, 1, 1, 1], [5e5, 3, 0, 0, 0])],
)
def test_units_make_no_difference(factor, offset):
    found = shown(SPHERE * factor + offset)
    np.testing.assert_allclose(found, shown(1000 * SPHERE), atol=1e-6)
    np.testing.assert_allclose(found, SPHERE, atol=0.15)
    assert np.mean(np.sum(found**2, axis=1)) == pytest.approx(1)


def test_one_faint_column_is_brought_up_to_the_others():
    np.testing.assert_allclose(shown(SPHERE * [1, 1, 1, 1, 0.01]), shown(1000 * SPHERE), atol=1e-9)


@pytest.mark.parametrize("n_arms", [3, 5, 7])
def test_a_faint_column_counts_among_a_few_arms_too(n_arms):
    ratings, costs = np.linspace(3, 5, n_arms), np.roll(np.linspace(1e-4, 3e-3, n_arms), 1)
    spreads = np.ptp(shown(np.column_stack([ratings, costs])), axis=0)
    assert spreads[1] == pytest.approx(spreads[0])


@pytest.mark.parametrize(
    ("model", "features", "is_refused"),
    [
        (GaussianProcess(1e5), 2e5 * SPHERE, True),
        (GaussianProcess(0.015), 0.03 * SPHERE, True),
        (Neural(lengthscale=5), RNG.normal(size=(200, 25)), True),
        (GaussianProcess(inducing_points=SPHERE + 5), SPHERE + 5, True),
        (GaussianProcess(0.1), 2e5 * SPHERE, False),
        (GaussianProcess(100), SPHERE + 5, False),
        (GaussianProcess(inducing_points=SPHERE + 5), SPHERE, False),
    ],
)
def test_options_in_the_units_of_rescaled_features_are_refused(model, features, is_refused):
    policy, zeros = jd.policies.MaxInP(model=model), np.zeros(len(features))
    for make in (jd.envs.Linear, partial(jd.envs.Queries, labels=zeros, query_ids=zeros)):
        check_units_on(make(features=features, rescale=False), policy)
        env = make(features=features)
        if not is_refused:
            check_units_on(env, policy)
            continue
        with pytest.raises(ValueError, match="rescale=False"):
            jd.simulate(env, policy, horizon=9, n_seeds=1)
        with pytest.raises(ValueError, match="rescale=False"):
            jd.rollout(env, policy, jd.run_key(0, 0), 9)


@pytest.mark.parametrize("offset", [1, 5, -1.7e9])
def test_features_that_are_only_off_centre_keep_their_units(offset):
    cube = UNIT["cube 2"]
    np.testing.assert_allclose(shown(cube + offset), cube - np.median(cube, axis=0), atol=1e-6)


@pytest.mark.parametrize("factor", [1, 1000])
def test_an_outlier_is_shortened_and_spares_the_other_rows(factor):
    features = factor * SPHERE
    features[7] *= 1e6
    found, others = shown(features), np.arange(200) != 7
    np.testing.assert_allclose(found[others], shown(factor * SPHERE)[others], atol=0.05)
    assert np.linalg.norm(found[7]) == pytest.approx(LONGEST)
    assert found[7] @ SPHERE[7] > 0.99 * LONGEST


def test_a_rare_flag_counts_and_a_constant_does_not():
    flag, jitter = np.arange(200) == 3, np.where(np.arange(200) % 2, 0.3, 0.1 + 0.2)
    found = shown(np.column_stack([1000 * NORMAL[:, 0], 50 * flag, jitter, np.full(200, 1e9)]))
    assert found[3, 1] == pytest.approx(1, abs=0.05) and np.count_nonzero(found[:, 1:]) == 1
    assert not shown(np.full((4, 3), 1e9)).any()


def test_traced_features_are_scaled_alike():
    np.testing.assert_allclose(jax.jit(shown)(30 * SPHERE + 9), shown(30 * SPHERE), atol=1e-5)


@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e200, None, pd.NA, "red", pd.Timestamp(0)])
def test_what_no_scaling_can_serve_is_refused_by_column(value):
    rows = [[1.0, 2.0], [3.0, value]]
    with pytest.raises(ValueError, match=r"features\[1, 1\] is .*; column 1 must"):
        feature_array(rows, "[K, d]")
    with pytest.raises(ValueError, match="column 'price' must hold finite numbers"):
        feature_array(pd.DataFrame(rows, columns=["rooms", "price"]), "[K, d]")
