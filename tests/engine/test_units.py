from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxduel as jd
from jaxduel.engine import sizing
from jaxduel.engine.dispatch import units_to_run
from jaxduel.engine.tile import Job
from tests.engine.small_sweep import sweep


def units(lacking, horizon=100, tile_size=16, shard=(0, 1)):
    jobs = [Job(None, None, jd.Spec(2, horizon), 0, None, (), tile_size)] * len(lacking)
    return units_to_run(jobs, lacking, [800] * len(lacking), shard)


@given(st.integers(1, 3000), st.integers(1, 20), st.integers(1, 5), st.integers(0, 1), st.data())
def test_shards_cover_each_lacking_tile_once(n_seeds, tile_size, n_shards, base, data):
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    lacking = [rng.random(n_seeds) < share for share in (0, 0.05, 1)]
    covered = [
        (unit.job, tile)
        for index in range(base, base + n_shards)
        for unit in units(lacking, tile_size=tile_size, shard=(index, n_shards))
        for tile in unit.tiles
    ]
    due = {(j, run // tile_size) for j, lacks in enumerate(lacking) for run in lacks.nonzero()[0]}
    assert sorted(covered) == sorted(due)


def test_a_million_short_runs_are_few_units_and_long_runs_are_single_tiles():
    assert len(units([np.ones(10**6, bool)])) < 600
    assert [len(unit.tiles) for unit in units([np.ones(50, bool)])] == [1] * 4
    assert {len(unit.tiles) for unit in units([np.ones(5000, bool)], horizon=10**5)} == {1}


def test_tiles_on_a_gpu_follow_its_memory(monkeypatch):
    def pretend(*gigabytes):
        cards = [
            SimpleNamespace(platform="gpu", memory_stats=lambda n=n: {"bytes_limit": n * 2**30})
            for n in gigabytes
        ]
        monkeypatch.setattr(sizing, "devices", lambda: cards)

    pretend(80)
    assert sizing.default_tile_size(2**20) == 8192
    pretend(80, 8)
    assert sizing.default_tile_size(2**20) == 2048
    assert (sizing.n_workers(2**31), sizing.n_workers(2**32)) == (4, 2)
    with pytest.raises(ValueError, match=r"17\.2 GB.* 8\.6 GB of device memory"):
        sizing.check_tile_fits(2**14, 2**20, "RUCB")


def test_a_sweep_too_large_is_refused_with_its_estimate(tmp_path):
    many = jd.grid(jd.policies.RUCB, alpha=np.linspace(1, 2, 1000))
    with pytest.raises(ValueError, match=r"about 48,100\.0 GB, past the limit"):
        sweep(policies=many, n_seeds=10**8, out=tmp_path / "out")
    assert not list(tmp_path.iterdir())
