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


@pytest.mark.parametrize("model", [Logistic(), GaussianProcess(), Neural(steps=0)])
def test_millions_of_duels_on_one_pair_leave_the_other_widths(model):
    """With fewer arms than features, float32 cannot hold this design in the features' basis."""
    features = np.array([[0.6, 0.6, 0, 0.1], [-0.1, -0.1, 0.2, 0], [0.7, -0.7, 0, 0]])
    spec, nothing = jd.Spec(3, 100, dim=4), np.zeros(2, np.int32)

    @jax.jit
    def widths_after(n_duels):
        def step(t, state):
            counted = state.logistic if isinstance(model, GaussianProcess) else state
            wins = (n_duels >> (31 - t)) * np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]], np.uint32)
            evidence = counted.evidence._replace(half_wins=wins.astype(np.uint32))
            counted = counted._replace(evidence=evidence)
            state = state._replace(logistic=counted) if hasattr(state, "logistic") else counted
            return model.update(state, jd.Context(t, features), nothing, jd.Feedback(nothing))

        state = jax.lax.fori_loop(0, 32, step, model.init(jax.random.key(0), spec))
        return model.squared_widths(state, jd.Context(32, features))[0]

    few, many = widths_after(10**4), widths_after(10**8)
    np.testing.assert_allclose([few[1], many[1]], [1e-4, 1e-8], rtol=0.02)
    np.testing.assert_allclose(many[2], few[2], rtol=0.01)
