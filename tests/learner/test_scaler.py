"""A learner on features in the user's units. All cases share the shapes of `problem`."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxduel as jd
from jaxduel.learner import saved
from jaxduel.learner.scaler import Scaler, is_due
from tests.learner.problem import (
    FEATURES,
    HORIZON,
    MAXINP,
    NAMES,
    answer,
    course,
    learner_of,
    play,
    refused,
)
from tests.learner.test_saved import VERSION_1, edit

THETA = np.array([4.0, -3.0, 2.0])
ARMS = np.random.default_rng(3).uniform(-1, 1, (HORIZON + 100, 5, 3))
ROUNDS = np.arange(len(ARMS))[:, None, None]
LATE = ARMS * ((ROUNDS >= 67) | (np.arange(3) > 0))
UNITS = {
    "times 0.03": 0.03 * ARMS,
    "plus 5": ARMS + 5,
    "prices and rooms": ARMS * [2e5, 2, 1] + [5e5, 4, 0],
    "Unix time": ARMS * [30, 1, 1] + [1.7e9, 0, 0],
    "Unix time that moves on": ARMS * [30, 1, 1] + (1.7e9 + 3600 * ROUNDS) * [1, 0, 0],
    "constant at first": LATE * [2e5, 1, 1] + [5e5, 0, 0],
    "zero at first": LATE * [2e5, 1, 1],
    "faint at first": (LATE + 1e-6 * ARMS) * [2e5, 1, 1],
    "an outlier first": 50 * ARMS * np.where((ROUNDS == 0) & (np.arange(5)[:, None] == 0), 1e6, 1),
}


def taught(learner, features, rounds=range(HORIZON)):
    """A judge who goes by `ARMS`, in whatever units the learner is shown them."""
    for t in rounds:
        utilities = ARMS[t] @ THETA + np.random.default_rng(t).gumbel(size=5)
        query = learner.ask(features[t])
        learner.tell(max(query, key=lambda arm: utilities[NAMES.index(arm)]))
    return learner


def simple_regret(learner, features):
    """On new arms, as a share of that of a guess."""
    scores = ARMS[HORIZON:] @ THETA
    picks = [NAMES.index(learner.best(arms)) for arms in features[HORIZON:]]
    gaps = scores.max(axis=1, keepdims=True) - scores
    return gaps[np.arange(len(picks)), picks].mean() / gaps.mean()


class Recorder(jd.Policy):
    """Keeps the features of each round as it saw them. It cannot absorb."""

    def init(self, key, spec):
        return jnp.zeros((HORIZON, 5, 3))

    def select(self, key, state, context):
        return state, jnp.argsort(context.features[:, 0])[:2].astype(jnp.int32)

    def update(self, state, context, arms, feedback):
        return state.at[context.t].set(context.features)

    def recommend(self, state, context):
        return jnp.argmax(context.features[:, 0]).astype(jnp.int32)


class Absorber(Recorder):
    absorb = Recorder.update


@pytest.mark.parametrize("features", UNITS.values(), ids=UNITS)
def test_fresh_arms_are_learnt_in_any_units(features):
    assert simple_regret(taught(learner_of(MAXINP, dim=3), features), features) < 0.04


def test_a_log_is_learnt_in_any_units():
    features, scores = UNITS["constant at first"], ARMS[:HORIZON] @ THETA
    log = [(NAMES[0], NAMES[1], int(row[0] > row[1])) for row in scores]
    learner = learner_of(MAXINP, dim=3)
    learner.absorb(log[:50], features=features[:50])
    learner.absorb(log[50:], features=features[50:HORIZON])
    heir = learner_of(MAXINP, dim=3)
    heir.absorb(learner)
    assert max(simple_regret(each, features) for each in (learner, heir)) < 0.04


def test_fixed_arms_are_played_alike_in_any_units_and_after_a_load(tmp_path):
    plain = play(learner_of(MAXINP, features=1024 * FEATURES), 40)
    other = play(learner_of(MAXINP, features=FEATURES * [2e5, 1e-3, 60] + [0, 0, 1.7e9]), 20)
    other.save(tmp_path / "saved")
    other = play(jd.Learner.load(tmp_path / "saved"), 20)
    assert course(other)[0] == course(plain)[0]
    assert np.linalg.norm(other._stepper.features) == pytest.approx(np.sqrt(5))


@pytest.mark.parametrize(("features", "rescale"), [(ARMS, True), (1000 * ARMS + 5, False)])
def test_unit_features_keep_every_bit_as_do_any_with_rescale_off(features, rescale):
    learner = taught(learner_of(Absorber(), dim=3, rescale=rescale), features)
    np.testing.assert_array_equal(learner._state, features[:HORIZON].astype(np.float32))
    fixed = learner_of(Absorber(), features=features[0], rescale=rescale)
    np.testing.assert_array_equal(play(fixed, 1)._state[0], features[0].astype(np.float32))


@pytest.mark.parametrize("is_linear", [False, True])
@pytest.mark.parametrize("dim", [2, 3, 8])
def test_a_first_few_pairs_of_the_cube_do_not_seem_off_the_unit_scale(dim, is_linear):
    first = Scaler.first(dim)
    for pairs in np.random.default_rng(dim).uniform(-1, 1, (40, 16, 2, dim)):
        assert all(first.refitted(pairs[:n], is_linear, 0) is first for n in (1, 2, 4, 8, 16))


def test_fits_grow_rare():
    assert all(map(is_due, range(16))) and sum(map(is_due, range(1024, 2048))) == 8


def test_the_whole_history_is_learnt_under_the_latest_scaling():
    learner = taught(learner_of(Absorber(), dim=3), UNITS["faint at first"])
    seen = np.asarray(learner._state)
    for column in range(3):
        assert (
            np.corrcoef(seen[..., column].ravel(), LATE[:HORIZON, :, column].ravel())[0, 1] > 0.999
        )
    np.testing.assert_allclose(seen.std(axis=(0, 1)), np.sqrt(1 / 3), rtol=0.3)


def test_a_policy_that_cannot_absorb_is_rescaled_from_then_on():
    learner = taught(learner_of(Recorder(), dim=3), UNITS["faint at first"], range(60))
    past = np.asarray(learner._state[:60])
    seen = np.asarray(taught(learner, UNITS["faint at first"], range(60, HORIZON))._state)
    np.testing.assert_array_equal(seen[:60], past)
    lengths = np.linalg.norm(seen[120:], axis=-1)
    assert np.median(lengths) == pytest.approx(1, abs=0.3)
    assert np.corrcoef(seen[120:, :, 0].ravel(), ARMS[120:HORIZON, :, 0].ravel())[0, 1] > 0.98


@pytest.mark.parametrize("policy", [MAXINP, Recorder()], ids=["absorbs", "does not"])
@pytest.mark.parametrize("replays", [False, True])
def test_a_saved_learner_keeps_its_scaling(policy, replays, tmp_path, monkeypatch):
    features = UNITS["faint at first"] + [1.7e9, 0, 0]
    learner = taught(learner_of(policy, dim=3), features, range(100))
    learner.ask(features[100])
    learner.save(tmp_path / "saved")
    if replays:
        monkeypatch.setattr(saved, "_state", lambda *args: None)
    loaded = jd.Learner.load(tmp_path / "saved", policy)
    for each in (learner, loaded):
        answer(each, *each.outstanding)
        taught(each, features, range(101, HORIZON))
    assert course(loaded)[0] == course(learner)[0]
    jax.tree.map(np.testing.assert_array_equal, loaded._scaler, learner._scaler)


def test_an_answer_that_a_new_scaling_overtook_is_learnt_under_it():
    learner = learner_of(Absorber(), dim=3)
    early, late = learner.ask(ARMS[0]), learner.ask(1000 * ARMS[1])
    for query in (late, early):
        answer(learner, query)
    wide, narrow = np.ptp(np.asarray(learner._state[:2]), axis=1)
    np.testing.assert_allclose(narrow / wide, np.ptp(ARMS[0], 0) / np.ptp(1000 * ARMS[1], 0), 1e-3)
    assert np.all((wide > 0.5) & (wide < 4))


def test_what_release_0_2_saved_is_never_rescaled(tmp_path):
    learner = jd.Learner.load(VERSION_1 / "fresh_subsets.npz")
    learner.save(tmp_path / "again")
    for each in (learner, jd.Learner.load(tmp_path / "again")):
        refused(each, "too large for float32", lambda: each.ask(1e30 * FEATURES))  # noqa: B023


def test_a_damaged_scaling_is_refused(tmp_path):
    path = tmp_path / "saved.npz"
    for member in [{"scaler.scales": np.zeros((1, 3))}, {"scaler.centres": np.zeros((1, 2))}]:
        learner_of(MAXINP, dim=3).save(path, overwrite=True)
        edit(path, member)
        with pytest.raises(ValueError, match="scaler does not fit"):
            jd.Learner.load(path)


def test_a_gaussian_process_sees_features_far_from_its_inducing_points():
    def scores(arms):
        return -4 * np.sum((arms - [0.3, -0.2, 0]) ** 2, axis=-1)

    learner = learner_of(jd.policies.MaxInP(model=jd.models.GaussianProcess()), dim=3)
    log = [(NAMES[0], NAMES[1], int(row[0] > row[1])) for row in scores(ARMS[:HORIZON])]
    learner.absorb(log, features=ARMS[:HORIZON] + 5)
    found = [
        NAMES.index(learner.best(arms + 5)) == scores(arms).argmax() for arms in ARMS[HORIZON:]
    ]
    assert np.mean(found) > 0.6  # a guess finds 0.2


@pytest.mark.parametrize("options", [{"lengthscale": 300}, {"inducing_points": FEATURES + 5}])
def test_a_models_options_in_the_users_units_are_refused(options):
    policy = jd.policies.MaxInP(model=jd.models.GaussianProcess(**options))
    for arms in ({"dim": 3}, {"features": 1000 * FEATURES}):
        with pytest.raises(ValueError, match=f"{next(iter(options))}.*rescale=False"):
            learner_of(policy, **arms)


def test_a_bad_column_is_refused_by_name():
    frame = pd.DataFrame(FEATURES, NAMES, ["quality", "price", "size"])
    learner = learner_of(MAXINP, dim=3)
    learner.ask(frame)
    for value in (np.nan, "cheap"):
        bad = frame.assign(price=value).iloc[:, [1, 2, 0]]
        refused(learner, "column 'price'", lambda: learner.ask(bad))  # noqa: B023
        refused(learner, "column 'price'", lambda: learner.absorb([NAMES[:2]], features=[bad]))  # noqa: B023
        with pytest.raises(ValueError, match="column 'price'"):
            learner_of(MAXINP, features=bad)
