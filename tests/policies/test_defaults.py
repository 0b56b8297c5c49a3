"""`default_constants` states what each None stands for, and stating it changes nothing."""

import dataclasses
import itertools
import math

import jax
import numpy as np
import pytest

import jaxduel as jd
from jaxduel.config import catalogue
from jaxduel.config.labels import describe
from jaxduel.core import checks
from jaxduel.core.pytree import options

P = jd.policies
SHIPPED = catalogue.shipped(jd.Policy) | catalogue.shipped(jd.Model)
FRESH = jd.Spec(5, 200, dim=3, fixed_arms=False)

# The options whose None stands for no constant, and what it means.
OWN_MEANING = {
    "BordaExp3.switches": "no tracking, unless `share` is given",
    "BordaExp3.share": "no tracking, unless `switches` is given",
    "Dex3S.switches": "γ, which is stated, does not come from it",
    "Dex3S.variation": "γ, which is stated, does not come from it",
    "GaussianProcess.inducing_points": "`n_inducing` points, evenly spread",
    "MergeRUCB.time_offset": "the paper's C for `alpha` and `delta`, which can overflow a float",
    "RUCB.unplayed_bound": "infinity",
    "SelfSparring.model": "Beta posteriors",
    "VACDB.kappa": "the radius comes from `eta`",
    "WinnerStays.beta": "the weak form",
}
EXP3 = [
    *(P.Dex3P(), P.Dex3S(), P.Dex3S(switches=3), P.Dex3S(variation=1.7)),
    *(P.BordaExp3(), P.BordaExp3(switches=3)),
]


def filled(node, spec):
    constants = jax.tree.map(lambda value: np.array(value).item(), node.default_constants(spec))
    return dataclasses.replace(node, **constants)


@pytest.mark.parametrize("name", SHIPPED)
def test_every_none_is_stated_or_has_a_meaning_of_its_own(name):
    cls, unstated = SHIPPED[name], set()
    for option, field in options(cls).items():
        if field.default is None or "None" in str(field.type):
            node = cls(**{option: None})
            if node.default_constants(FRESH).get(option) is None:
                unstated.add(f"{name}.{option}")
    assert unstated == {path for path in OWN_MEANING if path.startswith(f"{name}.")}


def test_the_constants_are_valid_options_at_the_limits_and_leave_nothing_to_state():
    extremes = [P.BordaExp3(share=1), P.BordaExp3(eta=0), P.Dex3S(switches=10**6)]
    nodes = [*(cls() for cls in SHIPPED.values()), *extremes]
    for n_arms, horizon in itertools.product((2, 5, checks.MAX_ARMS), (1, 2, checks.MAX_HORIZON)):
        spec = jd.Spec(n_arms, horizon, dim=1, fixed_arms=False)
        for node in nodes:
            assert filled(node, spec).default_constants(spec) == {}
        filled(P.Anaconda(), spec)._check_spec(spec)


@pytest.mark.parametrize("policy", EXP3, ids=describe)
def test_stated_constants_give_exponential_weights_the_same_bits(policy):
    """They cannot absorb, so one other draw in a replay would stop a saved Learner."""
    env, horizon = jd.envs.RandomMatrix(5), 3001
    usual, stated = (
        jd.rollout(env, each, jd.run_key(0, 0), horizon, record=["probabilities"]).traces
        for each in (policy, filled(policy, env.spec(horizon)))
    )
    np.testing.assert_array_equal(usual["probabilities"], stated["probabilities"])


@pytest.mark.parametrize("cls", [P.MaxInP, P.StaD, P.StaDPlusPlus, P.MaxPairUCB, P.VACDB])
def test_the_default_eta_grows_with_the_problem_and_a_given_one_does_not(cls):
    def eta(n_arms, dim, horizon):
        return cls().default_constants(jd.Spec(n_arms, horizon, dim))["eta"]

    assert eta(7, 3, 10) == eta(7, 3, 1500) < eta(7, 3, 10**4) < eta(7, 3, 10**6)
    assert eta(7, 3, 10**4) < min(eta(70, 3, 10**4), eta(7, 30, 10**4))
    assert "eta" not in cls(eta=2.0).default_constants(jd.Spec(7, 10**6, 3))


@pytest.mark.parametrize("cls", [P.MaxInP, P.VACDB, P.CoLSTIM])
def test_a_discounted_models_memory_takes_the_horizons_place_in_eta(cls):
    def eta(horizon, discount=1.0):
        policy = cls(model=jd.models.Logistic(discount=discount))
        return float(policy.default_constants(jd.Spec(7, horizon, 3))["eta"])

    assert eta(10**6, 0.998) == pytest.approx(eta(500))
    assert eta(10**6, 0.9999) == pytest.approx(eta(10**4), rel=1e-3)
    assert eta(5000, 0.9999) == pytest.approx(eta(5000))


@pytest.mark.parametrize("cls", [P.MaxInP, P.StaD, P.StaDPlusPlus, P.CoLSTIM])
def test_the_default_warm_up_is_at_most_a_tenth_of_the_horizon(cls):
    specs = [jd.Spec(7, 100, dim=300), jd.Spec(300, 100), jd.Spec(7, 100, dim=3)]
    assert [cls().default_constants(spec)["explore_rounds"] for spec in specs] == [10, 10, 3]


def test_a_stated_c_gives_the_same_threshold_since_sums_can_equal_it():
    for horizon in range(2, 100):
        stated = P.Anaconda(c=np.float32(1.15 / math.log(horizon)))
        assert stated._c_log_t(jd.Spec(5, horizon)) == np.float32(1.15)
