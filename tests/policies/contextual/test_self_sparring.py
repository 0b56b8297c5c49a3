import jax
import numpy as np

import jaxduel as jd
from jaxduel.core import random
from tests.policies.contextual.runs import EXACT, policy_key, recorded, with_reference_model
from tests.reference import thompson

K, D, T = 12, 4, 300


def test_on_a_model_it_makes_the_references_choices():
    def slot_noises(t):
        return [random.normal(random.fold_in(policy_key(t), slot), (D,)) for slot in range(2)]

    noises = np.stack(jax.jit(jax.vmap(slot_noises))(np.arange(T)), axis=1).astype(np.float64)
    policy = jd.policies.SelfSparring(model=EXACT)
    run, _ = recorded(jd.envs.Linear(K, D, theta_norm=3.0), policy, T)
    same = [
        [thompson.posterior_scores(model, x, noise).argmax() for noise in noises[t]] == pair
        for t, (pair, x, model) in enumerate(with_reference_model(run))
    ]
    assert np.mean(same) >= 0.99


def test_without_one_it_draws_each_slot_from_the_references_posterior():
    env = jd.envs.Linear(n_arms=9, dim=3, fixed_arms=True, subset_size=4, n_ranked=2)
    run, _ = recorded(env, jd.policies.SelfSparring(), T)

    @jax.jit
    def draw(t, parameters):
        slot_keys = random.fold_in(policy_key(t), np.arange(4))
        return jax.vmap(lambda key: random.beta(key, *parameters))(slot_keys)

    for t in range(0, T, 5):
        parameters = thompson.beta_parameters(9, run["arms"][:t], run["ranks"][:t], 3.5)
        assert np.asarray(draw(t, parameters)).argmax(axis=1).tolist() == run["arms"][t].tolist()
