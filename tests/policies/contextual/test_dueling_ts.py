import jax
import numpy as np

import jaxduel as jd
from jaxduel.core import random
from tests.policies.contextual.runs import EXACT, policy_key, recorded, with_reference_model
from tests.reference import thompson

K, D, T = 12, 4, 300


def test_makes_the_references_choices():
    noises = jax.jit(jax.vmap(lambda t: random.normal(policy_key(t), (D,))))(np.arange(T))
    run, _ = recorded(jd.envs.Linear(K, D, theta_norm=3.0), jd.policies.DuelingTS(EXACT), T)
    rounds = zip(with_reference_model(run), np.asarray(noises, np.float64), strict=True)
    same = [thompson.dueling_ts(model, x, noise) == pair for (pair, x, model), noise in rounds]
    assert np.mean(same) >= 0.99
