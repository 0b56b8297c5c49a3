"""A tile is a fixed number of runs that one compiled program advances together."""

import time
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxduel.core.contract import Environment, Policy, Spec
from jaxduel.engine.round import (
    Run,
    blank_traces,
    play_and_record,
    run_key,
    simple_regret,
    start_run,
    strongly_typed,
)
from jaxduel.store.tiles import Failure, Runs

# A call to the device cannot be interrupted, so each is sized to take about this long. Where a
# call ends is an argument of the program, and changes no result.
_SECONDS_A_CALL = 0.25
_FIRST_CALL_ROUNDS = 16
STOPS_A_CALL = 256
RECORDED_ROUNDS_A_CALL = 256
# Each core has a tile of its own, so spreading a tile's small kernels over cores only slows it.
_ONE_CORE = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
}


class Job(NamedTuple):
    """One policy on one environment."""

    env: Environment
    policy: Policy
    spec: Spec
    seed: int
    checkpoints: np.ndarray  # [C] rounds played, rising, the last of them the horizon
    record: tuple[str, ...]
    tile_size: int
    # JAX finds a compiled program by its classes, and misses an edit to a helper that they call.
    # So programs are also keyed by this digest of the code, where it is known.
    code: str = ""


class _Call(NamedTuple):
    """What one call plays. It stops at each checkpoint, and where it ends."""

    bounds: np.ndarray  # [STOPS_A_CALL + 1] rounds played: at its start, then at each stop
    n_stops: np.int32
    n_checkpoints: int
    n_rounds: int


class _Report(NamedTuple):
    """What one call hands to the host, for each run."""

    regret: Any  # [stops]
    simple_regret: Any  # [stops]
    traces: dict[str, Any]  # [rounds, ...]


def run_tiles(job: Job, tiles: range, device: Any, on_rounds: Callable[[int, int], None]) -> Runs:
    """Plays consecutive tiles. `on_rounds(tile, rounds)` hears of progress, and may raise."""
    # A program runs where its arguments are, and the seed is an argument of every one.
    env, policy, seed = jax.device_put(
        (*strongly_typed((job.env, job.policy)), np.uint32(job.seed)), device
    )
    next_call = lru_cache(maxsize=1)(partial(_next_call, job))  # short tiles all repeat one call
    lanes = np.arange(job.tile_size, dtype=np.uint32)
    given = (job.code, env, policy, job.spec)
    stride, finished = _FIRST_CALL_ROUNDS, []
    for index in tiles:
        runs, began_infinite = _start(*given, seed, lanes + index * job.tile_size)
        reports, played = [], 0
        while played < job.spec.horizon:
            call = next_call(played, min(stride, job.spec.horizon))
            began = time.perf_counter()
            runs, report, failure = _advance(
                *given, job.record, runs, began_infinite, call.bounds, call.n_stops
            )
            reports.append(_trimmed(report, call))
            stride = max(1, int(call.n_rounds * _SECONDS_A_CALL / (time.perf_counter() - began)))
            played += call.n_rounds
            on_rounds(index, call.n_rounds)
        finished.append((_joined(reports, axis=1), np.array(failure)))
    whole, failures = _joined(finished, axis=0)
    # A recommendation out of range counts only at a checkpoint, since the other stops vary.
    misled = (failures == Failure.NONE) & np.isnan(whole.simple_regret).any(axis=1)
    failures[misled] = Failure.ARM_OUT_OF_RANGE
    first = tiles.start * job.tile_size
    return Runs(first, whole.regret, whole.simple_regret, failures, whole.traces)


def traced_programs(job: Job) -> tuple[Any, Any]:
    """The jaxprs that `run_tiles` compiles."""
    given = (job.code, *strongly_typed((job.env, job.policy)), job.spec)
    start = _start.trace(*given, np.uint32(job.seed), np.arange(job.tile_size, dtype=np.uint32))
    call = _next_call(job, 0, 1)
    advance = _advance.trace(*given, job.record, *start.out_info, call.bounds, call.n_stops)
    return start.jaxpr, advance.jaxpr


def _next_call(job: Job, played: int, stride: int) -> _Call:
    if job.record:
        stride = min(stride, RECORDED_ROUNDS_A_CALL)
    end = min(played + stride, job.spec.horizon)
    first, last = np.searchsorted(job.checkpoints, [played + 1, end])
    stops = np.append(job.checkpoints[first:last], end)[:STOPS_A_CALL]
    bounds = np.zeros(STOPS_A_CALL + 1, np.int32)
    bounds[: len(stops) + 1] = [played, *stops]
    n_checkpoints = int(np.searchsorted(job.checkpoints, stops[-1], side="right") - first)
    return _Call(bounds, np.int32(len(stops)), n_checkpoints, int(stops[-1]) - played)


