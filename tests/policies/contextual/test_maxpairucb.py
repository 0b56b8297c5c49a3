import numpy as np
import pytest

import jaxduel as jd
from tests.policies.contextual.runs import EXACT, recorded, with_reference_model
from tests.reference.maxpairucb import pair_values


@pytest.mark.parametrize("eta", [3.0, 0.7])
def test_plays_the_references_best_pair_and_ends_on_the_best_arm(eta):
    theta = np.array([2.0, -2.0, 1.0])
    env = jd.envs.Linear(n_arms=12, dim=3, theta=theta)
    run, _ = recorded(env, jd.policies.MaxPairUCB(eta, model=EXACT), 400)
    for (a, b), features, model in with_reference_model(run):
        scores = model.scores(features)
        values = pair_values(scores, model.widths(features), eta)
        assert values[a, b] >= values.max() - 1e-4
        assert scores[a] >= scores[b] - 1e-4
    is_best = run["arms"][:, 0] == np.argmax(run["features"] @ theta, axis=1)
    assert is_best[-100:].mean() >= 0.7
