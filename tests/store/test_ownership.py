"""The rule for an experiment's files. tests/cli/test_outputs.py has it for each command."""

import os

import pytest

from jaxduel.store import ownership
from jaxduel.store.ownership import Outputs, experiment_of


def outputs_of(*policies, horizon=10, n_seeds=4, **options):
    entries = [{"label": name, "options": {"class": name}} for name in policies]
    sweep = {"horizon": horizon, "n_seeds": n_seeds, "envs": entries[:1], "policies": entries}
    return Outputs(experiment_of(sweep), **options)


def test_an_experiment_replaces_its_own_file_and_so_does_one_that_carries_it_on(tmp_path):
    path = tmp_path / "new" / "table.csv"
    for number, outputs in enumerate(
        [outputs_of("a"), outputs_of("a"), outputs_of("a", "b"), outputs_of("a", "b", n_seeds=8)]
    ):
        outputs.write(path, bytes([number]))
        assert path.read_bytes() == bytes([number])


@pytest.mark.parametrize(
    "other",
    [
        outputs_of("a"),
        outputs_of("a", "c"),
        outputs_of("a", "b", horizon=20),
        outputs_of("a", "b", n_seeds=3),
    ],
)
def test_another_experiment_needs_overwrite(tmp_path, other):
    path = tmp_path / "table.csv"
    outputs_of("a", "b").write(path, b"first")
    with pytest.raises(ValueError, match=r"table\.csv is not this experiment's.*overwrite=True"):
        other.write(path, b"second")
    assert path.read_bytes() == b"first"
    other._replace(overwrite=True).write(path, b"second")
    other.write(path, b"third")


def test_a_file_that_was_edited_is_no_longer_ours(tmp_path):
    outputs_of("a").write(tmp_path / "table.csv", b"first")
    (tmp_path / "table.csv").write_bytes(b"first, with notes")
    with pytest.raises(ValueError, match="has changed since"):
        outputs_of("a").write(tmp_path / "table.csv", b"first")


@pytest.mark.parametrize("name", ["votes.csv", "soft.csv", "hard.csv", "new/../votes.csv"])
def test_an_input_is_refused_by_any_name_even_with_overwrite(tmp_path, name):
    votes = tmp_path / "votes.csv"
    votes.write_bytes(b"votes")
    (tmp_path / "soft.csv").symlink_to(votes)
    (tmp_path / "hard.csv").hardlink_to(votes)
    with pytest.raises(ValueError, match="is an input"):
        outputs_of("a", overwrite=True, inputs=[votes]).write(tmp_path / name, b"table")
    assert sorted(os.listdir(tmp_path)) == ["hard.csv", "soft.csv", "votes.csv"]


@pytest.mark.parametrize("n_renames", [0, 1])
def test_a_write_that_is_cut_short_leaves_the_file_ours(tmp_path, monkeypatch, n_renames):
    path, renames = tmp_path / "table.csv", [os.replace] * n_renames
    outputs_of("a").write(path, b"first")
    for content in (b"second", b"third"):
        with monkeypatch.context() as patch, pytest.raises(IndexError):
            patch.setattr(os, "replace", lambda *names, left=[*renames]: left.pop()(*names))
            outputs_of("a").write(path, content)
        assert path.read_bytes() == b"first"
    outputs_of("a").write(path, b"fourth")


@pytest.mark.parametrize("text", ["[" * 50_000, " " * 2**17, "7", '{"experiment": [[]]}'], ids=len)
def test_a_damaged_note_vouches_for_nothing(tmp_path, text):
    outputs_of("a").write(tmp_path / "table.csv", b"first")
    for note in (tmp_path / ownership.NOTES).iterdir():
        note.write_text(text)
    with pytest.raises(ValueError, match="is not this experiment's"):
        outputs_of("a").write(tmp_path / "table.csv", b"second")
    outputs_of("a").write(tmp_path / "table.csv", b"first")  # the same bytes lose nothing