def _trimmed(report: _Report, call: _Call) -> _Report:
    def head(array: jax.Array, length: int) -> np.ndarray:
        return np.asarray(array)[:, :length].copy()

    return _Report(
        head(report.regret, call.n_checkpoints),
        head(report.simple_regret, call.n_checkpoints),
        {name: head(trace, call.n_rounds) for name, trace in report.traces.items()},
    )


def _joined(trees: list[Any], axis: int) -> Any:
    if len(trees) == 1:
        return trees[0]
    return jax.tree.map(lambda *parts: np.concatenate(parts, axis), *trees)


@partial(jax.jit, static_argnames="code")
@partial(jax.vmap, in_axes=(None, None, None, None, None, 0))
def _start(
    code: str, env: Environment, policy: Policy, spec: Spec, seed: jax.Array, lane: jax.Array
) -> tuple[Run, jax.Array]:
    run = start_run(env, policy, spec, run_key(seed, lane))
    return run, jnp.any(_state_floats(run) == jnp.inf)


@partial(
    jax.jit, static_argnames=("code", "record"), donate_argnames="runs", compiler_options=_ONE_CORE
)
def _advance(
    code: str,
    env: Environment,
    policy: Policy,
    spec: Spec,
    record: tuple[str, ...],
    runs: Run,
    began_infinite: jax.Array,
    bounds: jax.Array,
    n_stops: jax.Array,
) -> tuple[Run, _Report, jax.Array]:
    """Plays rounds `bounds[0]` to `bounds[n_stops]`, and reports at each bound on the way."""
    # `vmap` goes inside the loops: around them, it would trace their bodies again and again.
    play_all = jax.vmap(partial(play_and_record, env, policy, spec, record), (0, None))
    judge_all = jax.vmap(partial(simple_regret, env, policy, spec), (0, None))

    def play_round(t: jax.Array, carry: Any) -> Any:
        runs, traces = carry
        runs, latest = play_all(runs, t)
        return runs, {name: _put(traces[name], t - bounds[0], latest[name]) for name in traces}

    def play_to_stop(i: jax.Array, carry: tuple[Run, _Report]) -> tuple[Run, _Report]:
        runs, report = carry
        runs, traces = jax.lax.fori_loop(
            bounds[i], bounds[i + 1], play_round, (runs, report.traces)
        )
        simple = judge_all(runs, bounds[i + 1] - 1)
        return runs, _Report(
            _put(report.regret, i, runs.regret), _put(report.simple_regret, i, simple), traces
        )

    offered = jax.vmap(partial(blank_traces, env, policy, spec))(runs) if record else {}
    traces = {
        name: jnp.zeros((len(trace), RECORDED_ROUNDS_A_CALL, *trace.shape[1:]), trace.dtype)
        for name, trace in offered.items()
        if name in record
    }
    stops = jnp.zeros((len(runs.regret), STOPS_A_CALL))
    runs, report = jax.lax.fori_loop(
        0, n_stops, play_to_stop, (runs, _Report(stops, stops, traces))
    )
    return runs, report, jax.vmap(_failure)(runs, began_infinite)


def _put(table: jax.Array, column: jax.Array, values: jax.Array) -> jax.Array:
    return jax.lax.dynamic_update_index_in_dim(table, values.astype(table.dtype), column, axis=1)


def _failure(run: Run, began_infinite: jax.Array) -> jax.Array:
    # Policies use infinities on purpose: as the first value of a bound, and -inf as a mask.
    floats = _state_floats(run)
    non_finite = jnp.any(jnp.isnan(floats) | ((floats == jnp.inf) & ~began_infinite))
    non_finite |= ~jnp.isfinite(run.regret) & run.arms_valid
    failure = jnp.where(run.arms_valid, Failure.NONE, Failure.ARM_OUT_OF_RANGE)
    return jnp.where(non_finite, Failure.NON_FINITE, failure).astype(jnp.int8)


def _state_floats(run: Run) -> jax.Array:
    leaves = jax.tree.leaves((run.env_state, run.policy_state))
    floats = [leaf.ravel() for leaf in leaves if jnp.issubdtype(leaf.dtype, jnp.floating)]
    return jnp.concatenate([jnp.zeros(0), *floats])
