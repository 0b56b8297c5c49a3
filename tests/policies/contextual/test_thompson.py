import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxduel as jd
from jaxduel.core import random
from jaxduel.core.beta import beta
from jaxduel.engine.keys import round_keys, split_streams
from tests.policies.contextual.recorded import recorded
from tests.reference import thompson
from tests.reference.logistic import LogisticModel

EXACT = jd.models.Logistic(exact=True)
HORIZON = 300


def per_round(draw):
    """`draw` on each key that `recorded` hands the policy."""
    streams = split_streams(jd.run_key(11, 0)).rounds
    draws = jax.jit(jax.vmap(lambda t: draw(round_keys(streams, t)[2])))(jnp.arange(HORIZON))
    return np.asarray(draws, np.float64)


def share_of_equal_choices(policy, noises, choose):
    run, _ = recorded(jd.envs.Linear(n_arms=12, dim=4, theta_norm=3.0), policy, HORIZON)
    model, same = LogisticModel(4, HORIZON), []
    for t, ((a, b), features) in enumerate(zip(run["arms"], run["features"], strict=True)):
        same.append(choose(model, features, noises[t]) == [a, b])
        model.add(features[a] - features[b], run["ranks"][t, 0] == 0)
    return np.mean(same)


def test_dueling_ts_makes_the_references_choices():
    noises = per_round(lambda key: random.normal(key, (4,)))
    policy = jd.policies.DuelingTS(model=EXACT)
    assert share_of_equal_choices(policy, noises, thompson.dueling_ts) >= 0.99


def test_self_sparring_on_a_model_makes_the_references_choices():
    def choose(model, features, noises):
        return [thompson.posterior_scores(model, features, noise).argmax() for noise in noises]

    noises = per_round(
        lambda key: jnp.stack([random.normal(random.fold_in(key, i), (4,)) for i in range(2)])
    )
    assert share_of_equal_choices(jd.policies.SelfSparring(model=EXACT), noises, choose) >= 0.99


def test_beta_self_sparring_draws_each_slot_from_the_references_posterior():
    env = jd.envs.Linear(n_arms=9, dim=3, fixed_arms=True, subset_size=4, n_ranked=2)
    run, _ = recorded(env, jd.policies.SelfSparring(), HORIZON)
    streams = split_streams(jd.run_key(11, 0)).rounds

    @jax.jit
    def draw(t, parameters):
        slot_keys = random.fold_in(round_keys(streams, t)[2], jnp.arange(4))
        return jax.vmap(lambda key: beta(key, *parameters))(slot_keys)

    for t in range(0, HORIZON, 5):
        parameters = thompson.beta_parameters(9, run["arms"][:t], run["ranks"][:t], 3.5)
        assert np.argmax(draw(t, parameters), axis=1).tolist() == run["arms"][t].tolist()


def test_a_learning_rate_that_would_do_nothing_is_refused():
    with pytest.raises(ValueError, match="learning_rate"):
        jd.policies.SelfSparring(learning_rate=1.0, model=EXACT)
