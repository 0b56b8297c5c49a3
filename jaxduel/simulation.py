"""`simulate`: labels what it is given, has the engine play it, stores it, and returns `Results`."""

import itertools
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from jaxduel.config.labels import labelled
from jaxduel.config.recipe import entries, phases
from jaxduel.core import checks
from jaxduel.core.contract import Environment, Policy
from jaxduel.core.features import check_units_on
from jaxduel.engine import dispatch, fingerprint, sizing
from jaxduel.engine.dispatch import Unit, units_to_run
from jaxduel.engine.plan import Plan, checkpoint_rounds, identify_jobs, make_plan
from jaxduel.engine.tile import Job
from jaxduel.results.display import describe_failures
from jaxduel.results.results import Results
from jaxduel.store import manifest, resume, tiles
from jaxduel.store.memory import Collector


def simulate(
    envs: Environment | Sequence[Environment] | Mapping[str, Environment],
    policies: Policy | Sequence[Policy] | Mapping[str, Policy],
    *,
    horizon: int,
    n_seeds: int,
    seed: int = 0,
    checkpoints: str | Sequence[int] = "linear",
    record: Sequence[str] = (),
    out: str | os.PathLike[str] | None = None,
    executor: Any = None,
    shard: tuple[int, int] | None = None,
    tile_size: int | None = None,
    progress: bool | None = None,
) -> Results:
    """Plays every policy on every environment, on all CPU cores or on every GPU.

    Run i meets the same instance and contexts under every policy, so comparisons are paired. A
    run that goes non-finite or picks an arm out of range gives a warning and NaN regret, and is
    listed in `Results.failures`.

    Args:
        envs: An environment, a list of them, or a dict from labels to them.
        policies: A policy, a list of them, or a dict from labels to them.
        horizon: Rounds in each run.
        n_seeds: Runs of each policy on each environment.
        seed: Run i uses `run_key(seed, i)`.
        checkpoints: Where regret is kept: "linear" or "log" (up to 200 rounds), or a list of
            numbers of rounds played. The horizon is always among them.
        record: Names of per-round traces: "arms", "ranks", "features", or any diagnostic.
        out: A folder that keeps runs as they finish, for `load`. The same call resumes, and more
            seeds, policies or environments compute only what is new. A folder that holds a
            different experiment is refused.
        executor: A `concurrent.futures.Executor` or a Dask client to do the work. It is left open.
            A pool of processes must start them by "spawn" or "forkserver".
        shard: `(i, n)` does only part i of n, counted from 0 or from 1, and needs `out`. Runs
            that other parts have yet to finish are listed in `Results.missing`.
        tile_size: Runs that one compiled program advances together. Another size rounds
            differently, so single runs can differ, though not their distribution.
        progress: Whether to show a bar on stderr. By default, in terminals and notebooks.
    """
    dispatch.check_executor(executor)
    folder = None if out is None else Path(out).expanduser()
    shard = _checked_shard(shard, folder)
    plan = checked_plan(
        envs, policies, folder, horizon, n_seeds, seed, checkpoints, record, tile_size
    )
    asked, jobs = plan.manifest, plan.manifest["jobs"]
    collector = Collector(asked)
    if folder:
        resume.collect_stored(folder, asked, collector)
    run_bytes = [tiles.run_bytes(asked, job) for job in jobs]
    units = units_to_run(plan.jobs, [collector.lacks(job) for job in jobs], run_bytes, shard)
    if folder:
        n_bytes = sum(len(u.tiles) * plan.jobs[u.job].tile_size * run_bytes[u.job] for u in units)
        resume.claim(folder, asked, n_bytes)

    def keep(unit: Unit, runs: tiles.Runs) -> None:
        if folder:
            tiles.write(folder, asked, jobs[unit.job], runs)
        collector.add(jobs[unit.job], runs)

    _run(plan, units, executor, progress, keep)
    results = Results(*collector.datasets())
    for message in describe_failures(results.failures):
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return results


def checked_plan(
    envs: Any,
    policies: Any,
    folder: Path | None,
    horizon: int,
    n_seeds: int,
    seed: int = 0,
    checkpoints: str | Sequence[int] = "linear",
    record: Sequence[str] = (),
    tile_size: int | None = None,
) -> Plan:
    """Refuses bad arguments, and a folder that holds a different experiment. Writes nothing."""
    env_by_label = labelled("envs", envs, Environment)
    policy_by_label = labelled("policies", policies, Policy)
    for env, policy in itertools.product(env_by_label.values(), policy_by_label.values()):
        check_units_on(env, policy)
    asked = described(env_by_label, policy_by_label, horizon, n_seeds, seed, checkpoints, record)
    if tile_size is not None:
        checks.check_integer("tile_size", tile_size, at_least=1)
    stored = manifest.read(folder) if folder else None
    plan = make_plan(env_by_label, policy_by_label, asked, stored, tile_size)
    if "winner" in plan.manifest["record"]:
        for entry, env in zip(plan.manifest["envs"], env_by_label.values(), strict=True):
            entry |= phases(env, horizon)
    if folder:
        identify_jobs(plan)
        if stored:
            resume.check_same_experiment(folder, stored, plan.manifest)
    return plan


def described(
    envs: Mapping[str, Environment],
    policies: Mapping[str, Policy],
    horizon: int,
    n_seeds: int,
    seed: int = 0,
    checkpoints: str | Sequence[int] = "linear",
    record: Sequence[str] = (),
) -> manifest.Manifest:
    """The call's manifest without its jobs, which takes no tracing."""
    checks.check_integer("horizon", horizon, at_least=1, at_most=checks.MAX_HORIZON)
    checks.check_integer("n_seeds", n_seeds, at_least=1, at_most=checks.MAX_SEEDS)
    checks.check_seed(seed)
    return {
        "format_version": manifest.FORMAT_VERSION,
        "horizon": int(horizon),
        "n_seeds": int(n_seeds),
        "seed": int(seed),
        "dtype": jax.dtypes.canonicalize_dtype(float).name,
        "record": record,
        "writers": [fingerprint.writer()],
        "envs": entries(envs),
        "policies": entries(policies),
        "checkpoints": checkpoint_rounds(checkpoints, horizon).tolist(),
    }


def _checked_shard(shard: Any, folder: Path | None) -> tuple[int, int]:
    if shard is None:
        return 0, 1
    if not isinstance(shard, tuple | list) or len(shard) != 2:
        raise ValueError(f"shard must be a pair (i, n), got {shard!r}")
    index, count = shard
    checks.check_integer("the number of shards", count, at_least=1)
    checks.check_integer("shard", index, at_least=0, at_most=count)
    if folder is None:
        raise ValueError("shard needs out=, the folder that all shards write to")
    return index, count


def _run(
    plan: Plan, units: list[Unit], executor: Any, progress: bool | None, keep: dispatch.OnRuns
) -> None:
    def n_runs(job: Job, tiles: range) -> int:
        stop = min(tiles.stop * job.tile_size, plan.manifest["n_seeds"])
        return stop - tiles.start * job.tile_size

    def on_rounds(job: Job, tiles: range, n_rounds: int) -> None:
        bar.update(n_runs(job, tiles) * n_rounds)

    total = sum(n_runs(plan.jobs[unit.job], unit.tiles) for unit in units)
    with dispatch.progress_bar(total * plan.manifest["horizon"], progress) as bar:
        if executor is None:
            n_workers = sizing.n_workers(plan.bytes_a_tile)
            dispatch.on_threads(plan.jobs, units, n_workers, on_rounds, keep)
        else:
            dispatch.on_executor(plan.jobs, units, executor, on_rounds, keep)
