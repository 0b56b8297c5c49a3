import jax
import numpy as np
import pytest

import jaxduel as jd
from tests.policies.contextual.recorded import recorded
from tests.reference.logistic import LogisticModel
from tests.reference.maxpairucb import pair_values


@pytest.mark.parametrize("eta", [3.0, 0.7])
def test_plays_the_references_best_pair_and_ends_on_the_best_arm(eta):
    theta = np.array([2.0, -2.0, 1.0])
    env = jd.envs.Linear(n_arms=12, dim=3, theta=theta)
    policy = jd.policies.MaxPairUCB(eta, model=jd.models.Logistic(exact=True))
    run, _ = recorded(env, policy, 400)
    model = LogisticModel(3, 400)
    for (a, b), ranks, features in zip(run["arms"], run["ranks"], run["features"], strict=True):
        scores = model.scores(features)
        values = pair_values(scores, model.widths(features), eta)
        assert values[a, b] >= values.max() - 1e-4
        assert scores[a] >= scores[b] - 1e-4
        model.add(features[a] - features[b], ranks[0] == 0)
    is_best = run["arms"][:, 0] == np.argmax(run["features"] @ theta, axis=1)
    assert is_best[-100:].mean() >= 0.7


@pytest.mark.parametrize(
    "policy",
    [jd.policies.MaxPairUCB(), jd.policies.CoLSTIM(explore_rounds=0), jd.policies.VACDB()],
    ids=lambda policy: type(policy).__name__,
)
def test_the_first_duel_favours_no_pair(policy):
    def first_duel(key):
        return policy.select(key, policy.init(key, jd.Spec(n_arms=4, horizon=4)), jd.Context(0))[1]

    first, second = jax.jit(jax.vmap(first_duel))(jax.random.split(jax.random.key(1), 4000)).T
    counts = np.bincount(4 * np.asarray(first) + np.asarray(second), minlength=16).reshape(4, 4)
    np.testing.assert_allclose(counts, 4000 / 12 * (1 - np.eye(4)), rtol=0.2)


@pytest.mark.parametrize("name", ["MaxPairUCB", "CoLSTIM", "VACDB"])
def test_refuses_subsets(name):
    with pytest.raises(ValueError, match=rf"{name} is a pairwise policy.*subset_size=3"):
        getattr(jd.policies, name)().init(jax.random.key(0), jd.Spec(5, 9, subset_size=3))
