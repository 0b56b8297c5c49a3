"""Finished runs on disk: `tiles/<job id>/<first run>-<stop>.npz`."""

import enum
import io
import math
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxduel.store import files
from jaxduel.store.manifest import Entry, Manifest


class Failure(enum.IntEnum):
    """How a run ended. Stored sweeps hold these codes, so none may ever change."""

    NONE = 0
    NON_FINITE = 1
    ARM_OUT_OF_RANGE = 2
    MISSING = 3  # from a partial sweep; not counted as failed

    @property
    def cause(self) -> str:
        """What happened to the run, in words."""
        return ("finished", "went non-finite", "picked an arm out of range", "is missing")[self]


class Runs(NamedTuple):
    """N consecutive runs of one job."""

    first: int
    regret: np.ndarray  # [N, C]
    simple_regret: np.ndarray  # [N, C]
    failure: np.ndarray  # [N] of `Failure`
    traces: dict[str, np.ndarray]  # [N, horizon, ...]


def write(folder: Path, manifest: Manifest, job: Entry, runs: Runs) -> None:
    """Writes the runs as one file, which appears only once it is whole."""
    name = f"{runs.first}-{runs.first + len(runs.failure)}.npz"
    arrays = {
        "origin": np.array(f"{job['id']}/{name}", "S"),
        "regret": runs.regret,
        "simple_regret": runs.simple_regret,
        "failure": runs.failure,
        **{member: runs.traces[name] for name, member in _trace_members(manifest, job).items()},
    }
    with files.replacing(folder / "tiles" / job["id"] / name) as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def read_all(folder: Path, manifest: Manifest, *, resuming: bool) -> Iterator[tuple[Entry, Runs]]:
    """The job and the runs of each undamaged file that starts below `n_seeds`.

    Damaged files give one warning at the end, and are deleted if the caller is `resuming`.
    """
    damaged = []
    for job in manifest["jobs"]:
        for path in sorted((folder / "tiles" / job["id"]).glob("*.npz")):
            bounds = re.fullmatch(r"(\d+)-(\d+)", path.stem)
            if not bounds or int(bounds[1]) >= manifest["n_seeds"]:
                continue
            try:
                content = path.read_bytes()
            except FileNotFoundError:  # Another writer found it damaged, and deleted it.
                continue
            try:
                runs = _parse(content, manifest, job, int(bounds[1]), int(bounds[2]))
            except MemoryError:  # The file is not at fault, and must not be deleted.
                raise
            except Exception:  # What zipfile raises depends on which byte is wrong.
                damaged.append(path)
                if resuming:  # Delete it now. Later, it might be another shard's new copy.
                    path.unlink(missing_ok=True)
            else:
                yield job, runs
    if damaged:
        others = f", as are {len(damaged) - 1} more files" if len(damaged) > 1 else ""
        fate = "its runs are computed again" if resuming else "its runs count as missing"
        warnings.warn(f"{damaged[0]} is damaged{others}; {fate}", RuntimeWarning, stacklevel=3)


def run_bytes(manifest: Manifest, job: Entry) -> int:
    """What one run of a job adds to a file."""
    a_round = sum(
        math.prod(trace["shape"]) * np.dtype(trace["dtype"]).itemsize
        for trace in job["traces"].values()
    )
    curve = len(manifest["checkpoints"]) * np.dtype(manifest["dtype"]).itemsize
    return 2 * curve + 1 + a_round * manifest["horizon"]


def _parse(content: bytes, manifest: Manifest, job: Entry, first: int, stop: int) -> Runs:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:

        def member(name: str, *shape: int) -> np.ndarray:
            # Read whole, so that its CRC is checked before anything in it is believed.
            array = np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)
            if array.shape != shape:
                raise ValueError(f"{name} has the wrong shape")
            return array

        if member("origin").item().decode() != f"{job['id']}/{first}-{stop}.npz":
            raise ValueError("the file belongs elsewhere")
        n_runs, n_checkpoints = stop - first, len(manifest["checkpoints"])
        traces = {
            name: member(stored_as, n_runs, manifest["horizon"], *job["traces"][name]["shape"])
            for name, stored_as in _trace_members(manifest, job).items()
        }
        return Runs(
            first,
            member("regret", n_runs, n_checkpoints),
            member("simple_regret", n_runs, n_checkpoints),
            member("failure", n_runs),
            traces,
        )


def _trace_members(manifest: Manifest, job: Entry) -> dict[str, str]:
    """What a file calls each trace. They are numbered, since a name may hold any character."""
    names = enumerate(manifest["record"])
    return {name: f"trace_{number}" for number, name in names if name in job["traces"]}
