"""A saved Learner opens in every later release, and a bad file is a clear error."""

import dataclasses
import json
import os
import sys
import zipfile
import zlib
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxduel as jd
from jaxduel.config import catalogue, recipe
from jaxduel.learner import stepper
from tests.learner.problem import (
    FEATURES,
    MAXINP,
    NAMES,
    Forgetful,
    answer,
    learner_of,
    play,
    snapshot,
)
from tests.test_conformance import OTHER_VALUES

# Written by format version 1. Never write these again: users hold files like them.
VERSION_1 = Path(__file__).parent / "saved_v1"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "learner.npz"


def edit(path, members=(), **fields):
    with np.load(path) as file:
        content = {**file, **dict(members)}
    header = json.loads(content["header"].tobytes()) | fields
    np.savez(path, **content | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})


def test_version_1_opens_and_goes_on():
    learner = jd.Learner.load(VERSION_1 / "fixed_features.npz")
    assert (learner.arms, learner.policy.eta, learner.policy.model.ridge) == (NAMES, 3, 2)
    assert learner.history()[:2] == [(None, ("elm", "ash"), (0, 1)), (None, ("007", "ash"), (0, 0))]
    assert (learner.n_rounds, [query.id for query in learner.outstanding]) == (43, [41, 42])
    for query in learner.outstanding:
        answer(learner, query)
    assert learner.ask().id == 43

    # What it knows is the fit to its history. Round 48 ends in a refit.
    learner.withdraw()
    history = play(learner, 3).history()
    pairs = np.array([[NAMES.index(name) for name in told.arms] for told in history])
    scores = np.array([(1 + told.ranks[1] - told.ranks[0]) / 2 for told in history])
    differences = FEATURES[pairs[:, 0]] - FEATURES[pairs[:, 1]]
    theta = np.asarray(learner._state.model.fit.estimate.theta)
    gradient = differences.T @ (1 / (1 + np.exp(-differences @ theta)) - scores) + 2 * theta
    assert np.abs(gradient).max() < 0.02 < np.abs(theta).max()
    assert learner.best() == NAMES[np.argmax(FEATURES @ theta)]


def test_version_1_with_fresh_subsets_opens_and_goes_on():
    learner = jd.Learner.load(VERSION_1 / "fresh_subsets.npz")
    assert learner.spec == jd.Spec(5, 200, dim=3, subset_size=3, n_ranked=2, fixed_arms=False)
    assert sorted(learner.history()[0].ranks) == [0, 1, 2]
    answer(learner, *learner.outstanding)
    assert (learner.ask(FEATURES).id, learner.n_rounds) == (4, 4)


@pytest.mark.parametrize("policy", [jd.policies.RUCB(), Forgetful()], ids=["RUCB", "own"])
@pytest.mark.parametrize("change", ["code", "layout"])
def test_a_state_that_no_longer_fits_is_rebuilt_from_the_history(policy, change, path):
    learner = play(learner_of(policy), 20)
    if hasattr(policy, "absorb"):
        learner.absorb([("ash", "elm")] * 3)
        early, late = learner.ask(), learner.ask()
        answer(learner, late)
        answer(learner, early)
    learner.ask()
    learner.withdraw()
    query = play(learner, 20).ask()
    learner.save(path)
    if change == "code":  # the same shapes, with another meaning
        with np.load(path) as file:
            edit(path, {"state.1": 0 * file["state.1"]}, program="other")
    else:
        edit(path, {"state.1": np.zeros(3, np.uint8)})
    loaded = jd.Learner.load(path, policy)
    assert snapshot(loaded) == snapshot(learner)
    for each in (learner, loaded):
        answer(each, query)
    assert snapshot(play(loaded, 10)) == snapshot(play(learner, 10))


def test_a_damaged_state_is_rebuilt_from_the_history(path):
    learner = play(learner_of(Forgetful()), 20)
    learner.save(path)
    with zipfile.ZipFile(path) as file:
        end_of_state_0 = file.getinfo("state.1.npy").header_offset
    content = bytearray(path.read_bytes())
    content[end_of_state_0 - 5] ^= 0xFF
    path.write_bytes(content)
    with zipfile.ZipFile(path) as file, pytest.raises((zipfile.BadZipFile, zlib.error)):
        file.read("state.0.npy")
    assert snapshot(jd.Learner.load(path, Forgetful())) == snapshot(learner)


def test_a_policy_that_cannot_recommend_saves_its_history(path):
    class Unfinished(Forgetful):
        def select(self, key, state, context):
            return state._replace(chosen=jnp.arange(2)), jnp.arange(2)

        def recommend(self, state, context):
            raise NotImplementedError

    learner = play(learner_of(Unfinished()), 3)
    learner.save(path)
    with np.load(path) as file:
        assert "state.0" not in file
    assert snapshot(jd.Learner.load(path, Unfinished())) == snapshot(learner)


def test_an_answer_to_a_query_that_it_would_no_longer_ask_warns(path):
    learner = learner_of(Forgetful())
    learner.ask()
    learner.save(path)
    edit(path, {"asks.arms": np.array([[3, 4]], np.int32)})
    loaded = jd.Learner.load(path, Forgetful())
    with pytest.warns(UserWarning, match="would not have asked query 0") as caught:
        loaded.tell("elm")
    assert (caught[0].filename, loaded.n_rounds) == (__file__, 1)


