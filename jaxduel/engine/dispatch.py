"""Divides jobs into units of work, and hands those to threads or to an executor."""

import itertools
import math
import queue
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxduel.engine import fingerprint, sizing, worker
from jaxduel.engine.tile import Job, run_tiles
from jaxduel.engine.worker import Portable
from jaxduel.store.tiles import Runs

with warnings.catch_warnings():
    # In a notebook without ipywidgets, this import warns whether or not a bar is wanted.
    warnings.filterwarnings("ignore", "IProgress not found")
    from tqdm.auto import tqdm

# A unit costs far more to play than to send or save, yet little is lost if it is interrupted.
_ROUNDS_A_UNIT = 2**19
_BYTES_A_UNIT = 2**24
_PENDING_ON_AN_EXECUTOR = 2048  # an executor does not say how many workers it has
_BYTES_SENT_WITH_A_TASK = 2**20


class Unit(NamedTuple):
    """Some consecutive tiles of a job: one task for a worker, and one file on disk."""

    job: int
    tiles: range


OnRuns = Callable[[Unit, Runs], None]


def unit_ranges(n_tiles: int, most_tiles: int) -> Iterator[range]:
    """The tiles of each unit. The first 25 hold one each, to spread a small job over the cores.

    Later ones hold about the square root of the number of tiles before them. That depends on
    nothing else, so all shards agree on the units, and adding seeds changes none.
    """
    first = 0
    while first < n_tiles:
        size = max(1, min(math.isqrt(first) - 3, most_tiles))
        yield range(first, min(first + size, n_tiles))
        first += size


def units_to_run(
    jobs: Sequence[Job],
    lacking: Sequence[np.ndarray],
    bytes_a_run: Sequence[int],
    shard: tuple[int, int],
) -> list[Unit]:
    """This shard's units, without the tiles whose runs are all finished.

    Every job's first unit comes first, so that different programs compile side by side.
    """
    index, n_shards = shard
    queues = []
    for number, (job, lacks) in enumerate(zip(jobs, lacking, strict=True)):
        is_due = np.logical_or.reduceat(lacks, np.arange(0, len(lacks), job.tile_size))
        most_runs = min(_ROUNDS_A_UNIT // job.spec.horizon, _BYTES_A_UNIT // bytes_a_run[number])
        ranges = unit_ranges(len(is_due), most_runs // job.tile_size)
        ours = itertools.islice(ranges, (index - number) % n_shards, None, n_shards)
        queues.append([Unit(number, part) for tiles in ours for part in _due(tiles, is_due)])
    return [unit for turn in itertools.zip_longest(*queues) for unit in turn if unit is not None]


def _due(tiles: range, is_due: np.ndarray) -> Iterator[range]:
    for due, group in itertools.groupby(tiles, is_due.__getitem__):
        if due:
            stretch = list(group)
            yield range(stretch[0], stretch[-1] + 1)


def check_executor(executor: Any) -> None:
    if not (executor is None or isinstance(executor, futures.Executor) or _is_dask(executor)):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor or a Dask client, got {executor!r}"
        )


def progress_bar(n_rounds: int, progress: bool | None) -> tqdm:
    return tqdm(
        total=n_rounds,
        unit=" rounds",
        unit_scale=True,
        disable=None if progress is None else not progress,
        delay=0 if progress else 1,
        leave=bool(progress),
    )


def on_threads(
    jobs: Sequence[Job],
    units: Sequence[Unit],
    n_workers: int,
    on_rounds: Callable[[Job, range, int], None],
    on_runs: OnRuns,
) -> None:
    """Calls `on_runs` on this thread, as each unit ends."""
    stopped, lock = threading.Event(), threading.Lock()
    # JAX's `with` settings hold for one thread, so the caller's are read here.
    x64, default, devices = jax.enable_x64.value, jax.default_device.value, sizing.devices()

    def work(unit: Unit) -> Runs:
        job = jobs[unit.job]

        def report(tile: int, n_rounds: int) -> None:
            if stopped.is_set():
                raise futures.CancelledError
            with lock:
                on_rounds(job, range(tile, tile + 1), n_rounds)

        with jax.enable_x64(x64), jax.default_device(default):
            return run_tiles(job, unit.tiles, worker.own_device(devices), report)

    pool = futures.ThreadPoolExecutor(n_workers, thread_name_prefix="jaxduel")
    try:
        _drain(lambda unit: pool.submit(work, unit), units, 2 * n_workers, on_runs)
    finally:
        stopped.set()
        pool.shutdown(wait=False, cancel_futures=True)


def on_executor(
    jobs: Sequence[Job],
    units: Sequence[Unit],
    executor: Any,
    on_rounds: Callable[[Job, range, int], None],
    on_runs: OnRuns,
) -> None:
    """As `on_threads`. Runs come back as return values, so workers need no disk of ours."""
    nodes = {id(node): node for unit in units for node in jobs[unit.job][:2]}
    portables: dict[int, Any] = {key: Portable(node) for key, node in nodes.items()}
    if _is_dask(executor):
        for key, portable in portables.items():
            # The result of a task, unlike scattered data, outlives the worker that held it.
            if len(portable.pickled) > _BYTES_SENT_WITH_A_TASK:
                portables[key] = executor.submit(_same, portable, pure=False)
        executor = executor.get_executor(pure=False)
    ours = {"x64": jax.enable_x64.value, "versions": fingerprint.versions()}

    def submit(unit: Unit) -> futures.Future[Runs]:
        settings = jobs[unit.job]._asdict() | ours
        env, policy = (portables[id(settings.pop(name))] for name in ("env", "policy"))
        return executor.submit(worker.run_sent, env, policy, settings, unit.tiles)

    def finish(unit: Unit, runs: Runs) -> None:
        on_runs(unit, runs)
        on_rounds(jobs[unit.job], unit.tiles, jobs[unit.job].spec.horizon)

    _drain(submit, units, _PENDING_ON_AN_EXECUTOR, finish)


def _drain(
    submit: Callable[[Unit], futures.Future[Runs]],
    units: Sequence[Unit],
    most_pending: int,
    on_runs: OnRuns,
) -> None:
    waiting = iter(units)
    pending: dict[futures.Future[Runs], Unit] = {}
    ended: queue.SimpleQueue[futures.Future[Runs]] = queue.SimpleQueue()
    try:
        for _ in units:
            for unit in itertools.islice(waiting, most_pending - len(pending)):
                future = submit(unit)
                pending[future] = unit
                future.add_done_callback(ended.put)
            future = _next_ended(ended)
            on_runs(pending.pop(future), future.result())
    finally:
        for future in pending:
            future.cancel()


def _next_ended(ended: queue.SimpleQueue[futures.Future[Runs]]) -> futures.Future[Runs]:
    while True:
        try:
            return ended.get(timeout=0.5)  # Ctrl-C may not break a wait without end
        except queue.Empty:
            continue


def _is_dask(executor: Any) -> bool:
    return isinstance(executor, getattr(sys.modules.get("distributed"), "Client", ()))


def _same(portable: Portable) -> Portable:
    return portable
