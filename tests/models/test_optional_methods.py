"""Weighted duels, and the widths of one arm, in the models that define them and by default."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxduel as jd
from tests.models.test_logistic import D, K, direct_fit, duels, gap_variances
from tests.reference.gaussian_process import kernel_matrix

N = 205  # 13 online steps past a refit
WEIGHTS = np.random.default_rng(1).choice([0, 0.1, 0.7, 2.5], N)


@partial(jax.jit, static_argnames="fixed_arms")
def learn(model, features, arms, ranks, fixed_arms):
    """The last scores, widths from arm 2, and arms' widths: the model's own, then the default."""

    def step(state, row):
        t, features, arms, ranks, weight = row
        return model.update(state, jd.Context(t, features), arms, jd.Feedback(ranks), weight), None

    start = model.init_weighted(jax.random.key(0), jd.Spec(K, N, D, fixed_arms=fixed_arms))
    state, _ = jax.lax.scan(step, start, (jnp.arange(N), features, arms, ranks, WEIGHTS))
    seen = (state, jd.Context(N, features[-1]))
    return (
        model.scores(*seen),
        [model.squared_widths_from(*seen, 2), jd.Model.squared_widths_from(model, *seen, 2)],
        [model.squared_arm_widths(*seen), jd.Model.squared_arm_widths(model, *seen)],
    )


@pytest.mark.parametrize("fixed_arms", [False, True])
def test_logistic_counts_a_duel_by_its_weight(fixed_arms):
    data, z, y = duels(N, fixed_arms)
    scores, rows, arm_widths = learn(jd.models.Logistic(), *data, fixed_arms)
    theta, _, design = direct_fit(z, y, WEIGHTS, ridge=1.0)
    features = data[0][-1]
    np.testing.assert_allclose(scores, features @ theta, atol=5e-3)
    np.testing.assert_allclose(rows, [gap_variances(features, design)[2]] * 2, rtol=1e-3)
    for ours, x in zip(arm_widths, (features, features - features.mean(axis=0)), strict=True):
        np.testing.assert_allclose(ours, np.diag(x @ np.linalg.solve(design, x.T)), rtol=1e-3)


def test_gaussian_process_counts_a_duel_by_its_weight():
    (features, arms, ranks), _, _ = duels(N, fixed_arms=True)
    _, rows, arm_widths = learn(jd.models.GaussianProcess(0.5), features, arms, ranks, True)
    z = np.eye(K)[arms[:, 0]] - np.eye(K)[arms[:, 1]]
    precision = np.linalg.inv(kernel_matrix(features[0])) + (z.T * WEIGHTS) @ z
    np.testing.assert_allclose(rows, [gap_variances(np.eye(K), precision)[2]] * 2, rtol=1e-3)
    centred = np.eye(K) - 1 / K
    expected = np.diag(centred @ np.linalg.solve(precision, centred))
    np.testing.assert_allclose(arm_widths, [expected] * 2, rtol=1e-3)


def test_without_features_an_arms_width_vanishes_with_duels():
    model, n_duels = jd.models.Logistic(), 100
    design = np.eye(K) + n_duels * (K * np.eye(K) - 1)  # each pair has duelled so often

    @jax.jit
    def arm_widths(root):
        state = model.init(jax.random.key(0), jd.Spec(K, N))
        fit = state.fit._replace(estimate=state.fit.estimate._replace(design_root=root))
        return model.squared_arm_widths(state._replace(fit=fit), jd.Context(1))

    widths = arm_widths(np.linalg.cholesky(np.linalg.inv(design)))
    np.testing.assert_allclose(widths, (1 - 1 / K) / (1 + n_duels * K), rtol=1e-3)
