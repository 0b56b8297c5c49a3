import pytest

from jaxduel.store import memory


@pytest.mark.parametrize(
    ("ours", "expected"),
    [("0::/slurm/job/step/task", 2000), ("0::/", 9000), ("4:cpu:/slurm", 9000)],
)
def test_the_least_limit_on_the_way_to_our_cgroup_binds(tmp_path, monkeypatch, ours, expected):
    limits = {".": 9000, "slurm": 5000, "slurm/job": 2000, "slurm/job/step": "max", "other": 1}
    for group, limit in limits.items():
        (tmp_path / group).mkdir(exist_ok=True)
        (tmp_path / group / "memory.max").write_text(f"{limit}\n")
    (tmp_path / "ours").write_text(f"1:pids:/other\n{ours}\n")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OUR_CGROUPS", tmp_path / "ours")
    assert memory.host_bytes() == expected
