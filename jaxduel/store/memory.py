"""Refuses at once what this machine cannot hold."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")
_OUR_CGROUPS = Path("/proc/self/cgroup")


def host_bytes() -> float:
    """The memory of the machine, or of the container or Slurm job that we are in."""
    if not hasattr(os, "sysconf"):
        return math.inf
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *_cgroup_limits()])


def check_fits(n_bytes: float, limit: float, what: str, room: str, remedy: str) -> None:
    """Refuses `what` if it takes more than the `limit` of `room`, such as "memory"."""
    if n_bytes > limit:
        raise ValueError(
            f"{what} would take about {n_bytes / 1e9:,.1f} GB, past the limit of this machine's "
            f"{limit / 1e9:,.1f} GB of {room}; {remedy}"
        )


def _cgroup_limits() -> Iterator[int]:
    """The memory limits of our cgroup (version 2) and of those above it, which all apply."""
    lines = _OUR_CGROUPS.read_text().splitlines() if _OUR_CGROUPS.exists() else []
    ours = Path(next((line[4:] for line in lines if line.startswith("0::/")), ""))
    for group in (ours, *ours.parents):
        with contextlib.suppress(OSError):  # A group with no memory controller has no such file.
            if (limit := (_CGROUPS / group / "memory.max").read_text().strip()) != "max":
                yield int(limit)
