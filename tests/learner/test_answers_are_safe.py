"""No answer is lost or misfiled: by another save, a thread, a restart, or a spelling."""

import copy
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jaxduel as jd
from jaxduel.config import catalogue
from jaxduel.learner import stepper
from tests.learner.problem import (
    FEATURES,
    MAXINP,
    NAMES,
    answer,
    course,
    learner_of,
    play,
    refused,
    snapshot,
)

RUCB = jd.policies.RUCB()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "learner.npz"


def refused_to_save(learner, path, message, **options):
    before = path.read_bytes()
    refused(learner, message, lambda: learner.save(path, **options))
    assert path.read_bytes() == before


def test_a_save_does_not_replace_another_learners_answers(path):
    learner_of(RUCB).save(path)
    first, second = jd.Learner.load(path), jd.Learner.load(path)
    play(first, 50).save(path)
    refused_to_save(play(second, 1), path, r"learner\.npz has changed since.*overwrite=True")
    refused_to_save(learner_of(RUCB), path, "is not this Learner's")  # a script that is run again
    play(first, 1).save(path)
    assert jd.Learner.load(path).n_rounds == 51
    second.save(path, overwrite=True)
    refused_to_save(first, path, "has changed since")
    assert jd.Learner.load(path).n_rounds == 1


def test_answers_whose_save_was_refused_are_merged_and_none_counts_twice(path):
    learner = learner_of(RUCB)
    learner.absorb([("ash", "elm")] * 4)
    play(learner, 6).save(path)
    first, second = play(jd.Learner.load(path), 5), play(jd.Learner.load(path), 1)
    assert (first.absorb(second), first.absorb(second), first.n_rounds) == (1, 0, 16)
    assert first.history()[-1] == second.history()[-1]
    first.save(path)
    assert snapshot(jd.Learner.load(path)) == snapshot(first)


def test_a_copy_goes_on_alone():
    learner = play(learner_of(RUCB), 3)
    for twin in (copy.deepcopy(learner), pickle.loads(pickle.dumps(learner))):
        assert snapshot(twin) == snapshot(learner)
        assert (play(twin, 2).n_rounds, learner.n_rounds) == (5, 3)


