"""Resumes a stored sweep: collects its finished runs, and adds this call to its manifest."""

import shutil
from pathlib import Path

from jaxduel.store import changes, files, manifest, memory, tiles
from jaxduel.store.collect import Collector, results_bytes


def collect_stored(folder: Path, asked: manifest.Manifest, collector: Collector) -> None:
    """Adds the runs that are already finished, and deletes files that are damaged."""
    damaged: list[Path] = []

    def discard(path: Path) -> None:
        path.unlink(missing_ok=True)  # Later, this might delete another shard's new copy.
        damaged.append(path)

    for job in asked["jobs"]:
        for runs in tiles.read_all(folder, asked, job, discard):
            collector.add(job, runs)
    tiles.warn_of_damage(damaged, "its runs are computed again")


def claim(folder: Path, asked: manifest.Manifest, n_bytes: int) -> None:
    """Makes the manifest cover this call, if the disk has room for `n_bytes` more."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    remedy = "free some, or ask for fewer seeds, checkpoints or recorded traces"
    memory.check_fits(
        n_bytes, shutil.disk_usage(nearest).free, f"the tiles in {folder}", "free disk", remedy
    )
    stored = manifest.read(folder)
    if changes.merged(folder, stored, asked) != stored:
        with files.locked(folder):
            whole = changes.merged(folder, manifest.read(folder), asked)
            _check_loadable(folder, whole)
            manifest.write(folder, whole)


def _check_loadable(folder: Path, whole: manifest.Manifest) -> None:
    """`load` makes room for every pair at the most seeds, which can dwarf any one call."""
    what = f"with this call added, the results in {folder}"
    remedy = "ask for fewer seeds, or choose another folder"
    memory.check_fits(results_bytes(whole), memory.host_bytes(), what, "memory", remedy)
