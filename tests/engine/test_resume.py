import errno
import json
import shutil
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxduel as jd
from jaxduel.engine import dispatch
from jaxduel.store import memory, tiles
from tests.engine.small_sweep import ENV, POLICIES, UNIFORM, P, assert_same, contents, sweep

MINE = """
class Mine(jd.policies.Uniform):
    def recommend(self, state, context):
        return jnp.argmax(jax.nn.relu(jnp.asarray(WEIGHTS) + state.last_arm))

class Own(jd.envs.Matrix):
    def regret(self, state, arms):
        return 0.25 * arms[0]
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    return folder, sweep(out=folder)


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "out")


@pytest.fixture
def played(monkeypatch):
    """The policy and index of each tile that gets computed."""
    seen, run_tiles = [], dispatch.run_tiles

    def spy(job, indices, *rest):
        seen.extend((job.policy, index) for index in indices)
        return run_tiles(job, indices, *rest)

    monkeypatch.setattr(dispatch, "run_tiles", spy)
    return seen


def test_a_stored_sweep_is_the_plain_one_and_repeats_nothing(finished, folder, played):
    before = contents(folder)
    assert_same(sweep(out=str(folder)), finished[1])
    assert not played and contents(folder) == before
    assert_same(jd.load(folder), finished[1])
    assert_same(sweep(), finished[1])


def test_the_manifest_says_how_it_was_made(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    assert [manifest[key] for key in ("format_version", "horizon", "seed")] == [1, 60, 0]
    assert manifest["policies"][1]["options"].items() > {"class": "RUCB", "alpha": 0.6}.items()
    (writer,) = manifest["writers"]
    assert writer["jax"] == jax.__version__ and jax.devices()[0].device_kind in writer["device"]


def test_more_seeds_and_policies_compute_only_what_is_new(folder, played):
    more = [jd.policies.RUCB(alpha=5), *POLICIES]
    results = sweep(policies=more, n_seeds=130, out=folder)
    expected = {(more[0], index) for index in range(7)} | {(p, i) for p in more for i in (7, 8)}
    assert len(played) == len(expected) and set(played) == expected
    assert_same(results, sweep(policies=more, n_seeds=130))
    stored = jd.load(folder).regret
    np.testing.assert_array_equal(stored.sel(policy=results.regret["policy"]), results.regret)


def test_a_part_of_the_sweep_comes_from_disk_and_loses_nothing(finished, folder, played):
    part = sweep(policies=jd.policies.RUCB(alpha=2), n_seeds=20, out=folder)
    assert not played
    np.testing.assert_array_equal(part.regret[0, 0], finished[1].regret[0, 2, :20])
    assert_same(jd.load(folder), finished[1])
    renamed = sweep({"Ours": ENV}, {"Baseline": UNIFORM}, out=folder)
    assert not played
    np.testing.assert_array_equal(renamed.regret[0, 0], finished[1].regret[0, 0])


def test_a_folder_keeps_its_tile_size_and_traces(tmp_path, played):
    options = {"policies": UNIFORM, "record": ["ranks", "arms"]}
    sweep(n_seeds=4, tile_size=3, out=tmp_path, **options)
    results = sweep(n_seeds=8, out=tmp_path, **options)
    assert sorted(index for _, index in played) == [0, 1, 2]
    assert_same(results, sweep(n_seeds=8, tile_size=3, **options))
    assert_same(jd.load(tmp_path), results)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"horizon": 61}, "horizon was 60 and is now 61"),
        ({"checkpoints": [5]}, "checkpoints changed"),
        ({"record": ["arms"]}, "record was"),
        ({"tile_size": 8}, "tile_size was 16 and is now 8"),
        ({"envs": jd.envs.Matrix(P.T)}, "in environment Matrix, the data in p changed"),
        ({"envs": jd.envs.Matrix(P, regret="weak")}, "shares no environment"),
        ({"policies": jd.policies.RUCB(alpha=3)}, "shares no policy"),
        ({"policies": {"RUCB(alpha=2)": jd.policies.RUCB(3)}}, "alpha was 2 and is now 3"),
    ],
)
def test_a_different_experiment_is_refused_and_left_untouched(folder, change, message):
    before = contents(folder)
    with pytest.raises(ValueError, match=f"different experiment.*{message}"):
        sweep(**{"policies": UNIFORM, **change}, out=folder)
    assert contents(folder) == before


def test_another_precision_is_refused(folder):
    with jax.enable_x64(), pytest.raises(ValueError, match="was float32 and is now float64"):
        sweep(policies=UNIFORM, out=folder)


def test_edited_code_is_named_and_moved_code_is_not(tmp_path, played):
    def run(source, path="a.py", weights=(0, 1, 2)):
        names = {"jd": jd, "jax": jax, "jnp": jnp, "WEIGHTS": np.array(weights), "__name__": "m"}
        exec(compile(source, path, "exec"), names)
        return sweep(names["Own"](P), names["Mine"](), n_seeds=2, out=tmp_path)

    first = run(MINE)
    assert_same(run("# A comment\n\n" + MINE.replace("state", "s"), "elsewhere/b.py"), first)
    assert len(played) == 1
    with pytest.raises(ValueError, match="the code of policy Mine"):
        run(MINE.replace("argmax", "argmin"))
    with pytest.raises(ValueError, match="policy Mine, or a constant"):
        run(MINE, weights=(0, 1, 3))
    with pytest.raises(ValueError, match="the code of environment Own"):
        run(MINE.replace("0.25", "0.2500001"))


def test_an_edited_constant_runs_though_its_class_is_the_same(tmp_path):
    constants = {"arm": 1, "note": 1}

    class Mine(jd.policies.Uniform):
        def recommend(self, state, context):
            return constants["arm"]

        def diagnostics(self, state):
            return {"note": constants["note"]}

    def run(out):
        results = sweep(policies=Mine(), n_seeds=1, record=["note"], out=out)
        return round(10 * float(results.simple_regret.max())), int(results.traces["note"].max())

    assert run(None) == (1, 1)
    constants["arm"] = 3
    assert run(tmp_path / "a") == (3, 1)
    constants["note"] = 2
    with pytest.raises(ValueError, match="the program that plays Mine"):
        run(tmp_path / "a")
    assert run(tmp_path / "b") == (3, 2)


def test_an_addition_that_load_could_not_hold_is_refused(finished, folder, monkeypatch):
    monkeypatch.setattr(memory, "host_bytes", lambda: 10**6)  # 1,000 seeds of two policies
    before = contents(folder)
    with pytest.raises(ValueError, match=r"with this call added.*GB of memory"):
        sweep(policies=UNIFORM, n_seeds=1000, out=folder)
    assert contents(folder) == before
    assert_same(jd.load(folder), finished[1])


def test_running_out_of_memory_deletes_no_tile(folder, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr(tiles, "_parse", exhausted)
    before = contents(folder)
    with pytest.raises(MemoryError):
        sweep(policies=UNIFORM, out=folder)
    assert contents(folder) == before


def test_damaged_tiles_are_computed_again(finished, folder, played):
    cut, flipped, misplaced, *_ = sorted(folder.glob("tiles/*/16-32.npz"))
    shutil.copy(cut, misplaced)
    cut.write_bytes(cut.read_bytes()[:-40])
    content = bytearray(flipped.read_bytes())
    content[len(content) // 3] ^= 1
    flipped.write_bytes(content)
    with pytest.warns(RuntimeWarning, match="damaged, as are 2 more"):
        assert_same(sweep(out=folder), finished[1])
    assert [index for _, index in played] == [1, 1, 1]
    assert_same(jd.load(folder), finished[1])


def test_a_full_disk_leaves_finished_runs_readable(finished, tmp_path, monkeypatch):
    savez, room = np.savez, iter(range(5))

    def filling(file, **arrays):
        if next(room, None) is None:
            file.write(b"PK")
            raise OSError(errno.ENOSPC, "No space left on device")
        savez(file, **arrays)

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space.*npz"):
        patch.setattr(np, "savez", filling)
        sweep(out=tmp_path)
    assert len(list(tmp_path.glob("tiles/*/*"))) == 5
    with pytest.warns(RuntimeWarning, match="of 300 runs are missing"):
        partial = jd.load(tmp_path).regret
    assert partial.notnull().any() and partial.fillna(finished[1].regret).equals(finished[1].regret)
    assert_same(sweep(out=tmp_path), finished[1])


def test_a_disk_too_small_is_refused_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(ValueError, match="GB of free disk"):
        sweep(out=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_labels_stay_text(tmp_path):
    labels = ["../x", "=1+1", "a_b$", "/é\0\n."]
    results = sweep({"../e": ENV}, dict.fromkeys(labels, UNIFORM), n_seeds=2, out=tmp_path / "a/b")
    assert jd.load(tmp_path / "a/b").regret["policy"].values.tolist() == labels
    assert_same(jd.load(tmp_path / "a/b"), results)
    names = {path.name for path in tmp_path.rglob("*") if len(path.name) != 32}
    assert names == {"a", "b", "tiles", "manifest.json", "manifest.lock", "0-16.npz"}


def test_a_shard_says_what_is_missing(finished, tmp_path):
    part = sweep(out=tmp_path, shard=(1, 2))
    assert 0 < len(part.missing) == part.regret[..., -1].isnull().sum() < 300
    assert part.failures.empty and not part.summary()["n_failed"].any()
    assert f"{len(part.missing)} of 300 runs are missing" in repr(part)
    assert_same(sweep(out=tmp_path, shard=(2, 2)), finished[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shard": (0, 2)}, "needs out="),
        ({"shard": (3, 2)}, "past the limit of 2"),
        ({"shard": "1/2"}, "a pair"),
        ({"executor": "dask"}, "Executor or a Dask client"),
        ({"out": __file__}, "is not a folder"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sweep(**options)