def test_a_learner_keeps_track_of_each_of_its_files(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    learner = learner_of(RUCB)
    for name in (path, "copy.npz", path.name, "copy.npz"):
        play(learner, 1).save(name)
    path.unlink()
    learner.save(path)
    assert jd.Learner.load(path).n_rounds == 4
    refused(learner, "is not a file", lambda: learner.save(path.parent, overwrite=True))


def test_a_save_never_replaces_a_log(tmp_path):
    votes, learner = tmp_path / "votes.csv", learner_of(RUCB)
    votes.write_text("winner,loser\nash,elm\nelm,birch\n")
    refused_to_save(learner, votes, r"votes\.csv is not this Learner's")
    assert list(tmp_path.iterdir()) == [votes]
    learner.absorb(jd.data.read(votes))
    os.link(votes, tmp_path / "same.csv")
    for name in (votes, tmp_path / "same.csv"):
        refused_to_save(learner, name, "is an input", overwrite=True)


def test_a_save_goes_through_a_link_and_keeps_the_mode(path, tmp_path):
    learner_of(RUCB).save(path)
    path.chmod(0o600)
    link = tmp_path / "elsewhere" / "link.npz"
    link.parent.mkdir()
    link.symlink_to(path)
    learner = jd.Learner.load(link)
    play(learner, 2).save(link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert jd.Learner.load(path).n_rounds == 2
    play(learner, 1).save(path)


@pytest.fixture
def threads():
    """Eight threads, which Python switches between as often as it can."""
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    with ThreadPoolExecutor(8) as pool:
        yield pool
    sys.setswitchinterval(before)


def test_every_answer_told_from_threads_is_learnt(threads):
    learner = jd.Learner(RUCB, 30, horizon=400)
    queries = [learner.ask() for _ in range(400)]
    list(threads.map(lambda query: learner.tell(max(query), query=query), queries))
    state = snapshot(learner)[-1]
    learner.extend(400)  # which replays the history, on one thread
    assert learner.n_rounds == len(learner.history()) == 400 and snapshot(learner)[-1] == state


def test_threads_that_ask_tell_and_save_lose_nothing(threads, path):
    learner = learner_of(RUCB)

    def serve(_):
        query = learner.ask()
        learner.tell(query[0], query=query.id)
        learner.save(path)
        return query.id

    ids = list(threads.map(serve, range(160)))
    loaded = jd.Learner.load(path)
    assert sorted(told.id for told in loaded.history()) == sorted(set(ids)) and len(set(ids)) == 160
    assert snapshot(loaded) == snapshot(learner)


WRITER = """
import os, pathlib, signal, sys, time
import numpy as np
import jaxduel as jd

def add_an_answer():
    learner = jd.Learner.load("learner.npz")
    query = learner.ask()
    learner.tell(query[0])
    learner.save("learner.npz")
    print(query.id, flush=True)

def meet(name):
    pathlib.Path(f"{name}.{sys.argv[1]}").touch()
    while len(list(pathlib.Path().glob(f"{name}.*"))) < 2:
        time.sleep(0.001)

def slowly(file, save=np.savez_compressed, **arrays):
    time.sleep(0.02)  # so that the other process gets there meanwhile
    save(file, **arrays)

def dying(file, **arrays):
    file.write(b"PK")
    file.flush()
    os.kill(os.getpid(), signal.SIGKILL)

np.savez_compressed = slowly
for turn in range(8):
    meet(f"turn{turn}")
    try:
        add_an_answer()
    except ValueError as error:
        assert "has changed since" in str(error)
meet("done")
np.savez_compressed = dying
add_an_answer()
"""


def test_two_processes_on_one_file_and_a_kill_during_a_save(path, quick_child):
    learner_of(jd.policies.Uniform()).save(path)
    variables = os.environ | quick_child | {"PYTHONPATH": str(Path(jd.__file__).parents[1])}
    options = {"cwd": path.parent, "env": variables, "stdout": subprocess.PIPE, "text": True}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, name], **options) for name in "ab"]
    try:
        saved = [int(line) for each in writers for line in each.communicate(timeout=300)[0].split()]
    finally:
        for each in writers:
            each.kill()
    assert [each.returncode for each in writers] == [-signal.SIGKILL] * 2
    learner = jd.Learner.load(path)
    assert sorted(told.id for told in learner.history()) == sorted(saved)
    assert 8 <= len(saved) < 16, "some saves must have collided"
    play(learner, 1).save(path)  # the dead hold no lock


def test_an_id_from_a_history_that_was_lost_is_refused(path):
    learner = learner_of(RUCB)
    out_at_the_save = learner.ask()
    learner.save(path)
    lost = [learner.ask() for _ in range(8)]
    restarted = jd.Learner.load(path)
    again = [restarted.ask() for _ in range(9)]
    assert [query.arms for query in again[:8]] == [query.arms for query in lost]
    assert all(type(query.id) is int and query.id < 2**53 for query in again)
    for given in (lost[-1], lost[-1].id):
        refused(restarted, "never asked it", lambda: restarted.tell(tie=True, query=given))  # noqa: B023
        refused(restarted, "never asked it", lambda: restarted.withdraw(given))  # noqa: B023
    restarted.tell(tie=True, query=str(out_at_the_save.id))
    assert restarted.history() == [(out_at_the_save.id, out_at_the_save.arms, (0, 0))]


FRAME = pd.DataFrame(FEATURES, NAMES, ["quality", "price", "size"])
SHUFFLED = FRAME.iloc[::-1, [1, 2, 0]]
SPELLINGS = {
    "columns": SHUFFLED,
    "case": SHUFFLED.rename(index=str.upper, columns=lambda name: f" {name.title()}"),
    "unnamed rows": SHUFFLED.iloc[::-1].reset_index(drop=True),
    "dicts": SHUFFLED.to_dict("index"),
    "records": SHUFFLED.iloc[::-1].to_dict("records"),
    "series": dict(SHUFFLED.iterrows()),
    "xarray": xr.DataArray(SHUFFLED),
    "named tuples": list(SHUFFLED.iloc[::-1].itertuples(index=False)),
    "structured": SHUFFLED.iloc[::-1].to_records(index=False),
    "array": FEATURES,
    "unnamed columns": pd.DataFrame(FEATURES),
}


