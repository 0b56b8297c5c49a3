"""Checks that apply to several models."""

import jax
import numpy as np
import pytest

import jaxduel as jd
from jaxduel.models import GaussianProcess, Logistic, Neural


@pytest.mark.parametrize(
    ("model", "fixed_arms"),
    [
        *((cls(), fixed) for cls in (Logistic, Neural) for fixed in (False, True)),
        (Logistic(exact=True), True),
    ],
)
def test_memory_stops_growing_with_the_horizon(model, fixed_arms):
    def shapes(horizon):
        spec = jd.Spec(6, horizon, dim=4, fixed_arms=fixed_arms)
        return jax.tree.leaves(jax.eval_shape(model.init, jax.random.key(0), spec))

    assert shapes(4096) == shapes(10**9)


@pytest.mark.parametrize(
    ("cls", "options", "message"),
    [
        (Logistic, {"ridge": 0}, "ridge"),
        (Logistic, {"discount": 0}, "discount"),
        (Logistic, {"discount": 1.1}, "discount"),
        (Logistic, {"exact": "yes"}, "exact"),
        (GaussianProcess, {"lengthscale": 0}, "lengthscale must be above 0"),
        (GaussianProcess, {"variance": -1}, "variance must be above 0"),
        (GaussianProcess, {"kernel": "RBF"}, "Did you mean 'rbf'"),
        (GaussianProcess, {"exact": "yes"}, "exact must be true or false"),
        (GaussianProcess, {"n_inducing": 0}, "n_inducing must be at least 1"),
        (GaussianProcess, {"n_inducing": 5000}, "past the limit"),
        (GaussianProcess, {"inducing_points": [0.0, 1.0]}, r"shape \[M, d\]"),
        (GaussianProcess, {"inducing_points": [[0.0, np.nan]]}, r"inducing_points\[0, 1\] is nan"),
        (GaussianProcess, {"inducing_points": [[0.0]], "n_inducing": 1}, "not both"),
        (Neural, {"hidden": 0}, "hidden"),
        (Neural, {"hidden": (16, 16)}, "hidden"),
        (Neural, {"hidden": 1025}, "hidden"),
        (Neural, {"depth": 0}, "depth"),
        (Neural, {"depth": 9}, "depth"),
        (Neural, {"lengthscale": 0}, "lengthscale"),
        (Neural, {"ridge": 0}, "ridge"),
        (Neural, {"anchor": -1}, "anchor"),
        (Neural, {"learning_rate": np.nan}, "learning_rate"),
        (Neural, {"steps": 2.5}, "steps"),
        (Neural, {"kept_rounds": 0}, "kept_rounds"),
    ],
)
def test_bad_options_are_named(cls, options, message):
    with pytest.raises(ValueError, match=message):
        cls(**options)
