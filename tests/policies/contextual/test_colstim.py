import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import chi2_contingency

import jaxduel as jd
from tests.policies.contextual.runs import EXACT, with_reference_model
from tests.reference import colstim as reference
from tests.reference.agreement import assert_agrees

K, D, T = 12, 3, 200
SCORES, NORMS = np.array([0.3, 0.0, 0.2, -0.6]), np.array([0.1, 0.5, 0.3, 0.9])


@pytest.fixture(scope="module")
def runs():
    env = jd.envs.Linear(n_arms=K, dim=D, theta_norm=3.0)
    policy = jd.policies.CoLSTIM(3.0, model=EXACT)

    def run(i):
        return jd.rollout(env, policy, jd.run_key(11, i), T, record=["arms", "ranks", "features"])

    return jax.device_get(jax.jit(jax.vmap(run))(jnp.arange(32)))


def test_each_duel_is_one_that_the_reference_allows(runs):
    first_run, n_upsets = {name: trace[0] for name, trace in runs.traces.items()}, 0
    for t, ((a, b), features, model) in enumerate(with_reference_model(first_run)):
        if t < D:
            assert a != b
        else:
            scores, slack = model.scores(features), 3 * reference.arm_norms(model, features)
            assert scores[a] + slack[a] >= np.max(scores - slack)
            values = reference.challenger_values(scores, model.widths(features), a, eta=3.0)
            assert values[b] >= values.max() - 1e-4
            n_upsets += a != scores.argmax()
    assert n_upsets >= 10


def test_regret_agrees_with_the_references(runs):
    rng = np.random.default_rng(0)
    theirs = [reference.final_regret(rng, K, D, T, theta_norm=3.0) for _ in range(32)]
    assert_agrees(runs.regret[:, -1], np.mean(theirs), np.std(theirs, ddof=1), len(theirs))


class Known(jd.models.Logistic):
    def scores(self, state, context):
        return jnp.asarray(SCORES)

    def squared_arm_widths(self, state, context):
        return jnp.asarray(NORMS**2)


@jax.jit
def first_arms(policy, t):
    state = policy.init(jax.random.key(0), jd.Spec(n_arms=4, horizon=10**6))
    keys = jax.random.split(jax.random.key(1), 20_000)
    return jax.vmap(lambda key: policy.select(key, state, jd.Context(t))[1][0])(keys)


@pytest.mark.parametrize(
    ("rounds_past_tau", "threshold"), [(1, 3.0), (4, 3.0), (10**5, 3.0), (1, 0.8)]
)
def test_the_noise_starts_independent_and_ends_shared(rounds_past_tau, threshold):
    policy = jd.policies.CoLSTIM(3.0, 50, Known(), threshold=threshold, independence=1.0)
    ours, rng = first_arms(policy, 49 + rounds_past_tau), np.random.default_rng(0)
    theirs = [
        reference.first_arm(rng, SCORES, NORMS, rounds_past_tau, threshold, independence=1.0)
        for _ in range(8000)
    ]
    counts = np.array([np.bincount(arms, minlength=4) for arms in (ours, theirs)])
    assert chi2_contingency(counts[:, counts.any(axis=0)]).pvalue > 1e-3