def test_a_policy_that_now_chooses_otherwise_absorbs_its_history(path):
    learner = play(learner_of(jd.policies.RUCB()), 40)
    query = learner.ask()
    learner.save(path)
    edit(path, seed=8, program="other")
    loaded = jd.Learner.load(path)
    for each in (learner, loaded):
        answer(each, query)
    assert snapshot(loaded)[-1].counts == snapshot(learner)[-1].counts


def test_one_that_cannot_absorb_opens_with_a_warning(path):
    def update(self, state, context, arms, feedback):
        return state._replace(wins=state.wins.at[arms[0]].add(feedback.first_score))

    learner = play(learner_of(Forgetful()), 20)
    learner.save(path)
    edited = type("Forgetful", (Forgetful,), {"update": update})()
    with pytest.warns(UserWarning, match=r"Forgetful has changed .* \d+ of the 20 saved queries"):
        loaded = jd.Learner.load(path, edited)
    assert loaded.history() == learner.history()


def test_an_unchanged_policy_is_not_replayed_even_with_keys_in_its_state(path, monkeypatch):
    class Keyed(Forgetful):
        def init(self, key, spec):
            return super().init(key, spec), key, jnp.full((), 1.5, jnp.bfloat16)

        def select(self, key, state, context):
            return (state[0], key, state[2]), jnp.arange(2)

        def update(self, state, context, arms, feedback):
            return state

        def recommend(self, state, context):
            return 0

    learner = play(learner_of(Keyed()), 1)
    learner.save(path)
    monkeypatch.delattr(stepper.Stepper, "replay")
    _, key, number = jd.Learner.load(path, Keyed())._state
    assert (number.dtype, number.item()) == (jnp.bfloat16, 1.5)
    np.testing.assert_array_equal(*map(jax.random.key_data, (key, learner._state[1])))


def test_every_shipped_policy_is_rebuilt_from_its_options():
    policies = [cls() for cls in catalogue.shipped(jd.Policy).values()]
    policies += [jd.policies.MaxInP(model=cls()) for cls in catalogue.shipped(jd.Model).values()]
    model = jd.models.GaussianProcess(np.float32(0.3), "matern32", inducing_points=FEATURES)
    policies.append(jd.policies.MDB(policy=jd.policies.DuelingTS(model=model)))
    for name, values in OTHER_VALUES.items():
        usual = getattr(jd.policies, name)()
        policies += [dataclasses.replace(usual, **{field: values[field]}) for field in values]
    for policy in policies:
        written = json.loads(json.dumps(recipe.recipe_of(policy), allow_nan=False))
        rebuilt = recipe.built(written)
        assert recipe.difference(written, recipe.recipe_of(rebuilt)) is None
        assert jax.tree.structure(rebuilt) == jax.tree.structure(policy)
        jax.tree.map(np.testing.assert_array_equal, rebuilt, policy)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (jd.policies.RUCB(), "policy was MaxInP, and is RUCB"),
        (jd.policies.MaxInP(eta=MAXINP.eta), r"policy\.model\.ridge was 2.0, and is 1.0"),
    ],
)
def test_another_policy_is_refused(policy, message):
    with pytest.raises(ValueError, match=message):
        jd.Learner.load(VERSION_1 / "fixed_features.npz", policy)


def test_loading_imports_nothing_that_the_file_names(path, monkeypatch):
    learner_of(Forgetful()).save(path)
    with pytest.raises(ValueError, match=r"pass the policy: .*policy=Forgetful\("):
        jd.Learner.load(path)
    (path.parent / "my_policies.py").write_text("class Mine: ...")
    monkeypatch.syspath_prepend(path.parent)
    edit(path, policy={"class": "my_policies.Mine", "shipped": True, "options": {}})
    with pytest.raises(ValueError, match="does not ship"):
        jd.Learner.load(path)
    assert "my_policies" not in sys.modules


def test_a_newer_or_damaged_file_is_refused(path):
    whole = (VERSION_1 / "fixed_features.npz").read_bytes()
    flipped = bytearray(whole)
    flipped[200] ^= 1
    for content in (b"", b"a,b\n", whole[:-30], flipped):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="is damaged, or is not a saved jaxduel Learner"):
            jd.Learner.load(path)
    later_rucb = {"class": "RUCB", "shipped": True, "options": {"beta": 1}}
    for message, members, fields in [
        ("version 2, which is newer", {}, {"format_version": 2}),
        ("needs RUCB's option beta", {}, {"policy": later_rucb}),
        ("rounds.arms does not fit", {"rounds.arms": np.full((43, 2), 5)}, {}),
        ("rounds.ranks does not fit", {"rounds.ranks": np.zeros((42, 2), int)}, {}),
        ("is damaged", {"features": FEATURES.astype(object)}, {}),
    ]:
        path.write_bytes(whole)
        edit(path, members, **fields)
        with pytest.raises(ValueError, match=message):
            jd.Learner.load(path)


def test_a_failed_save_leaves_the_last_one(path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    learner = learner_of(Forgetful())
    learner.save(path)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        play(learner, 1).save(path)
    assert list(path.parent.iterdir()) == [path]
    assert jd.Learner.load(path, Forgetful()).n_rounds == 0


def test_the_folder_is_synced_once_the_file_has_its_name(path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, path.exists())))
    learner_of(Forgetful()).save(path)
    assert synced == [(path.stat().st_ino, False), (path.parent.stat().st_ino, True)]