@pytest.mark.parametrize("given", SPELLINGS.values(), ids=SPELLINGS)
def test_columns_are_matched_by_name_also_after_a_load(given, path):
    def trained(features):
        learner = learner_of(MAXINP, dim=3)
        answer(learner, learner.ask(FRAME))
        learner.save(path, overwrite=True)
        learner = jd.Learner.load(path)
        learner.absorb([("elm", "ash")] * 9, features=[features] * 9)
        for _ in range(9):
            answer(learner, learner.ask(features))
        return course(learner), learner.best(features)

    assert trained(given) == trained(FRAME)


def test_other_columns_are_refused_and_a_refused_call_fixes_no_names():
    learner = learner_of(MAXINP, dim=3)
    refused(learner, "nan", lambda: learner.ask(np.nan * SHUFFLED))
    learner.ask(FRAME)
    assert learner._columns.names == tuple(FRAME.columns)
    for message, features in [
        ("no column named 'price'", FRAME.rename(columns={"price": "cost"})),
        ("the new column 'age'", FRAME.assign(age=1)),
        ("two columns named 'price'", FRAME.set_axis(["price", "price", "size"], axis=1)),
    ]:
        refused(learner, message, lambda: learner.best(features))  # noqa: B023


def test_another_learners_history_keeps_its_columns():
    old, new, direct = (learner_of(MAXINP, dim=3) for _ in range(3))
    log = [("elm", "ash"), ("007", "birch")]
    old.absorb(log, features=[SHUFFLED] * 2)
    for each in (new, direct):
        each.absorb(log[::-1], features=[FRAME] * 2)
    new.absorb(old)
    direct.absorb(log, features=[FRAME] * 2)
    assert snapshot(new) == snapshot(direct)
    refused(new, "their dim differ", lambda: new.absorb(learner_of(RUCB)))


def test_names_are_matched_as_the_readers_match_them(tmp_path):
    (tmp_path / "log.csv").write_text("winner,loser\nash,oak\nash,elm\noak,elm\n")
    rows = [("ASH", "oak "), ("ash", "Elm"), ("Oak", "elm")]
    for log in (jd.data.read(tmp_path / "log.csv"), rows):
        learner = jd.Learner(RUCB, ["Ash", "oak", "elm"], horizon=200)
        assert (learner.absorb(log, skip_unknown=True), learner.best()) == (3, "Ash")
    query = learner.ask()
    learner.tell(query[1].swapcase())
    assert learner.history()[-1].ranks[1] == 0
    refused(learner, "'ash' meets 'ASH'", lambda: learner.absorb([("ash", "ASH")]))


def test_names_that_were_kept_apart_stay_apart(tmp_path):
    (tmp_path / "log.csv").write_text("winner,loser\nAsh,oak\nash,elm\n")
    learner = jd.Learner(RUCB, ["Ash", "oak", "elm"], horizon=200)
    log = jd.data.read(tmp_path / "log.csv", match_case=True)
    assert learner.absorb(log, skip_unknown=True) == 1
    learner = jd.Learner(RUCB, ["Ash", "ash", "elm"], horizon=200)
    assert learner.absorb([("ash", "Ash")]) == 1 and learner.history()[0].arms == ("ash", "Ash")
    refused(learner, "could be 'Ash' or 'ash'", lambda: learner.absorb([("ASH", "elm")]))


@pytest.mark.parametrize("name", catalogue.shipped(jd.Policy))
def test_counts_by_arm_are_refused_on_fresh_arms(name):
    policy = getattr(jd.policies, name)()
    if name == "Uniform" or (hasattr(policy, "model") and policy.model is not None):
        spec = jd.Spec(5, 200, dim=2, fixed_arms=False)
        assert not stepper.Stepper(policy, spec, 0, None).counts_by_arm
    else:
        with pytest.raises(ValueError, match=r"ignores features.*MaxInP.*leave out dim="):
            jd.Learner(policy, 5, horizon=200, dim=2)


def test_counts_by_arm_that_were_saved_open_and_refuse(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(stepper.Stepper, "counts_by_arm", False)
        learner = learner_of(RUCB, dim=3)
        answer(learner, learner.ask(FEATURES))
        learner.save(path)
    loaded = jd.Learner.load(path)
    refused(loaded, "ignores features", lambda: loaded.best(FEATURES))
    assert learner_of(MAXINP, dim=3).absorb(loaded) == loaded.n_rounds == 1
