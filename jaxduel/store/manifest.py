"""What a sweep is: `manifest.json`, whose fields docs/sweeps.md lists."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any, TypeAlias

from jaxduel.store import files

NAME = "manifest.json"
LOCK = "manifest.lock"
FORMAT_VERSION = 1
LISTS = {"env": "envs", "policy": "policies"}  # the field that lists each dimension's entries

Manifest: TypeAlias = dict[str, Any]
Entry: TypeAlias = dict[str, Any]  # one of its envs, policies, jobs or writers

_FIELDS = {
    "horizon": int,
    "n_seeds": int,
    "checkpoints": list,
    "record": list,
    "dtype": str,
    "envs": list,
    "policies": list,
    "jobs": list,
    "writers": list,
}


def read(folder: Path) -> Manifest | None:
    """The folder's manifest, or None where it has none."""
    path = folder / NAME
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is not a folder")
    if not path.exists():
        return None
    try:
        manifest: Manifest = json.loads(path.read_bytes())
        is_newer = manifest["format_version"] > FORMAT_VERSION
        if not is_newer:
            _check(manifest)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(
            f"{path} is damaged, or is not the manifest of a jaxduel sweep "
            f"({type(error).__name__}: {error})"
        ) from error
    if is_newer:
        raise ValueError(
            f"{folder} is in format version {manifest['format_version']}, which is newer than "
            f"this jaxduel's {FORMAT_VERSION}; upgrade jaxduel to open it"
        )
    return manifest


def write(folder: Path, manifest: Manifest) -> None:
    """Replaces the folder's manifest. Call it under `files.locked`."""
    with files.replacing(folder / NAME, durable=True) as file:
        file.write(json.dumps(manifest, indent=1, allow_nan=False).encode() + b"\n")


def jobs_by_labels(manifest: Manifest) -> dict[tuple[str, str], Entry]:
    """The jobs, by the labels of their environment and policy."""
    return {(job["env"], job["policy"]): job for job in manifest["jobs"]}


def digest(*parts: Any) -> str:
    """32 hexadecimal digits that stand for JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def _check(manifest: Manifest) -> None:
    for name, kind in _FIELDS.items():
        if not isinstance(manifest[name], kind):
            raise TypeError(f"{name} is not of type {kind.__name__}")
    if manifest["dtype"] not in ("float32", "float64"):
        raise ValueError(f"dtype is {manifest['dtype']!r}")
    # Reading the keys checks that every grid is a dict.
    grids = {
        kind: {entry["label"]: entry["grid"].keys() for entry in manifest[kind]}
        for kind in LISTS.values()
    }
    for job in manifest["jobs"]:
        # An id names a folder, so it must never lead out of the sweep's.
        if not re.fullmatch("[0-9a-f]{32}", job["id"]):
            raise ValueError(f"{job['id']!r} is not a job's id")
        if job["env"] not in grids["envs"] or job["policy"] not in grids["policies"]:
            raise ValueError(f"job {job['id']} has an unknown label")
        if job["tile_size"] < 1 or not set(job["traces"]) <= set(manifest["record"]):
            raise ValueError(f"job {job['id']} has a wrong tile_size or traces")
