"""Hands units to threads or an executor, under a progress bar, until they end or one raises."""

import itertools
import queue
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Any

import jax

from jaxduel.engine import fingerprint, sizing, worker
from jaxduel.engine.parcel import Parcel
from jaxduel.engine.tile import Job, run_tiles
from jaxduel.engine.units import Unit
from jaxduel.store.tiles import Runs

with warnings.catch_warnings():
    # In a notebook without ipywidgets, this import warns whether or not a bar is wanted.
    warnings.filterwarnings("ignore", "IProgress not found")
    from tqdm.auto import tqdm

OnRuns = Callable[[Unit, Runs], None]

_PENDING_ON_AN_EXECUTOR = 2048  # an executor does not say how many workers it has
_BYTES_SENT_WITH_A_TASK = 2**20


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
    parcels: dict[int, Any] = {key: Parcel(node) for key, node in nodes.items()}
    if _is_dask(executor):
        for key, parcel in parcels.items():
            # The result of a task, unlike scattered data, outlives the worker that held it.
            if len(parcel.pickled) > _BYTES_SENT_WITH_A_TASK:
                parcels[key] = executor.submit(_same, parcel, pure=False)
        executor = executor.get_executor(pure=False)
    ours = {"x64": jax.enable_x64.value, "versions": fingerprint.versions()}

    def submit(unit: Unit) -> futures.Future[Runs]:
        settings = jobs[unit.job]._asdict() | ours
        env, policy = (parcels[id(settings.pop(name))] for name in ("env", "policy"))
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


def _same(parcel: Parcel) -> Parcel:
    return parcel
